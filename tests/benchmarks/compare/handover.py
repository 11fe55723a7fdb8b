"""Replacing a node: what its clients notice, and how fast its items move."""

import signal
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from random import Random

from benchmarks.compare.rig import Rig, Setup, load_core, pinned_to, server_core
from benchmarks.compare.speed import FILL
from benchmarks.compare.workload import P99, Metric, Sample, Workload
from support.handover import FILLED, await_log, key_options, successor
from support.oracle import Oracle, Tally
from support.server import Server
from support.slow_link import SlowLink

PAUSE = Metric("seconds", False, lambda v: f"{v * 1000:,.0f} ms")
MEMORY = Metric("MiB over -m", False, lambda v: f"{v:+,.0f} MiB")
ITEM_RATE = Metric("items a second", True, lambda v: f"{v:,.0f} a second")
BYTE_RATE = Metric("bytes a second", True, lambda v: f"{v / 1e6:,.0f} MB/s")
SHARE = Metric("share", True, lambda v: f"{v:.0%}")
ROUND_TRIPS = Metric("round trips", False, lambda v: f"{v:.2f} round trips")
DIP = Metric("hit ratio lost", False, lambda v: f"{v:+.3f}")
GIGABIT = 125e6
ONE_WAY_SECONDS = 0.001
SETTLING_REQUESTS = 5000


@contextmanager
def old_server(rig: Rig, memory_mib: int,
               core: int | None = None) -> Iterator[tuple[Server, list[str]]]:
    """With the options for its successor."""
    with tempfile.TemporaryDirectory() as folder:
        options = ["-m", str(memory_mib), "-t", "1", *key_options(Path(folder))]
        with Server(*options, command=command_of(rig, core)) as server:
            yield server, options


def command_of(rig: Rig, core: int | None = None) -> list[str]:
    return [*([] if core is None else pinned_to(core)), str(rig.program)]


@contextmanager
def watching_memory(servers: list[Server], peaks_mib: list[float]) -> Iterator[None]:
    is_over = threading.Event()

    def watch() -> None:
        while not is_over.wait(0.01):
            with suppress(OSError, IndexError):  # One has just exited.
                peaks_mib.append(sum(each.memory_mib("VmRSS") for each in servers))

    with ThreadPoolExecutor(1) as background:
        background.submit(watch)
        try:
            yield
        finally:
            is_over.set()


@cache
def replace(rig: Rig, keys: int, memory_mib: int, in_place: bool) -> tuple[Tally, float]:
    """What the client saw, and how far the two servers' memory went past -m."""
    oracle = Oracle(keys, seed=rig.seed)
    peaks_mib: list[float] = []
    with old_server(rig, memory_mib) as (old, options), ExitStack() as later:
        with old.connect() as wire:
            oracle.fill(wire)
        servers = [old]
        with oracle.running(old.connect), watching_memory(servers, peaks_mib):
            oracle.make_requests(SETTLING_REQUESTS)
            new = later.enter_context(
                successor(old, *options, in_place=in_place, command=command_of(rig)))
            servers.append(new)
            oracle.addresses = [old.connect] if in_place else [old.connect, new.connect]
            await_log(old, "handed over")
            oracle.make_requests(SETTLING_REQUESTS)
        if in_place:
            old.wait()
        with new.connect() as wire:
            oracle.read_everything(wire)
    return oracle.tally, max(peaks_mib) - memory_mib


def pause(keys: int, memory_mib: int, in_place: bool, rig: Rig, _: Server) -> Sample:
    tally = replace(rig, keys, memory_mib, in_place)[0]
    return Sample(tally.pause, failures=sum(tally.faults))


def excess_memory(keys: int, memory_mib: int, rig: Rig, _: Server) -> Sample:
    return Sample(replace(rig, keys, memory_mib, True)[1])


def pause_after_a_kill(rig: Rig, _: Server) -> Sample:
    """The worst of killing each side, in place and in a move, at some moment of the fill."""
    tallies = []
    for in_place in True, False:
        for kills_old in True, False:
            oracle = Oracle(500_000, seed=rig.seed)
            with old_server(rig, 512) as (old, options), ExitStack() as later:
                with old.connect() as wire:
                    oracle.fill(wire)
                with oracle.running(old.connect):
                    new = later.enter_context(
                        successor(old, *options, in_place=in_place, command=command_of(rig)))
                    oracle.addresses = old.connect, new.connect
                    time.sleep(Random(rig.seed).uniform(0, 0.2))
                    dying, survivor = (old, new) if kills_old else (new, old)
                    dying.stop(signal.SIGKILL)
                    oracle.make_requests(SETTLING_REQUESTS)
                with survivor.connect() as wire:
                    oracle.read_everything(wire)
            tallies.append(oracle.tally)
    return Sample(max(each.pause for each in tallies), failures=sum(t.stale for t in tallies))


def seconds_to_fill(new: Server) -> float:
    started = time.monotonic()
    await_log(new, FILLED)
    return time.monotonic() - started


