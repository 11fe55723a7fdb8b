"""Clients that never log in, or guess passwords, do not keep the others out."""

import contextlib
import time

import pytest

from support.logins import admits, log_in, text_login
from support.server import Server
from support.waiting import comes_true

pytestmark = pytest.mark.sanitized


def test_there_is_a_deadline_for_logging_in_however_busy_the_stranger_is(users):
    with Server("-Y", users, "-o", "login_timeout=2") as server, server.connect() as member:
        log_in(member)
        with server.connect() as silent, server.connect() as chatty:
            with contextlib.suppress(ConnectionError):
                assert comes_true(lambda: chatty.ask(b"get k\r\n") == b"")
            assert silent.line() == b""
        assert member.stats()["login_kicks"] == "2"


def test_at_the_connection_limit_a_stranger_makes_room_and_a_member_never_does(users):
    with Server("-Y", users, "-c", "5", "-o", "login_timeout=0") as server:
        member = log_in(server.connect())
        assert comes_true(lambda: member.stats()["curr_connections"] == "1")
        strangers = [server.connect() for _ in range(4)]
        newcomers = []

        def gets_in():
            with contextlib.suppress(OSError):
                newcomers.append(log_in(server.connect()))
            return len(newcomers) == 4

        assert comes_true(gets_in)
        assert [stranger.line() for stranger in strangers] == [b""] * 4
        assert comes_true(lambda: member.stats()["curr_connections"] == "5")
        with server.connect() as surplus:
            assert surplus.line() == b"ERROR Too many open connections\r\n"


def test_each_wrong_guess_costs_a_quarter_second_and_holds_up_nobody_else(guarded):
    with guarded.connect() as guesser:
        started = time.monotonic()
        guesser.send(text_login(b"alice guess") * 8)
        assert admits(guarded, b"alice opensesame")
        assert [guesser.line() for _ in range(8)] == [
            b"CLIENT_ERROR authentication failure\r\n"] * 8
        assert time.monotonic() - started >= 8 / 4
