"""Histories recorded over TCP, while every table is rebuilt again and again."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from concurrency.checker import Call, violation
from concurrency.recorder import Recorder
from support.bulk import count_stored, store_all
from support.server import BIN, Server
from support.waiting import comes_true


def restless_server(*options, bug=""):
    return Server("-t", "4", "--shards", "2", *options, command=[BIN / "restless-cuckood"],
                  environment={"PLANTED_BUG": bug})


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


def test_with_compression_every_key_is_linearizable_through_retraining_and_restarts(tmp_path):
    options = "--compress", "-M", "-m", "128", "-e", str(tmp_path / "snapshot")
    recorder = Recorder(None, groups=10, ballast_bytes=200_000)
    for _ in range(2):
        with Server(*options, "-t", "4", "--shards", "2") as recorder.server:
            def has_retrained():
                recorder.record(batches_each=150)
                return int(recorder.server.stats()["compress_trainings"]) > 1

            assert comes_true(has_retrained, seconds=120)
    assert violations(recorder) == []

    with Server(*options) as server, server.connect() as wire:
        before = int(wire.stats()["curr_items"]) - int(wire.stats()["compress_items"])
        held = sum(wire.ask(b"md %s\r\n" % key) == b"HD\r\n" for key in recorder.histories)
        plain = before - (int(wire.stats()["curr_items"]) - int(wire.stats()["compress_items"]))
    assert plain < held, "no key under test was compressed"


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
    ([read(2, 3)], False, True),
    ([read(2, 3), read(4, 5, b"5", 1)], False, False),
], ids=["reads-during-a-write", "new-then-old", "stale-read", "read-from-the-future",
        "increments-out-of-order", "lost-increment", "two-swaps-win", "vanishes", "comes-back"])
def test_the_checker_judges_short_histories(calls, is_linearizable, is_so_with_eviction):
    history = [write(0, 1, b"5", 1), *calls]
    assert (violation(history) is None) == is_linearizable
    assert (violation(history, may_vanish=True) is None) == is_so_with_eviction
