"""Who does what: `watch`, `stats conns` and the log of commands that affect everyone."""

import re
import socket
import time
from contextlib import ExitStack

import pytest

from support.binary import BinaryWire, Op, Request, count, store, touch
from support.bulk import count_stored, set_request, store_all
from support.logins import log_in
from support.server import Server, memcached
from support.waiting import comes_true

pytestmark = pytest.mark.sanitized


def watching(server, kinds):
    wire = server.connect()
    assert wire.ask(b"watch %s\r\n" % kinds) == b"OK\r\n"
    return wire


def next_event(watcher):
    line = watcher.line().decode("ascii")
    assert re.fullmatch(r"ts=\d+\.\d+ gid=\d+( \w+=\S+)+\n", line)
    return dict(word.split("=") for word in line.split()[2:])


def test_lines_have_memcacheds_fields_and_values(server):
    def events_of(cache):
        with watching(cache, b"mutations") as writes, cache.connect() as wire:
            for request in [set_request(b"a%\xff", b"pear", 100), b"add a%\xff 0 0 1\r\nx\r\n",
                            b"cas b 0 0 1 5\r\nx\r\n", b"ms c 2 MS\r\nxy\r\n"]:
                wire.ask(request)
            events = [next_event(writes) for _ in range(4)]
            with watching(cache, b"") as reads:
                wire.ask(b"get c absent\r\n")
                events += [next_event(reads) for _ in range(2)]
        with watching(cache, b"connevents") as watcher:
            with cache.connect() as wire:
                port = str(wire.socket.getsockname()[1])
            ours = (
                each for each in iter(lambda: next_event(watcher), None) if each["rport"] == port
            )
            events += [next(ours) | {"rport": ""}, next(ours) | {"rport": ""}]
        levelled = {"cfd": "", "clsid": ""}
        return [[(name, levelled.get(name, value.replace("99", "100")))
                 for name, value in event.items()] for event in events]

    with memcached() as peer:
        assert events_of(server) == events_of(peer)


def test_every_change_is_reported_in_every_dialect(server, wire):
    with watching(server, b"mutations deletions") as watcher, server.connect() as other:
        binary = BinaryWire(other)
        for request in [store(Op.SET, b"a b\n", b"1"), count(Op.INCREMENT, b"a b\n", 1),
                        touch(Op.TOUCH, b"a b\n", 50), Request(Op.DELETE, b"a b\n"),
                        Request(Op.FLUSH)]:
            binary.ask(request)
        for line in [b"mg k N30", b"ma n N0", b"decr n 1", b"touch n 9", b"md n I", b"md n",
                     b"delete k", b"delete_prefix k%", b"flush_all 60"]:
            wire.ask(line + b"\r\n")
        events = [next_event(watcher) for _ in range(14)]
    assert [(event.get("cmd", event["type"]), event.get("key")) for event in events] == [
        ("set", "a%20b%0A"), ("incr", "a%20b%0A"), ("touch", "a%20b%0A"), ("delete", "a%20b%0A"),
        ("flush_all", None), ("add", "k"), ("incr", "n"), ("decr", "n"), ("touch", "n"),
        ("invalidate", "n"), ("md", "n"), ("delete", "k"), ("delete_prefix", "k%25"),
        ("flush_all", None)]
    assert (events[2]["ttl"], events[-1]["delay"]) == ("50", "60")


def test_evictions_are_reported():
    with Server("-m", "4") as server, watching(server, b"evictions") as watcher:
        with server.connect() as wire:
            store_all(wire, b"k", range(300), 20_000)
        event = next_event(watcher)
    assert list(event) == "type key fetch ttl la clsid size".split()
    assert (event["type"], event["ttl"], event["size"]) == ("eviction", "-1", "20000")


