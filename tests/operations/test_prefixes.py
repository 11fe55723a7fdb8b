"""`stats prefixes`, `delete_prefix` and `stats detail`."""

import pytest

from support.binary import BinaryWire, Op, Request, store
from support.bulk import count_stored, set_request, store_all
from support.server import IS_SANITIZED, Server, memcached
from support.waiting import comes_true

pytestmark = pytest.mark.sanitized


def groups(wire, under=""):
    stats = wire.stats(f"prefixes {under}")
    starts = [name.removesuffix("name") for name in stats if name.endswith("_name")]
    fields = "items", "bytes", "reads", "hit_ratio", "evictions", "unread_share"
    return {stats[f"{start}name"]: {field: float(stats[start + field]) for field in fields}
            for start in starts}


def test_a_small_cache_is_described_exactly_and_largest_first(wire):
    store_all(wire, b"user:", range(100, 200), 100)
    store_all(wire, b"page:", range(3), 100_000)
    store_all(wire, b"plain", range(7), 1)
    assert count_stored(wire, b"user:", range(175, 225), reads=True) == 25
    found = groups(wire)
    assert list(found) == ["page:", "user:"]
    assert found["user:"] == dict(items=100, bytes=12_800, reads=50, hit_ratio=0.5, evictions=0,
                                  unread_share=0.75)
    stats = wire.stats("prefixes")
    assert (stats["ungrouped_items"], stats["bytes_error"]) == ("7", "0")
    assert stats["total_bytes"] == wire.stats()["bytes"]
    assert not any(":" in name for name in stats)


@pytest.mark.parametrize(("key", "under", "name"), [
    (b":1:views:a", "", ":1:"), (b":1:views:a", ":1:", ":1:views:"), (b"a:b:c", "a", "a:"),
    (b"users::7:x", "users:", "users::7:"), (b"\x1b[2J%:x", "", "%1B[2J%25:"),
    (b"/img/a.png:2", "", "/img/"), (b"/img/a.png:2", "/img/", "/img/a."),
    (b"/img/a.png:2", "/img/a.", "/img/a.png:"), (b"http://a/b", "http:", "http://a/"),
])
def test_where_a_name_ends(wire, key, under, name):
    wire.ask(set_request(key, b"v"))
    assert list(groups(wire, under)) == [name]


def test_the_delimiter_can_be_chosen_and_turns_detail_on():
    with Server("-D", "/") as server, server.connect() as wire:
        wire.ask(set_request(b"a:b/c", b"v"))
        assert list(groups(wire)) == ["a:b/"]
        assert wire.ask(b"stats detail dump\r\n") == b"PREFIX a:b get 0 hit 0 set 1 del 0\r\n"


def test_each_of_several_delimiters_ends_a_prefix():
    with Server("-D", "_|") as server, server.connect() as wire:
        for key in b"a:b_c|d", b"a:b|c_d":
            wire.ask(set_request(key, b"v"))
        assert set(groups(wire)) == {"a:b_", "a:b|"}
        assert wire.ask(b"stats detail dump\r\n") == b"PREFIX a:b get 0 hit 0 set 2 del 0\r\n"


def test_evictions_are_told_by_group():
    with Server("-m", "8", "--eviction", "lru") as server, server.connect() as wire:
        store_all(wire, b"old:", range(20_000), 500)
        store_all(wire, b"new:", range(2000), 500)
        found, stats = groups(wire), wire.stats("prefixes")
        assert found["new:"]["evictions"] == 0 < int(stats["evictions_error"])
        assert found["old:"]["evictions"] == pytest.approx(int(wire.stats()["evictions"]), rel=0.05)


