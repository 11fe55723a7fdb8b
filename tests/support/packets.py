"""Sends a request whole, or cut up so that the server sees it arrive bit by bit."""

import itertools
import time
from collections.abc import Iterator

from support.server import Wire

SINGLE_BYTES_AT_START = 300
SINGLE_BYTES_AT_END = 40


def pieces(data: bytes) -> Iterator[bytes]:
    """Single bytes, except that the middle of a long write goes in odd-sized pieces."""
    sizes = itertools.cycle((3, 61, 509, 4093, 32749))
    at = 0
    while at < len(data):
        middle = len(data) - at - SINGLE_BYTES_AT_END
        size = 1 if at < SINGLE_BYTES_AT_START else max(1, min(next(sizes), middle))
        yield data[at:at + size]
        at += size


def send(wire: Wire, data: bytes, bytewise: bool) -> None:
    try:
        for piece in pieces(data) if bytewise else [data]:
            wire.send(piece)
            time.sleep(0.00005)  # Lets the server read this piece by itself.
    except ConnectionError:
        pass  # What the caller reads next decides whether hanging up was right.
