"""Compares the early cycles of a soak with the late ones."""

import os
import statistics
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.compare.rig import load_core, pinned_to, server_core
from support.programs import running
from support.server import Server


def early_and_late(figures: Sequence[float]) -> tuple[float, float]:
    """The medians of the first and the last third, leaving out the cycle that warms up."""
    third = max(1, (len(figures) - 1) // 3)
    return statistics.median(figures[1:1 + third]), statistics.median(figures[-third:])


@contextmanager
def apart_from_the_host(server: Server) -> Iterator[None]:
    """Keeps the cores awake, and the server off the load's.

    Under a light load, p99 is otherwise the time that a virtual machine's host takes to wake an
    idle core. That is milliseconds, varies severalfold, and hides the server's own delays.
    """
    def run_on(cores: set[int]) -> None:
        for thread in Path(f"/proc/{server.process.pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), cores)

    with ExitStack() as stack:
        for core in {server_core(), load_core()}:
            stack.enter_context(
                running("chrt", "--idle", "0", *pinned_to(core), "sh", "-c", "while :; do :; done"))
        run_on({server_core()})
        stack.callback(run_on, os.sched_getaffinity(0))
        yield
