"""Compares the early cycles of a soak with the late ones."""

import statistics
from collections.abc import Sequence
from typing import TypeVar

from benchmarks.compare.workload import Sample

Figure = TypeVar("Figure")


def thirds(figures: Sequence[Figure]) -> tuple[Sequence[Figure], Sequence[Figure]]:
    """The first and the last, leaving out the cycle that warms up."""
    third = max(1, (len(figures) - 1) // 3)
    return figures[1:1 + third], figures[-third:]


def early_and_late(figures: Sequence[float]) -> tuple[float, float]:
    early, late = thirds(figures)
    return statistics.median(early), statistics.median(late)


def undisturbed_median(probes: Sequence[Sample]) -> float:
    """If the host disturbed them all, they all count, since there is nothing better."""
    quiet = [probe for probe in probes if not probe.is_disturbed]
    return statistics.median(probe.value for probe in quiet or probes)


def early_and_late_p99(probes: Sequence[Sample]) -> tuple[float, float]:
    early, late = thirds(probes)
    return undisturbed_median(early), undisturbed_median(late)
