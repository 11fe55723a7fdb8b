"""Histories recorded over TCP, while every table is rebuilt again and again."""

import itertools
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from concurrency.checker import Call, violation
from concurrency.dialects import Binary, Classic, Meta
from concurrency.recorder import Recorder
from support.bulk import count_stored, store_all, store_records
from support.handover import await_log, key_options, replace_in_place, successor
from support.moving import await_fill, order
from support.server import BIN, Server
from support.slow_link import SlowLink
from support.waiting import comes_true


def restless_server(*options, bug="", **variables):
    return Server("-t", "4", "--shards", "2", *options, command=[BIN / "restless-cuckood"],
                  environment={"PLANTED_BUG": bug, **variables})


def violations(recorder, may_vanish=False):
    found = (violation(history, may_vanish) for history in recorder.histories.values())
    return [description for description in found if description]


def record_through_many_rebuilds(server, recorder):
    with server.connect() as wire:
        assert wire.ask(b"stats reset\r\n") == b"RESET\r\n"

        def has_seen_enough():
            recorder.record(batches_each=400)
            stats = wire.stats()
            return min(int(stats[f"cuckoo_{kind}"]) for kind in ("shrinks", "reseeds")) >= 50

        assert comes_true(has_seen_enough, seconds=120)


def test_every_key_is_linearizable_while_tables_grow_shrink_and_reseed():
    with restless_server("-M") as server, server.connect() as wire:
        store_all(wire, b"bystander", range(3000), 10)
        recorder = Recorder(server)
        record_through_many_rebuilds(server, recorder)
        assert count_stored(wire, b"bystander", range(3000)) == 3000

    assert violations(recorder) == []
    outcomes = {(call.verb, call.status) for calls in recorder.histories.values() for call in calls}
    assert {("cas", "HD"), ("cas", "EX"), ("incr", "VA"), ("append", "HD")} <= outcomes


@pytest.mark.parametrize("rule", ["adaptive", "s3fifo"])
def test_with_eviction_a_key_may_vanish_but_never_goes_back(rule):
    with restless_server("-m", "2", "--eviction", rule) as server:
        recorder = Recorder(server, groups=10, ballast_bytes=400_000)
        record_through_many_rebuilds(server, recorder)

    assert violations(recorder, may_vanish=True) == []
    assert violations(recorder), "no key under test was evicted"


def test_in_a_container_that_comes_and_goes_short_of_memory_no_key_goes_back():
    with restless_server("-m", "8", SQUEEZED="yes") as server:
        recorder = Recorder(server, groups=10, ballast_bytes=400_000)
        record_through_many_rebuilds(server, recorder)
        assert "has room for 2 MB of cache" in server.log()
    assert violations(recorder, may_vanish=True) == []


@pytest.mark.parametrize("evicts", [False, True])
def test_every_key_is_linearizable_while_it_passes_between_tenants(tmp_path, evicts):
    file = tmp_path / "tenants"
    divisions = itertools.cycle(
        f"[tenants.a]\nprefixes = {a}\nreserve = '10%'\n[tenants.b]\nprefixes = {b}\n"
        for a, b in itertools.permutations([["0", "1", "2"], ["3", "4", "5"], ["ballast"]], 2))
    file.write_text(next(divisions))
    options = "--tenants", str(file), *(("-m", "6") if evicts else ("-M",))
    with restless_server(*options) as server, server.connect() as wire:
        recorder = Recorder(server, groups=10, ballast_bytes=400_000 if evicts else 10_000)
        with ThreadPoolExecutor(1) as background:
            recording = background.submit(recorder.record, batches_each=400)
            while not recording.done():
                file.write_text(next(divisions))
                assert wire.ask(b"refresh_certs\r\n") == b"OK\r\n"
                time.sleep(0.02)
            recording.result()
        assert (wire.stats()["evictions"] != "0") == evicts
    assert violations(recorder, may_vanish=evicts) == []