def fill_rate(keys: int, value_bytes: int, units: int, rig: Rig, _: Server) -> Sample:
    with old_server(rig, 4096, server_core()) as (old, options):
        rig.load(old, f"{FILL} --keys {keys} --requests {keys} --value-size {value_bytes}")
        with successor(old, *options, command=command_of(rig, load_core())) as new:
            seconds = seconds_to_fill(new)
            return Sample(keys * units / seconds, failures=keys - int(new.stats()["curr_items"]))


def p99_during_the_fill(rig: Rig, _: Server) -> Sample:
    """The fill must outlast the load, so that no request is timed after it."""
    items = "--keys 8M --value-size 273"
    with old_server(rig, 3072) as (old, options):
        rig.load(old, f"{FILL} {items} --requests 8M")
        with successor(old, *options, in_place=True, command=command_of(rig)) as new:
            load = rig.load(new, f"{items} --rate 50k --writes 30% --warmup 0 --duration 3s")
            if FILLED in new.log():
                raise RuntimeError("the fill ended before the load did")
            old.wait()
    return Sample(load.p99_us, failures=load.failures, generator_bound=load.generator_bound)


@cache
def over_a_slow_link(rig: Rig) -> tuple[float, float]:
    """The share of the link that the fill uses, and the round trips of a multi-get meanwhile."""
    keys, random = 1_000_000, Random(rig.seed)
    with (old_server(rig, 512) as (old, options),
          SlowLink(old.port, GIGABIT, ONE_WAY_SECONDS) as link):
        with old.connect() as wire:
            Oracle(keys).fill(wire)
        with successor(old, *options, through=link.address, command=command_of(rig)) as new:
            with ThreadPoolExecutor(1) as background, new.connect() as wire:
                filling, waits = background.submit(seconds_to_fill, new), []
                for _ in range(50):
                    some = (b"k%d" % random.randrange(keys * 3 // 4, keys) for _ in range(100))
                    request = b"get %s\r\n" % b" ".join(some)
                    asked_at = time.monotonic()
                    wire.ask(request)
                    waits.append(time.monotonic() - asked_at)
                    while wire.line() != b"END\r\n":
                        pass
                    time.sleep(0.02)
                seconds = filling.result()
                share = link.bytes_carried / seconds / GIGABIT
    return share, statistics.median(waits) / (2 * ONE_WAY_SECONDS)


def dip_in_hit_ratio(rig: Rig, _: Server) -> Sample:
    """Beside a server that gets the same requests and is not replaced."""
    zipf = "--closed-loop --pipeline 32 --keys 2M --zipf 0.9 --look-aside --value-size 273"
    zipf += " --warmup 0"
    misses = []
    for is_replaced in True, False:
        with old_server(rig, 64) as (server, options), ExitStack() as later:
            rig.load(server, f"{zipf} --requests 4M")
            if is_replaced:
                old, server = server, later.enter_context(
                    successor(server, *options, in_place=True, command=command_of(rig)))
                old.wait()
            misses.append(rig.load(server, f"{zipf} --requests 500k --seed 99").miss_ratio)
    return Sample(misses[0] - misses[1])


def row(name: str, title: str, metric: Metric, measure: Callable[[Rig, Server], Sample],
        least: float | None = None, most: float | None = None, timed: bool = True) -> Workload:
    return Workload(name, title, metric, measure, Setup(64), peers=(), least=least, most=most,
                    timed=timed)


WORKLOADS = [
    row("in-place", "the pause in place, 2 million items, -m 768", PAUSE,
        partial(pause, 2_000_000, 768, True), most=0.1),
    row("in-place-memory", "both processes' memory then", MEMORY,
        partial(excess_memory, 2_000_000, 768), most=96),
    row("in-place-large", "the pause in place, 20 million items, -m 7680", PAUSE,
        partial(pause, 20_000_000, 7680, True), most=0.1, timed=False),
    row("move", "the pause in a move, 1 million items, -m 512", PAUSE,
        partial(pause, 1_000_000, 512, False), most=0.1),
    row("killed", "the pause when either side is killed", PAUSE, pause_after_a_kill, most=3),
    row("fill", "the fill, 273 B", ITEM_RATE, partial(fill_rate, 4_000_000, 273, 1), least=1e6),
    row("fill-large", "the fill, 100 kB", BYTE_RATE,
        partial(fill_rate, 20_000, 100_000, 100_000), least=700e6),
    row("fill-p99", "p99 during the fill, at 50,000 requests a second", P99, p99_during_the_fill,
        most=5000),
    row("link-share", "the fill's share of 1 Gbit/s with 1 ms each way", SHARE,
        lambda rig, _: Sample(over_a_slow_link(rig)[0]), least=0.8),
    row("link-wait", "a multi-get of 100 keys meanwhile", ROUND_TRIPS,
        lambda rig, _: Sample(over_a_slow_link(rig)[1]), most=2),
    row("hit-ratio", "the hit ratio lost just after, Zipf 0.9 at -m 64", DIP, dip_in_hit_ratio,
        most=0.01, timed=False),
]
