"""Waits for something that another process will do soon."""

import time
from collections.abc import Callable

from support.server import TIMEOUT_SECONDS


def comes_true(
    condition: Callable[[], object], seconds: float = TIMEOUT_SECONDS, pause: float = 0.02
) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(pause)
    return True
