"""A client with Nagle's algorithm never waits for a delayed ACK, with or without TLS.

That wait is a timer of 40 ms or more, so the quicker tries tell even on a busy machine.
"""

import socket
import time

import pytest

from support.binary import Op, Request
from support.certificates import TlsWire

DELAYED_ACK_SECONDS = 0.04
EXCHANGES = {
    "noreply": ([b"set k 0 0 1 noreply\r\nv\r\n", b"mn\r\n"], 4),
    "quiet-miss": ([bytes(Request(Op.GETKQ, b"absent")), bytes(Request(Op.NOOP))], 24),
    "split-value": ([b"set k 0 0 1\r\n", b"v", b"\r\n"], 8),
}


def seconds_for(wire, writes, reply_bytes):
    wire.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 0)
    started = time.monotonic()
    for each in writes:
        wire.send(each)
    assert len(wire.reader.read(reply_bytes)) == reply_bytes
    return time.monotonic() - started


@pytest.mark.parametrize("exchange", EXCHANGES)
@pytest.mark.parametrize("has_tls", [False, True])
def test_after_input_that_has_no_reply(request, authority, exchange, has_tls):
    server = request.getfixturevalue("encrypted" if has_tls else "server")
    with TlsWire(server.port, authority.trusted_by()) if has_tls else server.connect() as wire:
        times = [seconds_for(wire, *EXCHANGES[exchange]) for _ in range(50)]
    # A new connection acknowledges its first packets at once anyway.
    assert sorted(times[20:])[10] < DELAYED_ACK_SECONDS / 2


def test_after_a_handshake(authority, encrypted):
    def first_request():
        with TlsWire(encrypted.port, authority.trusted_by()) as wire:
            assert wire.socket.version() == "TLSv1.3"
            return seconds_for(wire, [b"mn\r\n"], 4)

    assert min(first_request() for _ in range(10)) < DELAYED_ACK_SECONDS / 2
