"""Every other test relies on these helpers, above all to notice a server that has died."""

import signal
import socket

import pytest

from support.programs import running
from support.server import CUCKOOD, Server, ServerFailed, free_port
from support.sockets import unread_bytes
from support.waiting import comes_true

NO_CORE_FILE = ["prlimit", "--core=0"]


@pytest.mark.parametrize("crash", [signal.SIGSEGV, signal.SIGABRT, signal.SIGKILL])
def test_a_crash_fails_the_test(crash):
    with pytest.raises(ServerFailed, match=f"died of {crash.name}"):
        with Server(command=[*NO_CORE_FILE, CUCKOOD]) as server:
            server.process.send_signal(crash)
            server.process.wait()


def test_a_crash_while_stopping_fails_the_test():
    with pytest.raises(ServerFailed, match="died of SIGKILL"):
        with Server() as server:
            server.freeze()
            server.tell_to_end()
            server.process.kill()


def test_a_clean_exit_that_the_test_did_not_expect_fails_it():
    with pytest.raises(ServerFailed, match="exited with 0"):
        with Server("-A") as server, server.connect() as wire:
            wire.ask(b"shutdown\r\n")
            assert comes_true(lambda: server.process.poll() is not None)


def test_a_kill_that_the_test_asked_for_does_not():
    with Server() as server:
        server.kill()
    assert server.process.returncode == -signal.SIGKILL


def test_a_crash_of_another_program_fails_the_test():
    with pytest.raises(RuntimeError, match="died of SIGABRT"):
        with running(*NO_CORE_FILE, "sh", "-c", "kill -ABRT $$") as program:
            program.wait()


def test_a_free_port_stays_reserved_and_refuses_connections():
    address = "127.0.0.1", free_port()
    with socket.socket() as other:
        with pytest.raises(OSError, match="Address already in use"):
            other.bind(address)
        with pytest.raises(ConnectionRefusedError):
            other.connect(address)


def test_bytes_count_as_unread_until_the_server_reads_them(server, wire):
    server.freeze()
    try:
        assert server.thread_states("worker") == {"T"}
        wire.send(b"get k")
        assert comes_true(lambda: unread_bytes(wire.socket) == 5)
    finally:
        server.thaw()
    assert comes_true(lambda: unread_bytes(wire.socket) == 0)
    wire.send(b"\r\nquit\r\n")
    assert comes_true(lambda: unread_bytes(wire.socket) is None)
