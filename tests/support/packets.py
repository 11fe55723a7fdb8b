"""Sends a request whole, or cut up so that the server sees it arrive bit by bit."""

import itertools
import socket
from collections.abc import Iterator

from support.server import Server, Wire
from support.sockets import unread_bytes
from support.waiting import comes_true

SINGLE_BYTES_AT_START = 300
SINGLE_BYTES_AT_END = 40
PAUSE_SECONDS = 0.00005


def pieces(data: bytes) -> Iterator[bytes]:
    """Single bytes, except that the middle of a long write goes in odd-sized pieces."""
    sizes = itertools.cycle((3, 61, 509, 4093, 32749))
    at = 0
    while at < len(data):
        middle = len(data) - at - SINGLE_BYTES_AT_END
        size = 1 if at < SINGLE_BYTES_AT_START else max(1, min(next(sizes), middle))
        yield data[at:at + size]
        at += size


def wait_until_read(client: socket.socket) -> None:
    if not comes_true(lambda: not unread_bytes(client), pause=PAUSE_SECONDS):
        raise TimeoutError("the server does not read, timed out")


def wait_until_handled(server: Server, client: socket.socket) -> None:
    """Until the server has done all that it will with what was sent, which may have no reply."""
    wait_until_read(client)
    if not comes_true(lambda: server.thread_states("worker") <= {"S"}, pause=PAUSE_SECONDS):
        raise TimeoutError("the server does not come to rest, timed out")


def send(wire: Wire, data: bytes, bytewise: bool) -> None:
    """The server gets each piece in a read of its own, apart from anything sent before."""
    try:
        for piece in pieces(data) if bytewise else [data]:
            wait_until_read(wire.socket)
            wire.send(piece)
    except ConnectionError:
        pass  # What the caller reads next decides whether hanging up was right.