def test_with_compression_every_key_is_linearizable_through_retraining_and_restarts(tmp_path):
    options = "--compress", "-M", "-m", "128", "-e", str(tmp_path / "snapshot")
    recorder = Recorder(None, groups=10, ballast_bytes=200_000)
    first_snapshot = None
    for _ in range(2):
        with Server(*options, "-t", "4", "--shards", "2") as recorder.server:
            def has_retrained():
                recorder.record(batches_each=150)
                return int(recorder.server.stats()["compress_trainings"]) > 1

            assert comes_true(has_retrained, seconds=120)
            with recorder.server.connect() as wire:  # So that the last pages are full.
                store_records(wire, b"last", range(3000))
                assert comes_true(lambda: float(wire.stats()["compress_share"]) > 0.97)
        first_snapshot = first_snapshot or shutil.copy(tmp_path / "snapshot", tmp_path / "first")
    assert violations(recorder) == []

    with Server(*options, "-e", str(first_snapshot)) as server, server.connect() as wire:
        before = int(wire.stats()["compress_items"])
        for key in recorder.histories:
            wire.ask(b"md %s\r\n" % key)
        assert int(wire.stats()["compress_items"]) < before, "no key under test was compressed"


def test_with_compression_no_value_comes_back_after_a_flush_or_an_eviction():
    with restless_server("--compress", "-m", "9") as server, ThreadPoolExecutor(1) as background:
        recorder = Recorder(server, groups=10, ballast_bytes=200_000)
        for _ in range(3):
            recording = background.submit(recorder.record, batches_each=200)
            assert comes_true(lambda: int(server.stats()["compress_items"]) > 1000, seconds=120)
            with server.connect() as wire:
                assert wire.ask(b"flush_all\r\n") == b"OK\r\n"
            recording.result()
    assert violations(recorder, may_vanish=True) == []


@pytest.mark.parametrize(("size", "bits"), [("64m", 37), ("6m", 37), ("6m", 10)],
                         ids=["roomy", "wrapping", "colliding"])
def test_with_most_items_on_disk_no_key_goes_back(tmp_path, size, bits):
    options = *"-m 4 -I 128k --eviction lru -o".split(), f"ext_path={tmp_path / 'flash'}:{size}"
    with restless_server(*options, FINGERPRINT_BITS=str(bits)) as server:
        recorder = Recorder(server, groups=20, ballast_bytes=300_000)
        recorder.record(batches_each=350)
        stats = {name: int(value) for name, value in server.stats().items() if "extstore" in name}

    has_wrapped = stats["extstore_bytes_written"] > stats["extstore_limit_maxbytes"]
    assert has_wrapped == (size == "6m") and stats["get_extstore"] > 50
    lost = stats["extstore_objects_dropped"] + stats["get_aborted_extstore"]
    assert violations(recorder, may_vanish=has_wrapped or lost > 0) == []


def recorder_of_all_dialects(server, flushes):
    recorder = Recorder(server, groups=40)
    recorder.dialects, recorder.flushes = [Meta, Classic, Binary], flushes
    return recorder


@pytest.mark.parametrize("flushes", [False, True])
def test_every_key_is_linearizable_across_handovers_in_place(flushes):
    server = restless_server()
    recorder, pulled = recorder_of_all_dialects(server, flushes), 0
    try:
        with ThreadPoolExecutor(1) as background, server.connect() as wire:
            for shards in "1", "7", "2", "16":
                store_all(wire, b"bystander", range(100_000), 100)
                recording = background.submit(recorder.record, batches_each=250)
                server = replace_in_place(server, "--shards", shards,
                                          command=[BIN / "restless-cuckood"])
                pulled += int(wire.stats()["handover_keys_pulled"])
                recording.result()
    finally:
        server.stop()
    assert violations(recorder) == [] and pulled > 0


@pytest.mark.parametrize("flushes", [False, True])
def test_every_key_is_linearizable_at_both_addresses_during_a_move(tmp_path, flushes):
    key = key_options(tmp_path)

    def keys_pulled_in_a_checked_move():
        with restless_server(*key) as old, SlowLink(old.port, 10e6) as link:
            recorder = recorder_of_all_dialects(old, flushes)
            with old.connect() as wire, ThreadPoolExecutor(1) as background:
                store_all(wire, b"bystander", range(100_000), 100)
                recorder.record(batches_each=200)
                recording = background.submit(recorder.record, batches_each=50)
                with successor(old, *key, through=link.address) as recorder.other_server:
                    recording.result()
                    recorder.record(batches_each=300)
                    await_log(old, "handed over")
                    pulled = int(wire.stats()["handover_keys_pulled"])
        assert violations(recorder) == []
        return pulled

    # An early flush leaves nothing to pull, and such a move shows too little.
    assert any(keys_pulled_in_a_checked_move() for _ in range(5))


