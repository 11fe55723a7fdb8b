"""pymemcache sends its writes with noreply, so one stray reply would shift every later answer."""

from contextlib import closing

import pytest
from pymemcache.client.base import Client
from pymemcache.exceptions import MemcacheClientError, MemcacheServerError

from support.server import TIMEOUT_SECONDS

pytestmark = pytest.mark.sanitized

TOO_LARGE = b"x" * (2 << 20)


@pytest.fixture
def client(server):
    with closing(Client(("127.0.0.1", server.port), timeout=TIMEOUT_SECONDS)) as connected:
        yield connected


def test_a_value_with_every_byte_in_it_reads_back(client):
    value = bytes(range(256)) * 1000
    client.set("key", value)
    assert client.get("key") == value


def test_many_keys_are_written_read_and_deleted_at_once(client):
    items = {f"key{n}": b"value%d" % n for n in range(2000)}
    client.set_many(items)
    assert client.get_many([*items, "absent"]) == items
    client.delete_many(list(items)[1:])
    assert client.get_many(items) == {"key0": b"value0"}


def test_conditional_writes_report_whether_they_happened(client):
    assert not client.replace("key", b"x", noreply=False)
    assert client.add("key", b"b", noreply=False)
    assert not client.add("key", b"x", noreply=False)
    assert client.append("key", b"c", noreply=False)
    assert client.prepend("key", b"a", noreply=False)
    assert client.get("key") == b"abc"


def test_a_cas_token_works_once(client):
    client.set("key", b"old")
    _, token = client.gets("key")
    assert client.cas("key", b"new", token) is True
    assert client.cas("key", b"late", token) is False
    assert client.cas("absent", b"new", token) is None
    assert client.get("key") == b"new"


def test_counters_count_and_stop_at_zero(client):
    assert client.incr("count", 1) is None
    client.set("count", b"9")
    assert client.incr("count", 1) == 10
    assert client.decr("count", 99) == 0


def test_incrementing_text_is_a_client_error(client):
    client.set("key", b"text")
    with pytest.raises(MemcacheClientError, match="non-numeric"):
        client.incr("key", 1)


def test_touch_and_flush_remove_items(client):
    client.set_many({"touched": b"1", "flushed": b"2"})
    client.touch("touched", -1)
    assert client.get_many(["touched", "flushed"]) == {"flushed": b"2"}
    client.flush_all()
    assert client.get("flushed") is None


def test_an_oversized_write_silently_removes_the_old_value(client):
    client.set_many({"key": b"old", "other": b"kept"})
    client.set("key", TOO_LARGE)
    assert client.get_many(["key", "other"]) == {"other": b"kept"}


def test_an_oversized_write_that_waits_for_its_reply_is_a_server_error(client):
    with pytest.raises(MemcacheServerError, match="object too large for cache"):
        client.set("key", TOO_LARGE, noreply=False)


def test_version_and_stats_parse(client):
    client.set("key", b"value")
    stats = client.stats()
    assert client.version() == stats[b"version"] == b"1.6.45"
    assert stats[b"curr_items"] == 1
    assert isinstance(stats[b"rusage_user"], float)
    assert client.stats("settings")[b"item_size_max"] == 1 << 20