def test_a_watcher_that_does_not_read_costs_little_and_is_told_what_it_lost(server, wire):
    reads = 200_000
    with watching(server, b"fetchers") as watcher:
        count_stored(wire, b"k" * 100, range(reads))
        stats = wire.stats()
        assert int(stats["other_bytes"]) + int(stats["transfer_bytes"]) < 2 << 20
        seen = skipped = 0
        while seen + skipped < reads:
            line = watcher.line()
            skipped += int(line[8:]) if line.startswith(b"skipped=") else 0
            seen += line.startswith(b"ts=")
        assert seen + skipped == reads and skipped == int(stats["log_watcher_skipped"]) > 0
    assert comes_true(lambda: wire.stats()["other_bytes"] == "0")


def test_watchers_are_limited_and_one_that_leaves_quietly_makes_room(server, wire):
    with ExitStack() as stack:
        watchers = [stack.enter_context(watching(server, b"evictions")) for _ in range(20)]
        assert wire.ask(b"watch\r\n").startswith(b"WATCHER_TOO_MANY")
        assert int(wire.stats()["other_bytes"]) < int(wire.stats()["limit_maxbytes"]) / 20
        watchers[0].close()
        assert comes_true(lambda: wire.stats()["log_watchers"] == "19")
        assert server.stop() == 0 and watchers[1].line() == b""


def test_the_stream_goes_on_when_the_watcher_has_closed_its_sending_side(server, wire):
    with watching(server, b"fetchers") as watcher:
        watcher.socket.shutdown(socket.SHUT_WR)
        for _ in range(3):
            time.sleep(0.1)
            assert wire.ask(b"get pear\r\n") == b"END\r\n"
            assert next_event(watcher)["key"] == "pear"
    assert comes_true(lambda: wire.ask(b"get pear\r\n") and wire.stats()["log_watchers"] == "0")


def test_a_full_cache_that_may_not_evict_gives_little_to_watchers_and_counts():
    with Server("-m", "32", "-M", "-D", ":") as server, server.connect() as wire:
        while wire.ask(set_request(b"%d" % time.monotonic_ns(), bytes(30_000))) == b"STORED\r\n":
            pass
        with watching(server, b"fetchers"):
            for number in range(3000):
                wire.ask(b"get %d:\r\n" % number)
            assert int(wire.stats()["other_bytes"]) < 100_000


def test_an_append_is_reported_as_the_item_that_it_makes(server, wire):
    wire.ask(set_request(b"a", b"x", 100))
    with watching(server, b"mutations") as watcher:
        wire.ask(b"append a 0 0 1\r\ny\r\n")
        assert re.search(rb"cmd=append ttl=(99|100) .* size=2\n", watcher.line())


def test_a_login_is_needed_and_then_named_in_conns_and_in_the_log(tmp_path):
    (tmp_path / "users").write_text("alice:opensesame\n")
    with Server("-A", "-Y", tmp_path / "users") as server, server.connect() as wire:
        for line in b"watch", b"stats curve", b"stats prefixes", b"delete_prefix a":
            assert wire.ask(line + b"\r\n") == b"CLIENT_ERROR unauthenticated\r\n"
        log_in(wire)
        before = wire.stats("conns")
        for line in [b"flush_all"] * 100 + [b"delete_prefix \x1b[2J", b"cache_memlimit 32"]:
            assert wire.ask(line + b"\r\n") == b"OK\r\n"
        after = wire.stats("conns")
        [start] = [name[:-4] for name, value in after.items() if value == "alice"]
        assert int(after[start + "requests"]) - int(before[start + "requests"]) == 103
        assert int(after[start + "bytes_read"]) > 1100 and int(after[start + "bytes_written"]) > 400
        wire.send(b"shutdown\r\n")
        server.wait()
        sender = f'from tcp:127.0.0.1:{wire.socket.getsockname()[1]}, user "alice"'
    for command in "flush_all", r'delete_prefix "\x1b[2J"', "cache_memlimit 32", "shutdown":
        assert 1 <= server.log().count(f"{command} {sender}") < 50
