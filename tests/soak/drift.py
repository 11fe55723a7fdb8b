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


def quieter_median(probes: Sequence[Sample]) -> float:
    """Of the half with the least steal time. A fixed threshold can leave a single probe."""
    usual_steal = statistics.median(probe.stolen_share for probe in probes)
    return statistics.median(probe.value for probe in probes if probe.stolen_share <= usual_steal)


def early_and_late_p99(probes: Sequence[Sample]) -> tuple[float, float]:
    early, late = thirds(probes)
    return quieter_median(early), quieter_median(late)
