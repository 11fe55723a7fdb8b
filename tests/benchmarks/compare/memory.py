"""The workloads that measure what memory buys: items held, and misses avoided."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.compare.rig import MEMCACHED, Load, Rig, Setup
from benchmarks.compare.speed import FILL, Measure
from benchmarks.compare.workload import (
    BASELINE,
    BOTH_PEERS,
    DENSITY,
    MISSES,
    SPEED,
    Sample,
    Workload,
)
from support.server import Server

KEY_BYTES = 20
KEYS_PER_READ = 100
SMALL = Setup(64, tuned=False)
MEDIUM = Setup(256, tuned=False)
LARGE = Setup(2560, tuned=False)

# Few requests are in flight, since a key misses again until its refill has arrived.
LOOK_ASIDE = "--closed-loop --look-aside --verify"
SYNTHETIC = f"{LOOK_ASIDE} --connections 2 --pipeline 64"
USUAL_SIZES = "--value-size 20-500"
ZIPF = f"--zipf 1 --keys 5M {USUAL_SIZES}"
SHIFTED = "--zipf 1 --keys 100k --value-size 2kB-8kB --key-prefix big:"


@dataclass(frozen=True)
class Overfilled:
    writes: Load
    items_per_mib: float
    peak_mib: float
    failures: int


def overfill(rig: Rig, server: Server, setup: Setup, value_bytes: int) -> Overfilled:
    """Writes a fifth more payload than the limit, and counts the items that read back right."""
    keys = 1.2 * setup.memory_mib * 2**20 / (KEY_BYTES + value_bytes)
    return write_and_read_back(rig, server, keys, f"--value-size {value_bytes}", FILL)


def write_and_read_back(
    rig: Rig, server: Server, keys: float, values: str, fill: str
) -> Overfilled:
    reads = round(keys / KEYS_PER_READ)
    items = f"--keys {reads * KEYS_PER_READ} {values}"
    writes = rig.load(server, f"{fill} {items} --requests {reads * KEYS_PER_READ} --ttl 1h")
    read_back = f"--writes 0 --multi-get {KEYS_PER_READ} --pipeline 1 --requests {reads} --verify"
    found = rig.load(server, f"{FILL} {items} {read_back}")
    peak_mib = server.memory_mib()
    return Overfilled(writes, found.hits / peak_mib, peak_mib, writes.failures + found.failures)


def density(value_bytes: int, target: float) -> Workload:
    def measure(rig: Rig, server: Server) -> Sample:
        full = overfill(rig, server, MEDIUM, value_bytes)
        return Sample(full.items_per_mib, peak_mib=full.peak_mib, failures=full.failures)

    return Workload(
        f"density-{value_bytes}",
        f"values of {value_bytes:,} bytes",
        DENSITY,
        measure,
        MEDIUM,
        {MEMCACHED: target},
        BOTH_PEERS,
        needs_fresh_server=True,
        timed=False,
    )


def scale() -> list[Workload]:
    """Two views of one long measurement, which is therefore taken once."""
    taken: dict[str, tuple[Overfilled, Overfilled]] = {}

    def both_sizes(rig: Rig, server: Server) -> tuple[Overfilled, Overfilled]:
        if rig.name not in taken:
            with rig.serve(MEDIUM) as smaller:
                small = overfill(rig, smaller, MEDIUM, 273)
            taken[rig.name] = small, overfill(rig, server, LARGE, 273)
        return taken[rig.name]

    def items(rig: Rig, server: Server) -> Sample:
        small, large = both_sizes(rig, server)
        return Sample(large.items_per_mib, small.items_per_mib, large.peak_mib, large.failures)

    def writes(rig: Rig, server: Server) -> Sample:
        small, large = (full.writes for full in both_sizes(rig, server))
        return Sample(large.operations_per_cpu_second, small.operations_per_cpu_second)

    view = partial(Workload, setup=LARGE, baseline_title="-m 256", timed=False)
    return [
        view("scale-density", "values of 273 bytes", DENSITY, items, targets={BASELINE: 0.98}),
        view("scale-writes", "writing them, from empty to past full", SPEED, writes),
    ]


def second_half(requests: int) -> str:
    return f"--warmup-requests {requests // 2} --requests {requests - requests // 2}"


def misses(options: str, *more: str) -> Measure:
    def measure(rig: Rig, server: Server) -> Sample:
        load = rig.load(server, options, *more)
        return Sample(load.miss_ratio, peak_mib=server.memory_mib(), failures=load.failures)

    return measure


def miss_workload(
    name: str, title: str, measure: Measure, target: float, peers: tuple[str, ...] = (MEMCACHED,)
) -> Workload:
    return Workload(
        name,
        title,
        MISSES,
        measure,
        SMALL,
        {MEMCACHED: target},
        peers,
        needs_fresh_server=True,
        timed=False,
        memory_allowance=1.05,
    )


def synthetic(options: str, requests: int) -> Measure:
    return misses(f"{SYNTHETIC} {options} {second_half(requests)}")


def after_size_shift(rig: Rig, server: Server) -> Sample:
    shifted = synthetic(SHIFTED, 600_000)
    with rig.serve(SMALL) as unused:
        fresh = shifted(rig, unused)
    before = synthetic(ZIPF, 6_000_000)(rig, server)
    after = shifted(rig, server)
    return Sample(after.value, fresh.value, after.peak_mib, before.failures + after.failures)


def trace_workload(path: Path) -> Workload:
    def measure(rig: Rig, server: Server) -> Sample:
        with path.open("rb") as trace:
            requests = sum(1 for line in trace if line.strip())
        options = f"{LOOK_ASIDE} --connections 1 --pipeline 8 {second_half(requests)}"
        return misses(options, "--trace", str(path))(rig, server)

    name = path.stem.lower()
    target = 0.7 if name == "gli" else 0.95
    return miss_workload(f"trace-{name}", f"the trace {path.stem}", measure, target)


DENSITIES = [density(32, 1.4), density(273, 1.15), density(4000, 1.05)]

MISS_RATIOS = [
    miss_workload("zipf", "Zipf 1, 5 million keys", synthetic(ZIPF, 6_000_000), 0.90, BOTH_PEERS),
    miss_workload(
        "one-time",
        "Zipf 1, 1 million keys, a fifth of requests for keys never seen again",
        synthetic(f"--zipf 1 --keys 1M --one-time 20% {USUAL_SIZES}", 6_000_000),
        0.93,
        BOTH_PEERS,
    ),
    Workload(
        "size-shift",
        "the first, then 100,000 new keys of 2 to 8 kB",
        MISSES,
        after_size_shift,
        SMALL,
        {BASELINE: 1.1},
        baseline_title="a fresh server",
        needs_fresh_server=True,
        timed=False,
        memory_allowance=1.05,
    ),
    miss_workload(
        "zipf-0.8",
        "Zipf 0.8, 2 million keys",
        synthetic(f"--zipf 0.8 --keys 2M {USUAL_SIZES}", 4_000_000),
        0.97,
    ),
    miss_workload(
        "zipf-0.6",
        "Zipf 0.6, 1 million keys",
        synthetic(f"--zipf 0.6 --keys 1M {USUAL_SIZES}", 4_000_000),
        0.97,
    ),
    miss_workload(
        "medium-values",
        "Zipf 0.9, 300,000 keys of 500 bytes to 4 kB",
        synthetic("--zipf 0.9 --keys 300k --value-size 500-4kB", 1_000_000),
        0.97,
    ),
    miss_workload(
        "large-values",
        "Zipf 0.9, 20,000 keys of 4 to 64 kB",
        synthetic("--zipf 0.9 --keys 20k --value-size 4kB-64kB", 120_000),
        0.97,
    ),
]
