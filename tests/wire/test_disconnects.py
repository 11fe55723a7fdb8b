"""What becomes of a client's requests when it stops sending or goes away."""

import socket

import pytest

from support.items import value_of
from support.waiting import comes_true

pytestmark = pytest.mark.sanitized


def test_complete_commands_are_answered_after_a_half_close(wire):
    wire.send(b"set k 0 0 2\r\nab\r\n" + b"get k\r\n" * 500 + b"get unfinished")
    wire.socket.shutdown(socket.SHUT_WR)
    assert wire.reader.read() == b"STORED\r\n" + b"VALUE k 0 2\r\nab\r\nEND\r\n" * 500


def test_replies_larger_than_the_socket_buffers_arrive_whole_before_quit_closes(wire):
    value = b"x" * 1_000_000
    assert wire.ask(b"ms k 1000000\r\n" + value + b"\r\n") == b"HD\r\n"
    wire.send(b"mg k v\r\n" * 20 + b"quit\r\n")
    replies = wire.reader.read()
    assert replies.count(b"VA 1000000\r\n" + value + b"\r\n") == 20


def test_a_disconnect_inside_a_data_block_leaves_the_old_value(server, wire):
    assert wire.ask(b"set k 0 0 3\r\nold\r\n") == b"STORED\r\n"
    with server.connect() as leaver:
        leaver.send(b"set k 0 0 3\r\nnew\r")
        leaver.socket.shutdown(socket.SHUT_WR)
        assert leaver.line() == b""
    assert value_of(wire, b"k") == b"old"


def test_a_client_that_leaves_with_replies_unread_does_not_disturb_others(server, wire):
    assert wire.ask(b"ms k 500000\r\n" + b"x" * 500_000 + b"\r\n") == b"HD\r\n"
    with server.connect() as leaver:
        assert leaver.ask(b"mg k v\r\n" * 50) == b"VA 500000\r\n"
    assert comes_true(lambda: wire.stats()["curr_connections"] == "1")
    assert wire.ask(b"mg k s\r\n") == b"HD s500000\r\n"
