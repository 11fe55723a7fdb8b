"""The workloads for `stats curve`, `stats prefixes`, `delete_prefix` and `cuckoo-cli copy`."""

import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from benchmarks.compare import memory
from benchmarks.compare.rig import CUCKOOD, Rig, Setup, load_core, pinned_to
from benchmarks.compare.speed import FILL, ONE_MILLION, Measure
from benchmarks.compare.workload import BASELINE, P99, Metric, Sample, Workload
from support.server import BIN, Server

ERROR = Metric("largest error", False, lambda v: f"{v:.3f}")
SECONDS = Metric("seconds", False, lambda v: f"{v:.2f} s")
PERCENTS = (25, 50, 100, 200, 400)
LARGE = Setup(2048, tuned=False)
# A prefix, its items, and the size of their values. With 40 bytes of key and header each, they hold
# 60%, 30% and 10% of the bytes.
GROUPS = (("user:", 3_000_000, 240), ("page:", 6_000_000, 30), ("job:", 1_000_000, 100))


def curve(name: str, title: str, misses: Measure) -> Workload:
    def measure(rig: Rig, server: Server) -> Sample:
        real = {100: 1 - misses(rig, server).value}
        told = server.stats("curve")
        for percent in set(PERCENTS) - {100}:
            with rig.serve(replace(memory.SMALL, memory_mib=64 * percent // 100)) as other:
                real[percent] = 1 - misses(rig, other).value
        pairs = [(float(told[f"hit_ratio_{percent}"]), real[percent]) for percent in PERCENTS]
        print(*(f"{ours:.3f} for {truth:.3f}" for ours, truth in pairs), sep=", ", file=sys.stderr)
        return Sample(max(abs(ours - truth) for ours, truth in pairs))

    title = f"the curve on {title}"
    return Workload(f"curve-{name}", title, ERROR, measure, memory.SMALL, peers=(),
                    needs_fresh_server=True, timed=False, most=0.03)


def fill_groups(rig: Rig, server: Server) -> None:
    """All at once, so that pages are mixed."""
    if int(server.stats()["curr_items"]) == sum(items for _, items, _ in GROUPS):
        return
    fills = [f"{FILL} --key-prefix {prefix} --keys {items} --requests {items} --value-size {size}"
             for prefix, items, size in GROUPS]
    with ThreadPoolExecutor(len(fills)) as loads:
        list(loads.map(lambda fill: rig.load(server, fill), fills))


def survey_error(rig: Rig, server: Server) -> Sample:
    fill_groups(rig, server)
    told = server.stats("prefixes")
    total = int(server.stats()["bytes"])
    shares = [int(told[f"prefix_{rank}_bytes"]) / total for rank in (1, 2, 3)]
    return Sample(max(abs(share - truth) for share, truth in zip(shares, (0.6, 0.3, 0.1))))


def survey_time(rig: Rig, server: Server) -> Sample:
    fill_groups(rig, server)
    start = time.monotonic()
    server.stats("prefixes")
    return Sample(time.monotonic() - start)


def delete_jobs(server: Server) -> float:
    start = time.monotonic()
    with server.connect() as wire:
        if (reply := wire.ask(b"delete_prefix job:\r\n")) != b"OK\r\n":
            raise RuntimeError(reply.decode())
    return time.monotonic() - start


def beside_deletion(rig: Rig, server: Server) -> tuple[float, Sample]:
    """The load is as long as a deletion takes, so that all of its p99 is from that time."""
    others = "--key-prefix page: --keys 6M --value-size 30 --rate 100k --burst 16 --warmup 300ms"
    fill_groups(rig, server)
    time.sleep(2)  # For the tables to finish growing.
    usual = replace(rig, seed=rig.seed + 100).load(server, f"{others} --duration 500ms")
    with ThreadPoolExecutor(1) as background:
        during = background.submit(rig.load, server, f"{others} --duration 500ms")
        while int(server.stats()["curr_connections"]) < 50:
            time.sleep(0.01)
        time.sleep(0.3)
        seconds = delete_jobs(server)
        load = during.result()
    return seconds, Sample(load.p99_us, usual.p99_us, failures=load.failures)


def copy_time(rig: Rig, source: Server) -> Sample:
    with Rig(CUCKOOD, BIN / "cuckood", rig.bench).serve(replace(ONE_MILLION, fill="")) as target:
        start = time.monotonic()
        subprocess.run([*pinned_to(load_core()), BIN / "cuckoo-cli", "copy", source.address,
                        target.address], check=True, capture_output=True)
        seconds = time.monotonic() - start
        found = rig.load(target, f"{FILL} --keys 1M --requests 1M --writes 0 --verify")
        return Sample(seconds, failures=found.failures + 1_000_000 - found.hits)


def workloads(traces: Sequence[Path]) -> list[Workload]:
    loop = "--distribution sequential --keys 90k --value-size 1000"
    return [
        curve("zipf", "Zipf 1, 5 million keys", memory.synthetic(memory.ZIPF, 6_000_000)),
        curve("loop", "a loop of 1.4 times -m", memory.synthetic(loop, 1_800_000)),
        *(
            curve(path.stem.lower(), f"the trace {path.stem}", memory.trace_workload(path).measure)
            for path in traces
        ),
        Workload(
            "prefixes-error",
            "stats prefixes: the groups' shares",
            ERROR,
            survey_error,
            LARGE,
            peers=(),
            most=0.03,
        ),
        Workload("prefixes-time", "stats prefixes", SECONDS, survey_time, LARGE, peers=(), most=1),
        Workload(
            "delete-time",
            "deleting 1 million by prefix, beside 100,000 requests a second",
            SECONDS,
            lambda *both: Sample(beside_deletion(*both)[0]),
            LARGE,
            peers=(),
            most=2,
        ),
        Workload(
            "delete-p99",
            "p99 of those requests",
            P99,
            lambda *both: beside_deletion(*both)[1],
            LARGE,
            {BASELINE: 2},
            peers=(),
            baseline_title="that with no deletion",
        ),
        Workload(
            "copy",
            "copying from this server to a cuckood",
            SECONDS,
            copy_time,
            ONE_MILLION,
            most=20,
        ),
    ]
