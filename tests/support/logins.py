"""The requests that log in, in both dialects."""

from support.binary import Op, Request
from support.server import Server, Wire

ALICE = b"alice opensesame"


def text_login(token: bytes = ALICE) -> bytes:
    return b"set login 0 0 %d\r\n%s\r\n" % (len(token), token)


def sasl_login(token: bytes = b"\0alice\0opensesame") -> Request:
    return Request(Op.SASL_AUTH, b"PLAIN", token)


def admits(server: Server, token: bytes) -> bool:
    with server.connect() as wire:
        return wire.ask(text_login(token)) == b"STORED\r\n"


def log_in(wire: Wire) -> Wire:
    if (reply := wire.ask(text_login())) != b"STORED\r\n":
        raise PermissionError(reply)
    return wire
