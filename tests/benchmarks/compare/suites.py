"""The workloads, grouped as the report shows them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.compare import (compression, counts, flash, handover, insight, memory, moving,
                                restart, speed, tenants, traffic)
from benchmarks.compare.rig import RELEASED, Rig
from benchmarks.compare.workload import Workload


@dataclass(frozen=True)
class Suite:
    name: str
    title: str
    method: str
    workloads: Sequence[Workload]
    # It takes so long that it runs only when it is named.
    is_long: bool = False
    # A released cuckood is left out unless its --help has this, which came with the feature.
    option: str = ""

    def rigs_among(self, rigs: Sequence[Rig]) -> list[Rig]:
        return [rig for rig in rigs if rig.name != RELEASED or self.option in rig.help()]


def all_suites(traces: Sequence[Path], values: compression.Values) -> list[Suite]:
    return [
        Suite(
            "cpu",
            "Operations per CPU second",
            "All the server's threads, user and kernel. Closed loop, 50 connections, 2 million "
            "keys, uniform, 100-byte values.",
            speed.CPU,
        ),
        Suite(
            "p99",
            "p99 latency",
            "Open loop, Poisson arrivals in bursts of 16, counted from when a request was due.",
            speed.LATENCY,
        ),
        Suite(
            "edges",
            "Off the common path",
            "Operations per CPU second, or p99 where the figure is in µs. A full cache is -m 64.",
            speed.EDGES,
        ),
        Suite(
            "counts",
            "Work for each request",
            "Under Valgrind, with one connection and 100-byte values unless stated. All the "
            "server's threads count, and reading the clock is a system call. These figures hardly "
            "depend on how fast or busy the host is.",
            counts.WORKLOADS,
        ),
        Suite(
            "density",
            "Items per MiB of peak resident memory",
            "-m 256, written past full, every item with a TTL. Only items that read back count.",
            memory.DENSITIES,
        ),
        Suite(
            "misses",
            "Miss ratio",
            "-m 64. A miss is followed by a set, and the second half of the requests counts. Each "
            "key has a fixed size, log-uniform from 20 to 500 bytes unless stated.",
            [*memory.MISS_RATIOS, *map(memory.trace_workload, traces)],
        ),
        Suite(
            "traffic",
            "Miss ratio when items are written before they are read",
            "-m 64, one connection. A miss is followed by a set. Shares are of -m. The figure is "
            "that of the worst phase that counts.",
            traffic.NAMED,
        ),
        Suite(
            "mixed",
            "Miss ratio on mixed traffic",
            "Drawn from a seed: such phases one after another, streams of very different sizes, "
            "rates and delays all at once, or shapes like Twitter's production clusters.",
            traffic.MIXED,
            is_long=True,
        ),
        Suite(
            "tenants",
            "With --tenants",
            "Misses are counted as for traffic, and speed as for cpu. The four tenants are pages "
            "with Zipf 0.9, sessions, chunks of logs, and a large working set with Zipf 0.5. Plain "
            "and released cuckood, and a lone memcached, have no tenants.",
            tenants.workloads(),
        ),
        Suite(
            "compression",
            "With --compress",
            "-m 256. The values are Debian's package records as JSON, or those of --values, each "
            "under many keys. Density: written past full at 50 MB/s. Speed: operations per CPU "
            "second, with 10% sets and uniform keys that all fit. Plain cuckood lacks the option.",
            compression.workloads(values),
            option="--compress",
        ),
        Suite(
            "flash",
            "With -o ext_path",
            "-m 64, 21-byte keys, written at 40 MB/s, with a file in /var/tmp. While reads are "
            "timed, a cgroup holds each server to 128 MiB with its page cache, which needs root.",
            flash.WORKLOADS,
            option="ext_path",
        ),
        Suite(
            "insight",
            "Seeing inside, deleting by prefix and copying",
            "The curve is read at -m 64 and compared with five real servers. The rest use 10 "
            "million items in three groups, or for the copy 1 million of 100 bytes.",
            insight.workloads(traces),
            option="--disable-watch",
        ),
        Suite(
            "scale",
            "Ten times the size",
            "-m 2560 against -m 256: items per resident MiB, and writes per CPU second.",
            memory.scale(),
        ),
        Suite(
            "restart",
            "Warm restart",
            "-e in the temporary folder, with 4 million items of 273 bytes, 1.1 GB of values. "
            "An item that does not read back counts as a failed request.",
            restart.RESTART,
        ),
        Suite(
            "handover",
            "Replacing a node",
            "Values of 273 bytes that all fit. One client knows every answer, and sends 60% gets, "
            "30% sets and 10% deletes, half of them on 2,000 keys. A request fails if it is stale, "
            "lost or refused; after a kill, only if it is stale. The pause is the longest time "
            "between two answers. For the rate of a fill, each server has a core; otherwise all "
            "share the two. The slow link is a proxy, whose own delays count.",
            handover.WORKLOADS,
            option="--take-over",
        ),
        Suite(
            "moving",
            "Moving from memcached",
            "The same client, through following, the cut-over and the finish. After a move back, a "
            "key that was written since the first cut-over may be lost. All share the two cores.",
            moving.WORKLOADS,
            option="--move-from",
        ),
    ]


def select(suites: Sequence[Suite], names: Sequence[str]) -> list[Suite]:
    """Keeps the suites and workloads named, or else the usual. Raises ValueError for a stranger."""
    wanted = {name.strip().lower() for text in names for name in text.split(",")} - {""}
    known = set()
    chosen = []
    for suite in suites:
        kept = []
        for workload in suite.workloads:
            aliases = {suite.name, workload.name}
            if workload.name.startswith("trace-"):
                aliases.add("traces")
            known |= aliases
            if aliases & wanted or not (wanted or suite.is_long):
                kept.append(workload)
        if kept:
            chosen.append(replace(suite, workloads=kept))
    if unknown := wanted - known:
        raise ValueError(f"no suite or workload is called {min(unknown)!r}; see --list")
    return chosen
