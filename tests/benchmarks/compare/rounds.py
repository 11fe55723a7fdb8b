"""Takes the samples, with the servers taking turns."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import groupby

from benchmarks.compare.rig import CUCKOOD, RELEASED, Rig, awake, stolen_seconds
from benchmarks.compare.workload import P99, Outcome, Sample, Workload
from support.server import Server

MAX_RETAKES = 3
SEEDS_BETWEEN_TRIES = 1000


def with_steal(measure: Callable[[], Sample]) -> Sample:
    start, stolen_before = time.monotonic(), stolen_seconds()
    sample = measure()
    share = (stolen_seconds() - stolen_before) / (time.monotonic() - start)
    return replace(sample, stolen_share=share)


def undisturbed(take: Callable[[int], Sample], seed: int) -> Sample:
    """Takes a sample again if the machine's host took the cores away, whatever it came to."""
    sample = take(seed)
    while sample.is_disturbed and len(sample.set_aside) < MAX_RETAKES:
        # With the same seed, keys that should be new would be those of the last try.
        seed += SEEDS_BETWEEN_TRIES
        retaken = take(seed)
        sample = replace(
            retaken,
            failures=sample.failures + retaken.failures,
            set_aside=(*sample.set_aside, sample.value),
        )
    return sample


class Bench:
    """The servers that neighbouring workloads with one setup share, started on first use."""

    def __init__(self, lifetime: ExitStack) -> None:
        self._lifetime = lifetime
        self._servers: dict[str, Server] = {}

    def sample(self, workload: Workload, rig: Rig) -> Sample:
        if workload.metric is not P99:
            return self._take(workload, rig)
        return undisturbed(lambda seed: self._take(workload, replace(rig, seed=seed)), rig.seed)

    def _take(self, workload: Workload, rig: Rig) -> Sample:
        if workload.needs_fresh_server:
            with rig.serve(workload.setup) as server:
                return with_steal(lambda: workload.measure(rig, server))
        if rig.name not in self._servers:
            serving = rig.serve(workload.setup)
            self._servers[rig.name] = self._lifetime.enter_context(serving)
        with awake(self._servers[rig.name]):
            return with_steal(lambda: workload.measure(rig, self._servers[rig.name]))


def take_rounds(bench: Bench, workload: Workload, rigs: Sequence[Rig], rounds: int) -> Outcome:
    outcome = Outcome(workload)
    rigs = [rig for rig in rigs if rig.name in (CUCKOOD, RELEASED, *workload.peers)]
    for number in range(rounds if workload.timed else 1):
        # Each round starts with another server, so that none always follows the same one.
        first = number % len(rigs)
        for rig in rigs[first:] + rigs[:first]:
            try:
                sample = bench.sample(workload, replace(rig, seed=number + 1))
                outcome.samples.setdefault(rig.name, {})[number] = sample
                shown = workload.metric.show(sample.value)
            except (RuntimeError, OSError, subprocess.SubprocessError) as error:
                shown = outcome.errors[rig.name] = ascii(str(error))
            print(f"{workload.name}, round {number + 1}, {rig.name}: {shown}", file=sys.stderr)
    return outcome


def compare(workloads: Sequence[Workload], rigs: Sequence[Rig], rounds: int) -> Iterator[Outcome]:
    for _, neighbours in groupby(workloads, lambda workload: workload.setup):
        with ExitStack() as lifetime:
            bench = Bench(lifetime)
            for workload in neighbours:
                yield take_rounds(bench, workload, rigs, rounds)