@pytest.mark.parametrize("flushes", [False, True])
def test_every_key_is_linearizable_through_a_move_from_memcached(flushes):
    # The other server is a cuckood, since memcached pads a number that gets shorter.
    with Server() as old, restless_server("--move-from", old.address) as new, new.connect() as wire:
        recorder = recorder_of_all_dialects(new, flushes)
        recorder.deletes_prefixes = False
        with ThreadPoolExecutor(1) as background:
            for step in "status", "cut_over force 200", "cut_over", "finish force":
                recording = background.submit(recorder.record, batches_each=100)
                time.sleep(0.05)
                if step == "finish force":
                    await_fill(wire)
                order(wire, step)
                recording.result()
        assert wire.stats()["move_keys_pulled"] != "0"
    assert violations(recorder) == []


@pytest.mark.parametrize("may_vanish", [False, True])
@pytest.mark.parametrize("bug", ["missing-while-moved", "stale-copy-put-back"])
def test_a_planted_bug_is_caught(bug, may_vanish):
    with restless_server(bug=bug) as server:
        recorder = Recorder(server)

        def is_caught():
            recorder.record(batches_each=50)
            return violation(recorder.histories[b"0:0"], may_vanish)

        assert comes_true(is_caught, seconds=120)
    del recorder.histories[b"0:0"]
    assert violations(recorder, may_vanish) == [], "the bug touches only one key"


def write(started, ended, value, cas):
    return Call("set", value, started=started, ended=ended, status="HD", cas=cas)


def read(started, ended, value=None, cas=0):
    status = "VA" if value else "EN"
    return Call("get", started=started, ended=ended, status=status, value=value, cas=cas)


def increment(started, ended, total, cas):
    return Call("incr", b"1", started=started, ended=ended, status="VA", value=total, cas=cas)


def swap(started, ended, value, cas):
    return Call("cas", value, expected_cas=1, started=started, ended=ended, status="HD", cas=cas)


@pytest.mark.parametrize(("calls", "is_linearizable", "is_so_with_eviction"), [
    ([write(2, 9, b"7", 2), read(3, 4, b"5", 1), read(5, 6, b"7", 2)], True, True),
    ([write(2, 9, b"7", 2), read(3, 4, b"7", 2), read(5, 6, b"5", 1)], False, False),
    ([write(2, 3, b"7", 2), read(4, 5, b"5", 1)], False, False),
    ([read(2, 3, b"7", 2), write(4, 5, b"7", 2)], False, False),
    ([increment(2, 5, b"7", 3), increment(3, 6, b"6", 2)], True, True),
    ([increment(2, 5, b"6", 3), increment(3, 6, b"6", 2)], False, False),
    ([swap(2, 5, b"a", 2), swap(3, 6, b"b", 3)], False, False),
    ([Call("delete_prefix", started=2, ended=3), read(4, 5, b"5", 1)], False, False),
    ([Call("delete_prefix", started=2, ended=3), write(4, 5, b"7", 2), read(6, 7)], False, True),
    ([read(2, 3)], False, True),
    ([read(2, 3), read(4, 5, b"5", 1)], False, False),
], ids=["reads-during-a-write", "new-then-old", "stale-read", "read-from-the-future",
        "increments-out-of-order", "lost-increment", "two-swaps-win",
        "outlives-its-prefix", "goes-with-an-earlier-prefix", "vanishes", "comes-back"])
def test_the_checker_judges_short_histories(calls, is_linearizable, is_so_with_eviction):
    history = [write(0, 1, b"5", 1), *calls]
    assert (violation(history) is None) == is_linearizable
    assert (violation(history, may_vanish=True) is None) == is_so_with_eviction
