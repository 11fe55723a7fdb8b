"""Moving in from memcached: what its clients notice, and how fast its items move."""

import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from benchmarks.compare.handover import (ITEM_RATE, MEMORY, PAUSE, ROUND_TRIPS, SETTLING_REQUESTS,
                                         row)
from benchmarks.compare.rig import Rig
from benchmarks.compare.workload import Metric, Sample
from support.moving import await_fill, follower, order
from support.oracle import Oracle, Tally
from support.server import Server, Wire, memcached
from support.slow_link import SlowLink

ADDED = Metric("seconds", False, lambda v: f"{v * 1e6:+,.0f} µs")
RATE = Metric("requests a second", True, lambda v: f"{v:,.0f} a second")
KEYS = 1_000_000
MEMORY_MIB = 512
OPTIONS = "-m", str(MEMORY_MIB), "-t", "1"


@contextmanager
def filled_pair(rig: Rig, oracle: Oracle) -> Iterator[tuple[Server, Server, Wire]]:
    with memcached(*OPTIONS, program=rig.memcached) as old:
        with old.connect() as wire:
            oracle.fill(wire)
        with follower(old, *OPTIONS, command=[rig.program]) as new, new.connect() as wire:
            yield old, new, wire


@cache
def move(rig: Rig, goes_back: bool) -> tuple[Tally, float]:
    """What the client saw, and how far cuckood's memory went past -m."""
    oracle = Oracle(KEYS, seed=rig.seed)
    with filled_pair(rig, oracle) as (old, new, wire):
        with oracle.running(old.connect, new.connect):
            oracle.make_requests(SETTLING_REQUESTS)
        oracle.may_forget_writes = goes_back
        with oracle.running(new.connect):
            for step in goes_back * ["cut_over", "back"] + ["cut_over", "finish"]:
                if step == "finish":
                    await_fill(wire)
                order(wire, step)
                oracle.may_forget_writes &= step != "back"
                oracle.make_requests(SETTLING_REQUESTS)
        old.kill()
        oracle.read_everything(wire)
        return oracle.tally, new.memory_mib() - MEMORY_MIB


def pause(rig: Rig, goes_back: bool) -> Sample:
    tally = move(rig, goes_back)[0]
    return Sample(tally.pause, failures=sum(tally.faults))


def median_seconds(wire: Wire, request: bytes, last_line: bytes, times: int) -> float:
    waits = []
    for _ in range(times):
        asked_at = time.monotonic()
        wire.send(request)
        while wire.line() != last_line:
            pass
        waits.append(time.monotonic() - asked_at)
    return statistics.median(waits)


def added_time(rig: Rig, _: Server) -> Sample:
    with filled_pair(rig, Oracle(1000)) as (old, new, wire), old.connect() as direct:
        relayed, plain = (median_seconds(each, b"get k1\r\n", b"END\r\n", 20_000)
                          for each in (wire, direct))
    return Sample(relayed - plain)


def round_trips(rig: Rig, _: Server) -> Sample:
    one_way = 0.01
    request = b"get %s\r\n" % b" ".join(b"k%d" % n for n in range(100))
    request += b"set k1 0 0 1\r\nv\r\nmg k2 v\r\nincr k3 1\r\n" * 30 + b"mn\r\n"
    with (memcached(program=rig.memcached) as old, SlowLink(old.port, delay=one_way) as link,
          follower(old, through=link.address, command=[rig.program]) as new, new.connect() as wire):
        return Sample(median_seconds(wire, request, b"MN\r\n", 50) / (2 * one_way))


def relayed_rate(rig: Rig, _: Server) -> Sample:
    with filled_pair(rig, Oracle(1)) as (_, new, _wire):
        began = time.monotonic()
        load = rig.load(new, "--closed-loop --keys 100k --requests 500k --warmup 0")
        return Sample(500_000 / (time.monotonic() - began), failures=load.failures)


def fill_rate(rig: Rig, _: Server) -> Sample:
    with filled_pair(rig, Oracle(KEYS)) as (_, _, wire):
        began = time.monotonic()
        order(wire, "cut_over force")
        await_fill(wire)
        seconds = time.monotonic() - began
        return Sample(KEYS / seconds, failures=KEYS - int(wire.stats()["curr_items"]))


WORKLOADS = [
    row("move-in", "the pause, 1 million items, -m 512", PAUSE, lambda rig, _: pause(rig, False),
        most=0.1),
    row("move-in-memory", "cuckood's memory then", MEMORY,
        lambda rig, _: Sample(move(rig, False)[1]), most=16),
    row("move-back", "the pause with a move back and a second cut-over", PAUSE,
        lambda rig, _: pause(rig, True), most=0.1),
    row("follow", "the time that following adds to a request", ADDED, added_time, most=100e-6),
    row("follow-pipeline", "a multi-get and 90 more commands, 10 ms from memcached", ROUND_TRIPS,
        round_trips, most=1.5),
    row("follow-rate", "following with 50 connections and no pipelining", RATE, relayed_rate),
    row("move-fill", "the fill, 273 B", ITEM_RATE, fill_rate, least=300_000),
]
