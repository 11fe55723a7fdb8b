"""Bars for each workload's medians, with a line from the least round to the most."""

from collections.abc import Sequence
from html import escape

from benchmarks.compare.rig import CUCKOOD, MEMCACHED, POGOCACHE
from benchmarks.compare.workload import Outcome

COLOURS = {CUCKOOD: "#0072b2", MEMCACHED: "#a9b1ba", POGOCACHE: "#e6b566"}
WIDTH = 760
MARGIN = 16
BARS_LEFT = 108
LONGEST_BAR = 480
ROW_HEIGHT = 21


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f"<text x='{x:.0f}' y='{y:.0f}' {attributes}>{escape(words)}</text>"


def bars(outcome: Outcome, top: int) -> list[str]:
    """Each workload has a scale of its own, from zero."""
    values = {
        server: [sample.value for sample in outcome.samples[server].values()]
        for server in COLOURS
        if server in outcome.samples
    }
    longest = max((value for rounds in values.values() for value in rounds), default=0.0)
    scale = LONGEST_BAR / (longest or 1)
    rows = []
    for row, (server, rounds) in enumerate(values.items()):
        y = top + row * ROW_HEIGHT
        least, most = (BARS_LEFT + scale * value for value in (min(rounds), max(rounds)))
        rows.append(
            text(MARGIN, y + 13, server)
            + f"<rect x='{BARS_LEFT}' y='{y}' width='{scale * outcome.median(server):.1f}'"
            f" height='17' rx='2' fill='{COLOURS[server]}'/>"
            f"<path d='M{least:.1f} {y + 8.5}H{most:.1f}' stroke='#1c2630'/>"
            + text(most + 8, y + 13, outcome.workload.metric.show(outcome.median(server)))
        )
    return rows


def bar_plot(title: str, outcomes: Sequence[Outcome]) -> str:
    parts = [text(MARGIN, 28, title, "font-size='17' font-weight='600'")]
    y = 58
    for outcome in outcomes:
        metric = outcome.workload.metric
        better = "higher" if metric.higher_is_better else "lower"
        parts.append(text(MARGIN, y, outcome.workload.title, "font-weight='600'"))
        parts.append(
            text(WIDTH - MARGIN, y, f"{better} is better", "text-anchor='end' fill='#6b7682'")
        )
        rows = bars(outcome, y + 8)
        parts += rows
        y += len(rows) * ROW_HEIGHT + 34
    return (
        f"<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {WIDTH} {y - 14}' width='{WIDTH}'"
        f" height='{y - 14}' font-family='system-ui, sans-serif' font-size='13' fill='#1c2630'>\n"
        "<rect width='100%' height='100%' fill='#fff'/>\n" + "\n".join(parts) + "\n</svg>\n"
    )
