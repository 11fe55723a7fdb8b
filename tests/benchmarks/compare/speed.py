"""The workloads that measure time: CPU per operation, p99, and the paths off the common one."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from statistics import median

from benchmarks.compare.rig import MEMCACHED, POGOCACHE, RELEASED, Rig, Setup
from benchmarks.compare.workload import BASELINE, BOTH_PEERS, P99, SPEED, Sample, Workload
from support.server import Server

Measure = Callable[[Rig, Server], Sample]

FILL = "--closed-loop --pipeline 128 --connections 4 --distribution sequential --writes 100%"
ROOMY_MIB = 1024
TWO_MILLION = Setup(ROOMY_MIB, f"{FILL} --keys 2M --requests 2M")
ONE_MILLION = Setup(ROOMY_MIB, f"{FILL} --keys 1M --requests 1M")
FULL = Setup(64, f"{FILL} --keys 1M --requests 1M")

CLOSED_LOOP = "--closed-loop --warmup 0"
PIPELINED = "--keys 2M --pipeline 32"
READS = f"{PIPELINED} --writes 0"
BURSTS = "--burst 16 --warmup 300ms --duration 3s"
# Nearly every write is of a key that the cache does not hold.
FAR_TOO_MANY_KEYS = "--keys 1000M"
LIFETIMES = "--ttl 1s-1h"


def speed(options: str) -> Measure:
    def measure(rig: Rig, server: Server) -> Sample:
        load = rig.load(server, f"{CLOSED_LOOP} --duration 1.5s {options}")
        return Sample(load.operations_per_cpu_second, failures=load.failures)

    return measure


def speed_beside(baseline: str, options: str) -> Measure:
    """Takes the two in short turns, because a shared machine changes speed within seconds."""

    def measure(rig: Rig, server: Server) -> Sample:
        speeds: dict[str, list[float]] = {baseline: [], options: []}
        failures = 0
        for turn, kind in enumerate([baseline, options, options, baseline, baseline, options]):
            # A seed of its own, or a turn would find the last one's keys in the processor's cache.
            reseeded = replace(rig, seed=rig.seed * 10 + turn)
            load = reseeded.load(server, f"{CLOSED_LOOP} --duration 300ms {kind}")
            speeds[kind].append(load.operations_per_cpu_second)
            failures += load.failures
        return Sample(median(speeds[options]), median(speeds[baseline]), failures=failures)

    return measure


def p99(options: str) -> Measure:
    def measure(rig: Rig, server: Server) -> Sample:
        load = rig.load(server, options)
        return Sample(load.p99_us, failures=load.failures, generator_bound=load.generator_bound)

    return measure


def beside_a_pipeliner(rig: Rig, server: Server) -> Sample:
    # Two connections, so that one always has requests waiting. Both loads share a core, where
    # idle priority keeps the greedy one from delaying the polite one before the server does.
    greedy = "--keys 2M --closed-loop --connections 2 --pipeline 16384 --warmup 0 --duration 2.6s"
    polite = "--keys 2M --rate 500 --connections 1 --warmup 400ms --duration 2s"
    with ThreadPoolExecutor(1) as background:
        pipeliner = background.submit(rig.load, server, greedy, idle_priority=True)
        load = rig.load(server, polite)
        return Sample(load.p99_us, failures=load.failures + pipeliner.result().failures)


def first_fill(rig: Rig, server: Server) -> Sample:
    """The worst interval around the first eviction, beside the worst of as long a time after."""
    options = "--burst 16 --rate 200k --distribution new -w 50% --value-size 2kB --warmup 0"
    load = rig.load(server, f"{options} --duration 38s")
    if int(server.stats()["evictions"]) == 0:
        raise RuntimeError("the cache did not fill")
    # It takes 200 MB a second, so it is full after about 20.
    filling = max(p99_us for start, p99_us in load.timeline if 16 <= start < 27)
    full = max(p99_us for start, p99_us in load.timeline if start >= 27)
    return Sample(filling, full, failures=load.failures)


def headline(name: str, title: str, options: str, memcached: float, pogocache: float) -> Workload:
    targets = {MEMCACHED: memcached, POGOCACHE: pogocache}
    return Workload(name, title, SPEED, speed(options), TWO_MILLION, targets, BOTH_PEERS)


def dialect(name: str, protocol: str) -> Workload:
    measure = speed_beside(READS, f"{READS} --protocol {protocol}")
    title = f"pipelined {name} reads"
    targets = {BASELINE: 0.91}  # A cost within 10%.
    return Workload(name, title, SPEED, measure, TWO_MILLION, targets, baseline_title="get")


def large_values(size: str, keys: int, pipeline: int) -> Workload:
    items = f"--keys {keys} --value-size {size}"
    return Workload(
        f"values-{size.lower()}",
        f"values of {size}, half of requests sets",
        SPEED,
        speed(f"{items} --pipeline {pipeline} --writes 50%"),
        Setup(ROOMY_MIB, f"{FILL} {items} --requests {keys}"),
        {MEMCACHED: 1.05},
    )


CPU = [
    headline("pipelined", "pipelined, 32 deep, 10% sets", PIPELINED, 3.2, 1.8),
    headline("multi-get", "multi-get of 32, per key", "--keys 2M --multi-get 32 -w 0", 3, 1.8),
    headline("sets", "pipelined sets, 32 deep", f"{PIPELINED} --writes 100%", 2.5, 1.5),
    headline("unpipelined", "one request at a time", "--keys 2M", 1.1, 0.95),
]

LATENCY = [
    Workload(
        "p99-steady",
        "400,000 a second, 10% sets, 1 million keys",
        P99,
        p99(f"{BURSTS} --rate 400k --keys 1M"),
        ONE_MILLION,
        {MEMCACHED: 0.25, POGOCACHE: 0.5, RELEASED: 1},
        BOTH_PEERS,
    ),
    Workload(
        "p99-growing",
        "300,000 a second, growing from empty to 2.7 million keys",
        P99,
        p99("--burst 16 --rate 300k --requests 3M --distribution new -w 90% --value-size 32"),
        Setup(ROOMY_MIB),
        {MEMCACHED: 0.25, POGOCACHE: 0.7},
        BOTH_PEERS,
        needs_fresh_server=True,
    ),
]

EDGES = [
    dialect("gets", "gets"),
    dialect("mg", "meta"),
    dialect("binary", "binary"),
    Workload(
        "connections",
        "10,000 connections, one request at a time",
        SPEED,
        speed("--keys 2M --connections 10k"),
        TWO_MILLION,
        {MEMCACHED: 1},
    ),
    Workload(
        "hot-key",
        "one hot key, pipelined, 10% sets",
        SPEED,
        speed("--keys 1 --pipeline 32"),
        TWO_MILLION,
        {MEMCACHED: 1},
    ),
    Workload(
        "fairness",
        "a polite client beside one that pipelines without pause",
        P99,
        beside_a_pipeliner,
        TWO_MILLION,
        {MEMCACHED: 1},
    ),
    Workload(
        "evicting-sets",
        "pipelined sets to a full cache",
        SPEED,
        speed(f"{FAR_TOO_MANY_KEYS} --pipeline 32 --writes 100%"),
        FULL,
        {MEMCACHED: 1},
    ),
    *(Workload(
        name,
        f"{thousands},000 a second to a full cache, half of them sets",
        P99,
        p99(f"{BURSTS} --rate {thousands}k {FAR_TOO_MANY_KEYS} --writes 50%"),
        FULL,
        {MEMCACHED: 0.25, RELEASED: 1},
    ) for name, thousands in [("p99-evicting-slowly", 150), ("p99-evicting", 300)]),
    Workload(
        "p99-lifetimes",
        "the same at -m 1024, with TTLs from 1 s to an hour",
        P99,
        p99(f"{BURSTS} --rate 300k {FAR_TOO_MANY_KEYS} --writes 50% {LIFETIMES}"),
        Setup(1024, f"{FILL} --keys 8M --requests 8M {LIFETIMES}"),
        {MEMCACHED: 0.25},
    ),
    *(Workload(
        name,
        f"the worst 0.2 s as {' '.join(('-m 4096', *options))} first fills: 200,000 a second, half "
        "sets of new 2 kB values",
        P99,
        first_fill,
        Setup(4096, more=options),
        {BASELINE: 2},
        peers=(),
        baseline_title="the worst once it is full",
        needs_fresh_server=True,
    ) for name, options in [("p99-first-fill", ()), ("p99-first-fill-large-pages", ("-L",))]),
    large_values("4kB", keys=50_000, pipeline=8),
    large_values("100kB", keys=2000, pipeline=1),
    large_values("1MB", keys=200, pipeline=1),
]
