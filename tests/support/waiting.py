"""Waits for something that another process will do soon."""

import time
from collections.abc import Callable
from typing import TypeVar

from support.server import TIMEOUT_SECONDS

T = TypeVar("T")


def eventually(probe: Callable[[], T], seconds: float = TIMEOUT_SECONDS) -> T:
    """The first true value that `probe` returns."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value
