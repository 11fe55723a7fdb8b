"""Takes the samples, with the servers taking turns."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import groupby

from benchmarks.compare.rig import CUCKOOD, Rig, awake, stolen_seconds
from benchmarks.compare.workload import P99, Outcome, Sample, Workload
from support.server import Server

# In a round of 3 s, one pause this long delays over 1% of requests and so sets the p99, whatever
# the server. The kernel gives only a total, so many short pauses in a longer round reach it too.
RUINOUS_PAUSE_SECONDS = 0.05
MAX_RETAKES = 3


class Bench:
    """The servers that neighbouring workloads with one setup share, started on first use."""

    def __init__(self, lifetime: ExitStack) -> None:
        self._lifetime = lifetime
        self._servers: dict[str, Server] = {}

    def sample(self, workload: Workload, rig: Rig) -> Sample:
        """A p99 is taken again if the machine's host took its cores away, whatever it came to."""
        for _ in range(MAX_RETAKES if workload.metric is P99 else 0):
            before = stolen_seconds()
            sample = self._take(workload, rig)
            stolen = stolen_seconds() - before
            if stolen < RUINOUS_PAUSE_SECONDS:
                return sample
            print(f"{workload.name}, {rig.name}: {P99.show(sample.value)} is set aside, as the "
                  f"host took the cores for {stolen * 1000:.0f} ms", file=sys.stderr)
        return self._take(workload, rig)

    def _take(self, workload: Workload, rig: Rig) -> Sample:
        if workload.needs_fresh_server:
            with rig.serve(workload.setup) as server:
                return workload.measure(rig, server)
        if rig.name not in self._servers:
            serving = rig.serve(workload.setup)
            self._servers[rig.name] = self._lifetime.enter_context(serving)
        with awake(self._servers[rig.name]):
            return workload.measure(rig, self._servers[rig.name])


def take_rounds(bench: Bench, workload: Workload, rigs: Sequence[Rig], rounds: int) -> Outcome:
    outcome = Outcome(workload)
    rigs = [rig for rig in rigs if rig.name in (CUCKOOD, *workload.peers)]
    for number in range(rounds if workload.timed else 1):
        # Each round starts with another server, so that none always follows the same one.
        first = number % len(rigs)
        for rig in rigs[first:] + rigs[:first]:
            try:
                sample = bench.sample(workload, replace(rig, seed=number + 1))
                outcome.samples.setdefault(rig.name, {})[number] = sample
                shown = workload.metric.show(sample.value)
            except (RuntimeError, OSError, subprocess.TimeoutExpired) as error:
                shown = outcome.errors[rig.name] = ascii(str(error))
            print(f"{workload.name}, round {number + 1}, {rig.name}: {shown}", file=sys.stderr)
    return outcome


def compare(workloads: Sequence[Workload], rigs: Sequence[Rig], rounds: int) -> Iterator[Outcome]:
    for _, neighbours in groupby(workloads, lambda workload: workload.setup):
        with ExitStack() as lifetime:
            bench = Bench(lifetime)
            for workload in neighbours:
                yield take_rounds(bench, workload, rigs, rounds)
