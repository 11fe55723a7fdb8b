"""What tenants keep, gain and cost."""

import json
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path

from benchmarks.compare.rig import MEMCACHED, PLAIN, RELEASED, Rig, Setup
from benchmarks.compare.speed import FILL, PIPELINED, TWO_MILLION, speed
from benchmarks.compare.traffic import MARGIN, all_phases, play
from benchmarks.compare.workload import MISSES, SPEED, Metric, Sample, Workload
from support.server import Server

ITEMS = Metric("items held", True, lambda v: f"{v:,.0f}")
SHARED_MIB = 256


@cache
def folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


def tenants_of(name: str, *tenants: tuple[list[str], float]) -> tuple[str, str]:
    """The option for a file of these, each with its prefixes and its percentage."""
    path = Path(folder().name) / name
    path.write_text("".join(
        f'[tenants.t{number}]\nprefixes = {json.dumps(prefixes)}\nreserve = "{percent}%"\n'
        for number, (prefixes, percent) in enumerate(tenants)))
    return "--tenants", str(path)


def under_reserve(neighbour: str, title: str, others_percent: int) -> Workload:
    name = f"tenant-beside-{neighbour}"
    file = tenants_of(f"{name}-{others_percent}", (["key:1"], 30), ([], others_percent))
    return Workload(
        f"{name}-{others_percent}",
        f"idle items fill 29% of -m 64 with a reserve of 30%, while a tenant with {others_percent}%"
        f" {title}",
        MISSES,
        lambda _, server: play([server], 64, name, 1, all_phases),
        Setup(64, tuned=False, new_features=file),
        needs_fresh_server=True, timed=False, most=1e-9,
    )


def items_held(rig: Rig, server: Server) -> Sample:
    load = rig.load(server, f"{FILL} --keys 2M --requests 2M --value-size 273")
    return Sample(int(server.stats()["curr_items"]), failures=load.failures)


def four_tenants(seed: int) -> Workload:
    def measure(rig: Rig, shared: Server) -> Sample:
        with ExitStack() as stack:
            quarter = Setup(SHARED_MIB // 4, tuned=False)
            servers = ([stack.enter_context(rig.serve(quarter)) for _ in range(4)]
                       if rig.name == MEMCACHED else [shared])
            sample = play(servers, SHARED_MIB, "four-tenants", seed, all_phases)
            peak_mib = sum(server.memory_mib() for server in servers)
        return replace(sample, peak_mib=peak_mib)

    file = tenants_of("four", *(([f"key:{number}"], 25) for number in range(1, 4)), ([], 25))
    return Workload(
        f"four-tenants-{seed}",
        f"four unlike tenants, each with 25% of -m {SHARED_MIB}, or four memcacheds; seed {seed}",
        MISSES, measure, Setup(SHARED_MIB, tuned=False, new_features=file), {MEMCACHED: 0.8},
        needs_fresh_server=True, timed=False, margin=MARGIN,
    )


def workloads() -> list[Workload]:
    alone = tenants_of("alone", ([], 0), *(([f"idle{number}:"], 30) for number in range(3)))
    # The 2 million keys fall into 200 groups by their first 16 bytes.
    many = tenants_of("many", *(([f"key:{group:012}" for group in range(first, 200, 64)], 1)
                                for first in range(64)))
    loads = {"pipelined": PIPELINED, "multi-get": "--keys 2M --multi-get 32 -w 0"}
    return [
        *(under_reserve(neighbour, title, percent) for percent in (0, 70) for neighbour, title in [
            ("flood", "floods it"), ("scan", "scans"), ("hot", "reads 3 times -m over and over")]),
        *(Workload(f"tenant-alone-{mib}", f"one tenant fills -m {mib}, of which others reserve 90%",
                   ITEMS, items_held, Setup(mib, tuned=False, new_features=alone), {PLAIN: 0.97},
                   peers=(PLAIN,), needs_fresh_server=True, timed=False) for mib in (64, 256)),
        *map(four_tenants, range(1, 6)),
        *(Workload(f"no-tenants-{name}", f"{name}, without tenants", SPEED, speed(options),
                   TWO_MILLION, {RELEASED: 0.99}, peers=()) for name, options in loads.items()),
        *(Workload(f"64-tenants-{name}", f"{name}, with 64 tenants and prefixes of 16 bytes", SPEED,
                   speed(options), replace(TWO_MILLION, new_features=many),
                   {RELEASED: 0.95, PLAIN: 0.95}, peers=(PLAIN,))
          for name, options in loads.items()),
    ]