@pytest.mark.skipif(IS_SANITIZED, reason="it is too slow there, and measures memory")
def test_a_few_large_values_are_found_among_very_many_prefixes():
    with Server("-m", "512") as server, server.connect() as wire:
        for start in range(0, 1_000_000, 50_000):
            wire.send(b"".join(set_request(b"%d:" % n, bytes(100), suffix=b" noreply")
                               for n in range(start, start + 50_000)))
            store_all(wire, b"chunk:%d-" % start, range(10), 970_000)
        # The server takes memory a little ahead of its needs, in the background.
        assert comes_true(lambda: server.thread_states("prefault") == {"S"})
        before = server.memory_mib()
        stats = wire.stats("prefixes")
        assert server.memory_mib() < before + 3
        error = abs(int(stats["prefix_1_bytes"]) - 200 * 970_000)
        assert stats["prefix_1_name"] == "chunk:" and error < int(stats["bytes_error"]) < 8e6


def test_delete_prefix_removes_what_has_it_and_frees_the_memory(wire):
    store_all(wire, b"user:", range(5000), 1000)
    store_all(wire, b"user:big", range(20), 500_000)
    store_all(wire, b"users:", range(5000), 10)
    wire.send(b"delete_prefix user: noreply\r\n" + set_request(b"user:1", b"new"))
    assert wire.line() == b"STORED\r\n"
    assert count_stored(wire, b"user:", range(5000)) == 1
    assert count_stored(wire, b"users:", range(5000)) == 5000
    assert wire.stats()["prefix_deleted_items"] == "5020"
    assert comes_true(lambda: int(wire.stats()["used_bytes"]) < 3 << 20)


@pytest.mark.parametrize("words", [b"", b" ", b" a b", b" " + b"a" * 251, b" noreply"])
def test_delete_prefix_needs_exactly_one_prefix(wire, words):
    wire.ask(set_request(b"a", b"v"))
    reply = wire.ask(b"delete_prefix%s\r\nmn\r\n" % words)
    if b"noreply" not in words:
        assert reply.startswith(b"CLIENT_ERROR usage")
        reply = wire.line()
    assert reply == b"MN\r\n"
    assert wire.ask(b"mg a\r\n") == b"HD\r\n"


@pytest.mark.parametrize(("option", "request_line", "reply"), [
    ("-F", b"delete_prefix a", b"CLIENT_ERROR delete_prefix not allowed"),
    ("-X", b"stats prefixes", b"CLIENT_ERROR stats prefixes not allowed"),
    ("-X", b"stats detail on", b"CLIENT_ERROR stats detail not allowed"),
    ("-W", b"watch", b"CLIENT_ERROR watch commands not allowed"),
    ("-v", b"stats detail", b"CLIENT_ERROR usage: stats detail on|off|dump"),
    ("-v", b"watch pears", b"ERROR"),
])
def test_refusals(option, request_line, reply):
    with Server(option) as server, server.connect() as wire:
        assert wire.ask(request_line + b"\r\n") == reply + b"\r\n"


def test_detail_counts_as_memcached_does(server):
    def dump_after_traffic(cache):
        with cache.connect() as wire, cache.connect() as other:
            wire.ask(set_request(b"early:1", b"v"))
            assert wire.ask(b"stats detail on\r\n") == b"OK\r\n"
            BinaryWire(other).ask(store(Op.SET, b"a:1", b"v"))
            for request in b"get b:1", b"delete b:1", b"delete a:2:3", b"get plain", b"get :x":
                wire.ask(request + b"\r\n")
            for request in b"get c.d/e:1", b"get f/g":
                wire.ask(request + b"\r\n")
            BinaryWire(other).value_of(b"a:1")
            assert wire.ask(b"stats detail off\r\n") == b"OK\r\n"
            wire.ask(b"get late:1\r\n")
            wire.send(b"stats detail dump\r\n")
            dump = sorted(iter(wire.line, b"END\r\n"))
            in_binary, _ = BinaryWire(other).exchange(Request(Op.STAT, b"detail dump"))
            assert set(dump) <= set(in_binary.value.splitlines(keepends=True))
            wire.ask(b"stats reset\r\n")
            assert wire.ask(b"stats detail dump\r\n") == b"END\r\n"
            return dump

    with memcached() as peer:
        assert dump_after_traffic(server) == dump_after_traffic(peer) != []
        assert server.stats("settings")["stat_key_prefix"] == ":"
