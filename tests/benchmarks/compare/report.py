"""The outcomes as Markdown and JSON."""

import json
import os
import platform
import re
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from benchmarks.compare.rig import RELEASED
from benchmarks.compare.suites import Suite
from benchmarks.compare.workload import BASELINE, ROUNDS_TO_TELL, Outcome, Ratio


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    return f"{processor}, {os.cpu_count()} cores, Linux {platform.release()}"


def table_row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(re.sub(r"([|<`])", r"\\\1", cell) for cell in cells) + " |"


def figure_cell(outcome: Outcome, server: str) -> str:
    if server not in outcome.samples:
        return f"failed: {outcome.errors[server]}" if server in outcome.errors else ""
    parts = [outcome.workload.metric.show(outcome.median(server))]
    if ratios := outcome.ratios_to_baseline(server):
        parts.append(f"{statistics.median(ratios):.2f}× {outcome.workload.baseline_title}")
    if peak_mib := outcome.peak_mib(server):
        parts.append(f"in {peak_mib:,.0f} MiB")
    if len(classes := outcome.classes(server)) > 1:
        parts += [f"{name}: {outcome.workload.metric.show(v)}" for name, v in classes.items()]
    if failures := outcome.failures(server):
        parts.append(f"{failures:,} of its requests failed")
    samples = outcome.samples[server].values()
    if bound := sum(sample.generator_bound for sample in samples):
        parts.append(f"load generator late in {bound} of {len(samples)}")
    if retakes := sum(len(sample.set_aside) for sample in samples):
        still = sum(bool(sample.set_aside) and sample.is_disturbed for sample in samples)
        parts.append(f"{retakes} retakes for the host's pauses ({still} rounds still disturbed)")
    if server in outcome.errors:
        parts.append(f"a round failed: {outcome.errors[server]}")
    return ", ".join(parts)


def ratio_cell(outcome: Outcome, ratio: Ratio) -> str:
    workload = outcome.workload
    against = workload.baseline_title if ratio.against == BASELINE else ratio.against
    details = [f"{ratio.least:.2f} to {ratio.most:.2f}"] if ratio.least < ratio.most else []
    if ratio.target is not None:
        relation = "≥" if workload.metric.higher_is_better else "≤"
        details.append(f"target {relation} {ratio.target:.3g}")
    return f"**{ratio.median:.2f}×** {against}" + (f" ({', '.join(details)})" if details else "")


def verdict_cell(outcome: Outcome) -> str:
    if shortfalls := outcome.shortfalls():
        return "missed: " + ", ".join(shortfalls)
    has_limit = outcome.workload.least or outcome.workload.most or outcome.excess() is not None
    return "met" if has_limit or any(ratio.met for ratio in outcome.ratios()) else ""


def worst_excess_lines(outcomes: Sequence[Outcome]) -> list[str]:
    excesses = [(e, each.workload.name) for each in outcomes if (e := each.excess()) is not None]
    if not excesses:
        return []
    excess, name = max(excesses)
    return ["", f"The worst of {len(excesses)} beside memcached is {name}, at {excess:+.3f}."]


def drift_lines(outcomes: Iterable[Outcome]) -> list[str]:
    compared = [each for each in outcomes if RELEASED in each.samples]
    if not compared:
        return []
    moved = [
        f"- {each.workload.name}: {drift:.2f}×, which is "
        + ("better" if (drift > 1) == each.workload.metric.higher_is_better else "**worse**")
        for each in compared if (drift := each.drift()) is not None
    ]
    judged = sum(each.can_tell_drift() for each in compared)
    return ["", "## Since the released cuckood", "",
            f"Of {judged} rows, {len(moved)} moved by more than the noise. Another "
            f"{len(compared) - judged} had too few rounds to tell. A time must have moved the same "
            f"way in all of {ROUNDS_TO_TELL} rounds, or in nearly all of more.",
            "", *moved]


@dataclass
class Report:
    suites: Sequence[Suite]
    versions: Mapping[str, str]
    rounds: int
    outcomes: dict[str, Outcome] = field(default_factory=dict)

    def markdown(self) -> str:
        servers = ", ".join(f"{name} {version}" for name, version in self.versions.items())
        lines = [
            f"{servers}. {describe_machine()}.",
            "One worker pinned to one core, the load on another, over loopback. Times are medians "
            f"of {self.rounds} alternating rounds, and a ratio is the median of the rounds' ratios,"
            " with the least and the most. Counts are measured once.",
        ]
        for suite in self.suites:
            outcomes = [self.outcomes[w.name] for w in suite.workloads if w.name in self.outcomes]
            if not outcomes:
                continue
            names = [n for n in self.versions if any(figure_cell(each, n) for each in outcomes)]
            headings = ["workload", *names, "cuckood's ratio", "targets"]
            lines += ["", f"## {suite.title}", "", suite.method, ""]
            lines += [table_row(headings), "|---" * len(headings) + "|"]
            for outcome in outcomes:
                figures = [figure_cell(outcome, name) for name in names]
                ratios = "; ".join(ratio_cell(outcome, ratio) for ratio in outcome.ratios())
                lines.append(
                    table_row([outcome.workload.title, *figures, ratios, verdict_cell(outcome)])
                )
            lines += worst_excess_lines(outcomes)
        return "\n".join(lines + drift_lines(self.outcomes.values())) + "\n"

    def json(self) -> str:
        workloads = {
            name: {
                "title": outcome.workload.title,
                "unit": outcome.workload.metric.unit,
                "samples": {
                    server: [asdict(sample) for sample in rounds.values()]
                    for server, rounds in outcome.samples.items()
                },
                "errors": outcome.errors,
                "ratios": [asdict(ratio) for ratio in outcome.ratios()],
                "has_drifted": outcome.drift() is not None,
                "shortfalls": outcome.shortfalls(),
            }
            for name, outcome in self.outcomes.items()
        }
        method = {"machine": describe_machine(), "versions": self.versions, "rounds": self.rounds}
        return json.dumps({**method, "workloads": workloads}, indent=1) + "\n"

    def write(self, folder: Path) -> None:
        (folder / "results.md").write_text(self.markdown(), "utf-8")
        (folder / "results.json").write_text(self.json(), "utf-8")
