"""The time that a warm restart takes."""

import tempfile
import time
from dataclasses import replace
from functools import cache, partial

from benchmarks.compare.rig import Rig, Setup
from benchmarks.compare.speed import FILL
from benchmarks.compare.workload import BASELINE, SECONDS, Sample, Workload
from support.server import Server

KEYS = 4_000_000
ITEMS = f"{FILL} --keys {KEYS} --value-size 273"
DOCKERS_GRACE_SECONDS = 10


@cache
def restart(rig: Rig, is_pinned: bool) -> dict[str, Sample]:
    with tempfile.TemporaryDirectory() as folder:
        setup = Setup(2048, more=("-e", f"{folder}/cache"), is_pinned=is_pinned)
        with rig.serve(replace(setup, fill=f"{ITEMS} --requests {KEYS} --ttl 1h")) as server:
            started = time.monotonic()
            server.stop()
        stopped = time.monotonic()
        with rig.serve(setup) as server:
            serving = time.monotonic()
            read_back = f"--writes 0 --multi-get 100 --pipeline 1 --requests {KEYS // 100} --verify"
            found = rig.load(server, f"{ITEMS} {read_back}")
            server.kill()  # Or it would save again.
    return {
        "save": Sample(stopped - started),
        "load": Sample(serving - stopped, failures=found.failures + KEYS - found.hits),
    }


def measure(step: str, rig: Rig, _: Server) -> Sample:
    on_one, on_two = restart(rig, True)[step], restart(rig, False)[step]
    return Sample(on_two.value, on_one.value, failures=on_one.failures + on_two.failures)


RESTART = [
    Workload(
        step, title, SECONDS, partial(measure, step), Setup(64), peers=(),
        targets={BASELINE: 1 / 1.7},
        baseline_title="one core", most=DOCKERS_GRACE_SECONDS,
    )
    for step, title in [("save", "from SIGTERM to exit"), ("load", "from start to the first reply")]
]
