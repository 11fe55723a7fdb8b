"""Hosts whose limits, file systems and habits are unlike those of a developer's machine."""

import contextlib
import ctypes
import os
import re
import resource
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.bulk import count_stored, store_all
from support.programs import output_of
from support.server import BIN, CUCKOOD, Server, Wire, free_port
from support.waiting import comes_true
from support.web import fetch

ODD_SYSTEM = {"LD_PRELOAD": str(BIN / "libodd_system.so")}
FULL = b"ERROR Too many open connections\r\n"


def under(*limits):
    # Root could raise a hard limit again.
    unprivileged = ["setpriv", "--bounding-set=-sys_resource"] if os.geteuid() == 0 else []
    return ["prlimit", *limits, *unprivileged, CUCKOOD]


@pytest.mark.parametrize("megabytes, cap", [(64, 256), (256, 400), (64, 1024)])
def test_it_fills_its_memory_under_a_cap_on_address_space(megabytes, cap):
    with Server("-m", str(megabytes), "-t", "16", command=under(f"--as={cap << 20}")) as server:
        for worker in range(16):
            with server.connect() as wire:
                store_all(wire, b"%d:" % worker, range(megabytes), 100_000)
        assert int(server.stats()["bytes"]) > 0.9 * (megabytes << 20)


def test_past_the_limit_on_open_files_each_client_is_served_or_told():
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    with Server(command=under("--nofile=1024")) as server, contextlib.ExitStack() as stack:
        clients = [stack.enter_context(server.connect()) for _ in range(1100)]
        replies = [client.ask(b"mn\r\n") for client in clients]
        assert set(replies) == {b"MN\r\n", FULL}
        assert 900 < replies.count(b"MN\r\n") <= int(clients[0].stats()["max_connections"]) < 1024
        assert "Too many" in output_of(BIN / "cuckoo-cli", "-s", server.address, "ping", "--alive")


@contextlib.contextmanager
def daemon(tmp_path, *options, redirections="", **variables):
    """Yields its port, and then stops it."""
    port, pid_file = free_port(), tmp_path / "pid"
    command = [CUCKOOD, "-d", "-l", "127.0.0.1", "-p", str(port), "-P", pid_file, *options]
    subprocess.run(["sh", "-c", f'exec "$@" {redirections}', "sh", *command], check=True,
                   capture_output=True, env={**os.environ, **variables})
    assert comes_true(pid_file.read_text)
    try:
        yield port
    finally:
        os.kill(int(pid_file.read_text()), signal.SIGTERM)
    assert comes_true(lambda: not pid_file.exists())


@pytest.mark.parametrize("closed", ["<&-", "<&- >&- 2>&-"])
def test_a_daemon_serves_with_its_standard_streams_closed(tmp_path, closed):
    with daemon(tmp_path, redirections=closed) as port, Wire(port) as wire:
        assert wire.ask(b"mn\r\n") == b"MN\r\n"


@pytest.mark.parametrize("has_log_file", [False, True])
def test_a_daemon_logs_a_save_that_fails(tmp_path, has_log_file):
    (folder := tmp_path / "state").mkdir()
    (log := tmp_path / "log").touch()
    syslog = tmp_path / "unused" if has_log_file else log
    with daemon(tmp_path, "-e", folder / "cache", redirections=f"2>{log}" if has_log_file else "",
                SYSLOG_FILE=str(syslog), **ODD_SYSTEM):
        folder.rmdir()
    assert comes_true(lambda: "cannot save the snapshot" in log.read_text())


def test_a_file_system_that_cannot_sync_everything_keeps_the_snapshot(tmp_path):
    with Server("-e", tmp_path / "cache", environment=ODD_SYSTEM) as server:
        with server.connect() as wire:
            store_all(wire, b"k", range(20_000), 1000)
    with Server("-e", tmp_path / "cache", environment=ODD_SYSTEM) as server:
        assert server.stats()["curr_items"] == "20000"
        assert "MB of the file" in server.log()


def test_on_a_tmpfs_the_snapshot_is_given_back_as_it_is_loaded():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        file = Path(folder) / "cache"
        with Server("-e", file) as server, server.connect() as wire:
            store_all(wire, b"k", range(50_000), 1000)
            assert count_stored(wire, b"k", range(0, 50_000, 3), reads=True) == 16_667
        with file.open() as kept, Server("-e", file) as server, server.connect() as wire:
            assert count_stored(wire, b"k", range(50_000)) == 50_000
            assert os.fstat(kept.fileno()).st_blocks * 512 <= 8 << 20


@contextlib.contextmanager
def held_still(thread):
    """Stops one thread of a child, as a debugger does."""
    seize, interrupt, detach, any_kind_of_child = 0x4206, 0x4207, 17, 0x40000000
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(seize, thread, None, None) == 0 and ptrace(interrupt, thread, None, None) == 0
    os.waitpid(thread, any_kind_of_child)
    try:
        yield
    finally:
        ptrace(detach, thread, None, None)


def test_the_health_page_fails_while_one_worker_is_stuck():
    port = free_port()
    with Server("-t", "3", "--metrics-port", str(port)) as server:
        assert fetch(port, "/healthz")[0] == 200
        assert comes_true(lambda: server.thread_states("worker") == {"S"})
        names = Path(f"/proc/{server.process.pid}/task").glob("*/comm")
        with held_still(max(int(n.parent.name) for n in names if n.read_text() == "worker\n")):
            assert fetch(port, "/healthz") == (503, "a worker thread does not answer\n")
        assert fetch(port, "/healthz")[0] == 200


def test_no_thread_takes_a_signal_before_it_is_acted_on(tmp_path):
    """A signal that a thread could catch would kill the server, or be lost as its loop ends."""
    wanted = sum(1 << number - 1 for number in
                 (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1, signal.SIGHUP))
    options = "--compress", "--metrics-port", str(free_port()), "-o", f"ext_path={tmp_path}/f:8m"
    with Server(*options) as server:
        server.stats()
        masks = [re.search(r"SigBlk:\s*(\w+)", status.read_text())[1]
                 for status in Path(f"/proc/{server.process.pid}/task").glob("*/status")]
    assert len(masks) > 4 and all(int(mask, 16) & wanted == wanted for mask in masks)
