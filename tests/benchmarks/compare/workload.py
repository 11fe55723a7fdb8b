"""What a workload is, and how its samples are judged."""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from benchmarks.compare.rig import CUCKOOD, MEMCACHED, POGOCACHE, RELEASED, Rig, Setup
from support.server import Server

# In place of a peer's name: the same server under the workload's plain counterpart.
BASELINE = "baseline"
BOTH_PEERS = (MEMCACHED, POGOCACHE)
# By chance, so many rounds all fall on one side once in 16 times.
ROUNDS_TO_TELL = 5
LEAST_CHANGE = 0.01


@dataclass(frozen=True)
class Metric:
    unit: str
    higher_is_better: bool
    show: Callable[[float], str]
    # A difference of no more than this says nothing.
    resolution: float = 0


SPEED = Metric("operations per CPU second", True, lambda v: f"{v:,.0f} ({1e9 / v:,.0f} ns)")
P99 = Metric("p99 latency", False, lambda v: f"{v:,.0f} µs")
DENSITY = Metric("items per resident MiB", True, lambda v: f"{v:,.0f}")
SECONDS = Metric("seconds", False, lambda v: f"{v:.1f} s")
MISSES = Metric("miss ratio", False, lambda v: f"{v:.3f}", 0.005)


@dataclass(frozen=True)
class Sample:
    value: float
    baseline: float | None = None
    peak_mib: float | None = None
    failures: int = 0
    generator_bound: bool = False
    # The part of its time for which a virtual machine's host kept the cores waiting.
    stolen_share: float = 0
    # The values of earlier tries that the host disturbed. Their failures still count.
    set_aside: tuple[float, ...] = ()
    # The figure for each class of items, since a total hides the class that loses.
    classes: Mapping[str, float] = field(default_factory=dict)

    @property
    def is_disturbed(self) -> bool:
        """Pauses that cover a hundredth of a round can set its p99, whatever the server."""
        return self.stolen_share >= 0.01


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    metric: Metric
    # Given a server that was started as `setup` says.
    measure: Callable[[Rig, Server], Sample]
    setup: Setup
    # cuckood's figure over a peer's, or over BASELINE's.
    targets: Mapping[str, float] = field(default_factory=dict)
    peers: tuple[str, ...] = (MEMCACHED,)
    baseline_title: str = ""
    # Otherwise one server does for every round, and for the next workloads with the same setup.
    needs_fresh_server: bool = False
    # Counts hardly vary between runs, so only times are worth several rounds.
    timed: bool = True
    # The most that cuckood's peak memory may be, over memcached's.
    memory_allowance: float | None = None
    # Targets for cuckood's own figure, in every round.
    least: float | None = None
    most: float | None = None
    # The most that cuckood's figure may be above memcached's, in all or for any class.
    margin: float | None = None


@dataclass(frozen=True)
class Ratio:
    against: str
    median: float
    least: float
    most: float
    target: float | None
    met: bool | None


@dataclass
class Outcome:
    workload: Workload
    # For each server, by round.
    samples: dict[str, dict[int, Sample]] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)

    def median(self, server: str) -> float:
        return statistics.median(sample.value for sample in self.samples[server].values())

    def classes(self, server: str) -> Mapping[str, float]:
        return next(iter(self.samples[server].values())).classes

    def failures(self, server: str) -> int:
        return sum(sample.failures for sample in self.samples.get(server, {}).values())

    def peak_mib(self, server: str) -> float:
        return max((s.peak_mib or 0 for s in self.samples.get(server, {}).values()), default=0)

    def ratios_to_baseline(self, server: str) -> list[float]:
        return [s.value / s.baseline for s in self.samples.get(server, {}).values() if s.baseline]

    def ratios(self) -> list[Ratio]:
        """cuckood against each of the others, pairing the samples of the same round."""
        own = self.samples.get(CUCKOOD, {})
        pairs = {BASELINE: self.ratios_to_baseline(CUCKOOD)}
        for peer in (*self.workload.peers, RELEASED):
            theirs = self.samples.get(peer, {}).items()
            pairs[peer] = [own[n].value / s.value for n, s in theirs if n in own and s.value]
        return [self._judge(against, ratios) for against, ratios in pairs.items() if ratios]

    def _judge(self, against: str, ratios: list[float]) -> Ratio:
        median = statistics.median(ratios)
        target = self.workload.targets.get(against)
        met = None
        if target is not None:
            met = median >= target if self.workload.metric.higher_is_better else median <= target
        return Ratio(against, median, min(ratios), max(ratios), target, met)

    def _beside_released(self) -> list[tuple[float, float]]:
        own, earlier = (self.samples.get(server, {}) for server in (CUCKOOD, RELEASED))
        return [(own[n].value, each.value) for n, each in earlier.items() if n in own]

    def can_tell_drift(self) -> bool:
        return len(self._beside_released()) >= (ROUNDS_TO_TELL if self.workload.timed else 1)

    def drift(self) -> float | None:
        """cuckood's figure over the released one's, if they differ by more than noise would."""
        if not self.can_tell_drift():
            return None
        pairs = self._beside_released()
        now, before = (statistics.median(values) for values in zip(*pairs))
        # A sign test: in a long run, a few rounds may point the other way.
        agreeing = sum((new > old) == (now > before) for new, old in pairs)
        is_steady = not self.workload.timed or 2 * agreeing - len(pairs) >= 2 * len(pairs) ** 0.5
        least = max(self.workload.metric.resolution, LEAST_CHANGE * before)
        if not is_steady or abs(now - before) <= least:
            return None
        return now / before if before else float("inf")

    def excess(self) -> float | None:
        """How far cuckood's figure is above memcached's, if there is a limit to that."""
        if self.workload.margin is None or not {CUCKOOD, MEMCACHED} <= self.samples.keys():
            return None
        ours, theirs = self.classes(CUCKOOD), self.classes(MEMCACHED)
        in_all = self.median(CUCKOOD) - self.median(MEMCACHED)
        return max([in_all, *(ours[name] - theirs[name] for name in ours)])

    def shortfalls(self) -> list[str]:
        """Why cuckood misses this workload's targets; empty if it does not."""
        reasons = [f"against {ratio.against}" for ratio in self.ratios() if ratio.met is False]
        if CUCKOOD in self.errors or self.failures(CUCKOOD):
            reasons.append("requests failed")
        most = self.workload.most
        if most and any(s.value > most for s in self.samples.get(CUCKOOD, {}).values()):
            reasons.append(f"over {self.workload.metric.show(most)}")
        least = self.workload.least
        if least and any(s.value < least for s in self.samples.get(CUCKOOD, {}).values()):
            reasons.append(f"under {self.workload.metric.show(least)}")
        if (self.excess() or 0) > (self.workload.margin or 0):
            reasons.append(f"over {self.workload.margin} above memcached")
        allowed_mib = (self.workload.memory_allowance or 0) * self.peak_mib(MEMCACHED)
        if allowed_mib and self.peak_mib(CUCKOOD) > allowed_mib:
            reasons.append(f"over {self.workload.memory_allowance}× memcached's memory")
        return reasons
