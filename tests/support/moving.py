"""A memcached, and a cuckood that moves in from it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from support.server import CUCKOOD, Server, Wire, memcached
from support.waiting import comes_true

MEMCACHED = os.environ.get("CUCKOOD_TEST_MEMCACHED", "memcached")


def follower(old: Server, *options: str, through: str = "", port: int | None = None,
             command: Sequence[str | Path] = (CUCKOOD,)) -> Server:
    """`through` is another address for memcached."""
    return Server(*options, "--move-from", through or old.address, port=port, command=command)


@contextmanager
def following(*options: str, its_options: Sequence[str] = ()) -> Iterator[tuple[Server, Server]]:
    with memcached(*its_options, program=MEMCACHED) as old, follower(old, *options) as new:
        yield old, new


def order(wire: Wire, words: str) -> None:
    if (reply := wire.ask(f"move {words}\r\n".encode())) != b"OK\r\n":
        raise RuntimeError(f"move {words}: {reply!r}")


def await_fill(wire: Wire, seconds: float = 90) -> None:
    if not comes_true(lambda: wire.stats("move")["move_filled"] == "1", seconds, 0.005):
        raise TimeoutError(f"the fill does not end: {wire.stats('move')}")


def move_all(wire: Wire) -> None:
    order(wire, "cut_over force")
    await_fill(wire)
    order(wire, "finish")
