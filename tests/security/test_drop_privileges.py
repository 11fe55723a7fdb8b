"""`-o drop_privileges`. system_call_filter_test.cpp shows what the filter refuses."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support.certificates import TlsWire
from support.flash import count_right, figure, keys_of, store_unhurried, wait_for_the_disk
from support.server import CUCKOOD, Server, Wire, free_port
from support.waiting import comes_true
from support.web import fetch

pytestmark = pytest.mark.sanitized


def added_filters(pid):
    """The number that each thread has, beyond those of a container that the tests may be in."""
    def count(status):
        return int(re.search(r"Seccomp_filters:\s*(\d+)", status.read_text())[1])

    threads = Path(f"/proc/{pid}/task").glob("*/status")
    return {count(thread) - count(Path("/proc/self/status")) for thread in threads}


@pytest.mark.parametrize("settings, shown, filters", [
    ("modern", "no", 0),
    ("drop_privileges", "yes", 1),
    ("drop_privileges,relaxed_privileges", "yes", 1),
    ("drop_privileges=no", "no", 0),
    ("drop_privileges,no_drop_privileges", "no", 0),
    ("no_drop_privileges,drop_privileges", "yes", 1),
])
def test_every_thread_is_filtered_if_that_is_asked_for(settings, shown, filters):
    with Server("-o", settings) as server:
        assert server.stats("settings")["drop_privileges"] == shown
        assert added_filters(server.process.pid) == {filters}


def test_every_feature_works_under_the_filter(tmp_path, authority, identity):
    metrics, keys = free_port(), keys_of(b"k", 3000)
    options = [*identity.server_options(), "-m", "32", "-t", "2", "--compress",
               "--eviction", "lru", "--metrics-port", str(metrics), "-e", tmp_path / "snapshot",
               "-o", f"drop_privileges,ext_path={tmp_path}/flash:128m"]
    with Server(*options) as server, TlsWire(server.port, authority.trusted_by()) as wire:
        store_unhurried(wire, keys, 1000)
        for number in range(400):
            wire.ask(b"set noise%d 0 0 100000\r\n%s\r\n" % (number, os.urandom(100_000)))
            wait_for_the_disk(wire)
        assert count_right(wire, keys, 1000) == len(keys)
        assert figure(wire, "get_extstore") > 0
        server.process.send_signal(signal.SIGHUP)
        assert comes_true(lambda: "reloaded the certificates" in server.log())
        assert "cuckood_" in fetch(metrics, "/metrics")[1]
        assert added_filters(server.process.pid) == {1}
    with Server(*options) as server, TlsWire(server.port, authority.trusted_by()) as wire:
        assert count_right(wire, keys, 1000) == len(keys)


def test_a_daemon_is_filtered_and_cleans_up(tmp_path):
    port, pid_file = free_port(), tmp_path / "pid"
    subprocess.run([CUCKOOD, "-d", "-p", str(port), "-P", pid_file, "-o", "drop_privileges"],
                   check=True, capture_output=True)
    assert comes_true(pid_file.read_text)
    pid = int(pid_file.read_text())
    try:
        with Wire(port) as wire:
            assert wire.ask(b"mn\r\n") == b"MN\r\n"
        assert added_filters(pid) == {1}
    finally:
        os.kill(pid, signal.SIGTERM)
    assert comes_true(lambda: not pid_file.exists())
