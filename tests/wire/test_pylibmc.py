"""pylibmc, and so libmemcached, works over both of the protocols that it speaks."""

import pylibmc
import pytest

pytestmark = [pytest.mark.sanitized, pytest.mark.exhaustive]


@pytest.fixture(params=[False, True], ids=["text", "binary"])
def client(server, request):
    connected = pylibmc.Client([server.address], binary=request.param)
    yield connected
    connected.disconnect_all()


def test_values_keep_their_type_which_travels_in_the_flags(client):
    values = {"bytes": b"\x00\r\n", "text": "caf\u00e9", "number": 42, "list": [1.5], "empty": b""}
    assert client.set_multi(values) == []
    assert {key: client.get(key) for key in values} == values


def test_a_multi_get_returns_only_the_hits(client):
    items = {f"key{n}": n for n in range(0, 1000, 2)}
    client.set_multi(items)
    assert client.get_multi([f"key{n}" for n in range(1000)]) == items


def test_a_value_is_added_once_and_then_edited(client):
    assert [client.add("key", b"b"), client.add("key", b"x")] == [True, False]
    assert client.replace("key", b"B")
    assert [client.append("key", b"C"), client.prepend("key", b"A")] == [True, True]
    assert client.get("key") == b"ABC"


def test_a_write_with_an_outdated_cas_token_is_refused(client):
    client.behaviors = {"cas": True}
    client.set("key", "first")
    _, token = client.gets("key")
    assert [client.cas("key", value, token) for value in ("second", "third")] == [True, False]
    assert client.get("key") == "second"


def test_counters_must_exist_before_they_count(client):
    with pytest.raises(pylibmc.NotFound):
        client.incr("count")
    client.set("count", 99)
    assert [client.incr("count"), client.decr("count", 98)] == [100, 2]
    assert client.get("count") == 2


def test_touch_and_delete_say_whether_the_key_was_there(client):
    client.set("key", "value")
    assert [client.touch("key", 100), client.delete("key")] == [True, True]
    assert [client.touch("key", 100), client.delete("key")] == [False, False]


def test_an_oversized_value_is_recognised_as_too_big(client):
    with pytest.raises(pylibmc.TooBig):
        client.set("key", b"x" * (2 << 20))


def test_flush_all_empties_the_cache(client):
    assert client.set("key", "value")
    assert client.flush_all()
    assert client.get("key") is None


def test_stats_reach_the_client(client):
    client.set("key", "value")
    client.get_multi(["key", "absent"])
    [(_, stats)] = client.get_stats()
    assert [stats[name] for name in ("curr_items", "get_hits", "get_misses")] == [b"1"] * 3
