"""Runs other people's programs."""

import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from support.server import TIMEOUT_SECONDS


def output_of(*command: str | Path) -> str:
    """What a program prints. It is an error if the program is missing or fails."""
    result = subprocess.run(command, capture_output=True, timeout=2 * TIMEOUT_SECONDS)
    output, errors = (stream.decode(errors="replace") for stream in (result.stdout, result.stderr))
    if result.returncode != 0:
        raise RuntimeError(f"{command[0]} exited with {result.returncode}:\n{output}{errors}")
    return output


@contextmanager
def running(*command: str | Path) -> Iterator[subprocess.Popen[bytes]]:
    """A program in the background, which is killed on leaving `with`. A crash is an error."""
    with subprocess.Popen(command) as process:
        try:
            yield process
            if (status := process.poll()) is not None and status < 0:
                raise RuntimeError(f"{command[0]} died of {signal.Signals(-status).name}")
        finally:
            process.kill()
