"""Work for each request, counted under Valgrind, so that the host's speed plays no part."""

import re
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from benchmarks.compare.rig import LOAD_TIMEOUT_SECONDS, Rig, Setup
from benchmarks.compare.speed import FAR_TOO_MANY_KEYS, FILL
from benchmarks.compare.workload import Metric, Sample, Workload
from support.server import Server

METRICS = {
    "instructions": Metric("instructions outside the kernel", False, lambda v: f"{v:,.0f}", 1),
    "calls": Metric("system calls", False, lambda v: f"{v:.3f}", 0.02),
    "allocations": Metric("allocations", False, lambda v: f"{v:.3f}", 0.02),
}
ALLOCATORS = {"malloc", "calloc", "realloc", "aligned_alloc", "posix_memalign"}


@dataclass(frozen=True)
class Work:
    title: str
    memory_mib: int
    keys: int  # Stored beforehand.
    options: str
    requests: int
    keys_per_request: int = 1


WORKS = {
    "pipelined": Work("pipelined, 10% sets", 1024, 100_000, "--pipeline 32", 400_000),
    "multi-get": Work("a key of a multi-get", 1024, 100_000, "--multi-get 32 -w 0", 12_000, 32),
    "unpipelined": Work("one request at a time", 1024, 100_000, "", 20_000),
    "evicting": Work("a pipelined set to a full cache", 16, 300_000,
                     f"{FAR_TOO_MANY_KEYS} --pipeline 32 -w 100%", 400_000),
    "100kb": Work("100 kB, half sets", 1024, 200, "--value-size 100kB -w 50%", 4000),
    "1mb": Work("1 MB, half sets", 1024, 20, "--value-size 1MB -w 50%", 1000),
}


def read_profile(text: str) -> Counter[str]:
    """Callgrind gives each function a number at its first mention, and lists the calls to it."""
    totals = dict(zip(*(line.split() for line in (re.findall(r"^events:(.*)", text, re.M)[0],
                                                  re.findall(r"^totals:(.*)", text, re.M)[0]))))
    names = dict(re.findall(r"^c?fn=\((\d+)\) (.*)", text, re.M))
    calls = re.findall(r"^cfn=\((\d+)\).*\ncalls=(\d+)", text, re.M)
    return Counter(
        instructions=int(totals["Ir"]), calls=int(totals["sysCount"]),
        allocations=sum(int(count) for number, count in calls if names[number] in ALLOCATORS))


@cache
def count(rig: Rig, work: Work) -> dict[str, Sample]:
    with tempfile.TemporaryDirectory() as folder:
        valgrind = ("valgrind", "--tool=callgrind", "--collect-systime=yes", "--fair-sched=yes",
                    f"--callgrind-out-file={folder}/profile")
        items = f"--keys {work.keys} --timeout 60s {work.options}"
        fill = f"{items} {FILL} --multi-get 1 --keys {work.keys} --requests {work.keys}"
        setup = Setup(work.memory_mib, fill, tuned=False)
        with replace(rig, runner=valgrind).serve(setup) as server:
            def control(action: str) -> None:
                subprocess.run(["callgrind_control", action, str(server.process.pid)], check=True,
                               capture_output=True, timeout=LOAD_TIMEOUT_SECONDS)

            options = f"{items} --closed-loop -c 1 --requests {work.requests}"
            replace(rig, seed=rig.seed + 1).load(server, options)  # Samples fill at first.
            control("--zero")
            load = rig.load(server, options)
            control("--dump")
            totals = read_profile((Path(folder) / "profile.1").read_text())
    keys = work.requests * work.keys_per_request
    return {name: Sample(totals[name] / keys, failures=load.failures) for name in METRICS}


def measure(work: Work, metric: str, rig: Rig, _: Server) -> Sample:
    return count(rig, work)[metric]


WORKLOADS = [
    Workload(f"{name}-{counted}", f"{work.title}: {metric.unit}", metric,
             partial(measure, work, counted), Setup(64, tuned=False), peers=(), timed=False)
    for name, work in WORKS.items() for counted, metric in METRICS.items()
]
