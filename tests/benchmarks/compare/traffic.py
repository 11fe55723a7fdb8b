"""The workloads of traffic-bench: items that are written before they are read, floods and scans."""

import json
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import replace

from benchmarks.compare.rig import LOAD_TIMEOUT_SECONDS, MEMCACHED, Rig, Setup, load_core, pinned_to
from benchmarks.compare.workload import MISSES, Sample, Workload
from support.server import BIN, Server

MARGIN = 0.02
MIXED_COUNT = 100
MIXED_MIB = (16, 32, 64, 128)

# Each phase's misses and reads.
Scores = list[tuple[int, int]]


def worst_phase(scores: Scores) -> float:
    return max(misses / reads for misses, reads in scores)


def all_phases(scores: Scores) -> float:
    return sum(misses for misses, _ in scores) / max(sum(reads for _, reads in scores), 1)


def play(servers: Sequence[Server], mib: int, name: str, seed: int,
         ratio_of: Callable[[Scores], float]) -> Sample:
    program = [*pinned_to(load_core()), str(BIN / "traffic-bench")]
    command = [*program, ",".join(each.address for each in servers), str(mib), name, str(seed)]
    run = subprocess.run(command, capture_output=True, text=True, timeout=LOAD_TIMEOUT_SECONDS)
    if run.returncode != 0:
        raise RuntimeError(run.stderr.strip())
    scores = json.loads(run.stdout)
    ratio = ratio_of([(phase["misses"], phase["reads"]) for phase in scores["phases"]])
    return Sample(ratio, peak_mib=servers[0].memory_mib(), classes=scores["classes"])


def played(
    name: str, title: str, mib: int, seed: int, ratio_of: Callable[[Scores], float]
) -> Workload:
    def measure(_: Rig, server: Server) -> Sample:
        return play([server], mib, name, seed, ratio_of)

    setup = Setup(mib, tuned=False)
    return Workload(
        name, title, MISSES, measure, setup, needs_fresh_server=True, timed=False, margin=MARGIN
    )


def named(name: str, title: str, most: float | None = None) -> Workload:
    return replace(played(name, f"{name}: {title}", 64, 1, worst_phase), most=most)


def mixed(seed: int) -> Workload:
    mib = MIXED_MIB[seed % len(MIXED_MIB)]
    workload = played("mixed", f"seed {seed}, -m {mib}", mib, seed, all_phases)
    return replace(workload, name=f"mixed-{seed}")


NAMED = [
    named("recent", "100 kB items, each read among the newest 45%", 0.01),
    named("once", "100 kB items, each read once, 25% of the cache later", 0.01),
    named("burst", "30% more is written to a cache of items read three times, then read", 0.01),
    named("burst-after-zipf", "the same after Zipf traffic", 0.05),
    named("logins", "300 keys of 220 B wait for 60% of a cache of 20 kB pages", 0.01),
    named("shift", "working sets of 60%, of 100 B, 10 kB and 100 B", 0.05),
    named("idle-logins", "as logins, for three caches' worth"),
    named("interrupted-burst", "a burst of 30%, with Zipf traffic until it is read"),
    named("oversized-burst", "a burst of 70% after Zipf traffic, each key missed first"),
    named("burst-amid-zipf", "a burst of 30%, each key missed first, amid Zipf traffic"),
    named("once-amid-double-writes", "items read 60% later, among others written twice"),
    named("repeated-bursts", "five bursts of 75%"),
    named("once-after-zipf", "each key is missed, and read once 40% later"),
    named("recent-after-zipf", "each key is missed, and read among the newest 45%"),
    named("burst-amid-working-set", "a burst of 30% amid uniform reads of 110% of the cache"),
    named("burst-after-flood", "a burst of 30% that follows a flood, both amid Zipf traffic"),
    named("burst-after-loop", "a burst of 30%, each key missed first, after a loop"),
    named("flood", "a working set of 30%, after three caches' worth of unread writes"),
    named("flood-of-two-sizes", "the same, with a quarter of those in small items"),
    named("scan", "the same after a scan"),
    named("working-set-amid-flood", "a working set of 60%, during such writes"),
    named("zipf-amid-flood", "Zipf traffic, during such writes"),
    named("idle-small", "unread items of 450 B fill 55%, through a flood of 200 kB chunks"),
    named("idle-large", "a working set of 30% in 50 kB items, after a flood of 400 B ones"),
    named("loop", "a loop over 140% of the cache"),
    replace(named("all-sizes", "Zipf 0.9, from 50 B to 100 kB"), targets={MEMCACHED: 0.7},
            memory_allowance=1.05),
    *(
        replace(played(name, f"{name}: {title}, -m 128", 128, 1, worst_phase), most=0.02)
        for name, title in [
            ("small-beside-large", "450 B items beside 200 kB chunks that are read twice"),
            ("small-beside-unread", "the same beside chunks that are never read"),
        ]
    ),
]

MIXED = [mixed(seed) for seed in range(1, MIXED_COUNT + 1)]
