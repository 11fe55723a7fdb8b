"""-e: the cache outlives a stop, and nothing wrong outlives a crash or a bad file."""

import shutil
import signal
import struct
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from support.bulk import count_stored, set_request, store_all
from support.sanitizers import within_budget
from support.server import CUCKOOD, IS_SANITIZED, Server, free_port
from support.waiting import comes_true

pytestmark = pytest.mark.sanitized

VERSION_1 = Path(__file__).with_name("version-1.snapshot")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "cache"


def start(file, *options, **more):
    return Server("-e", str(file), *options, **more)


def save(file, count, size=100, *options):
    with start(file, *options) as server, server.connect() as wire:
        store_all(wire, b"k", range(count), size)


def names_beside(file):
    return sorted(path.name for path in file.parent.iterdir())


def refusal(file, *options):
    command = [CUCKOOD, "-e", file, "-p", str(free_port()), *options]
    run = subprocess.run(command, capture_output=True, text=True, timeout=20)
    assert run.returncode == 1
    assert run.stderr.count("error: ") == 1
    return run.stderr


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_items_outlive_a_stop_and_the_file_is_used_up(file, stop):
    with start(file, "--shards", "8") as server, server.connect() as wire:
        cas = wire.ask(b"ms key 5 F7 T100 c\r\nhello\r\n").split()[1]
        assert server.stop(stop) == 0
    assert names_beside(file) == ["cache"]
    assert file.stat().st_mode & 0o777 == 0o600

    with start(file, "-m", "16", "-t", "3", "--shards", "3") as server, server.connect() as wire:
        *head, ttl = wire.ask(b"mg key v f c t\r\n").split()
        assert (head, wire.line()) == ([b"VA", b"5", b"f7", cas], b"hello\r\n")
        assert 80 <= int(ttl[1:]) <= 101
        assert names_beside(file) == []
        assert "loaded 1 items" in server.log()


def test_the_file_of_version_1_loads_whole(file):
    shutil.copy(VERSION_1, file)
    with start(file) as server, server.connect() as wire:
        def read(key):
            head = wire.ask(b"mg %s v f c h\r\n" % key).split()
            return head[2:], wire.reader.read(int(head[1]) + 2)[:-2]

        assert read(b"plain") == ([b"f0", b"c11", b"h1"], b"hello")
        assert read(b"flagged") == ([b"f4294967295", b"c12", b"h0"], b"\0\r\n\xff")
        assert read(b"empty") == ([b"f0", b"c13", b"h0"], b"")
        assert read(b"large") == ([b"f1", b"c14", b"h0"], bytes(range(256)) * 130)
        assert read(b"stale") == ([b"f0", b"c15", b"h0", b"X", b"W"], b"old")
        seconds_left = int(wire.ask(b"mg until-2037 t\r\n").split()[1][1:])
        assert time.time() + seconds_left == pytest.approx(2_140_000_000, abs=20)
        assert comes_true(lambda: wire.ask(b"mg for-a-second\r\n") == b"EN\r\n")
        assert wire.stats()["curr_items"] == "6"


def test_a_lifetime_neither_grows_nor_shrinks_over_many_restarts(file):
    with start(file, "-m", "2") as server, server.connect() as wire:
        earliest = time.time() + 1000
        assert wire.ask(b"ms key 0 T1000\r\n\r\n") == b"HD\r\n"
        latest = time.time() + 1000
    for _ in range(24):
        start(file, "-m", "2").stop()
    # The file has the time that is left to the millisecond. See "Snapshot format" in the manual.
    saved = file.read_bytes()
    [saved_at_ms] = struct.unpack_from("<q", saved, 20)
    [left_ms] = struct.unpack_from("<q", saved, saved.index(b"key") - 8)
    assert earliest - 0.01 <= (saved_at_ms + left_ms) / 1000 <= latest + 0.26


def test_a_placeholder_does_not_become_an_empty_value(file):
    with start(file) as server, server.connect() as wire:
        assert wire.ask(b"mg page N300\r\n") == b"HD W\r\n"
    with start(file) as server, server.connect() as wire:
        assert wire.ask(b"mg page s N300\r\n") == b"HD s0 W\r\n"


def test_a_deleted_value_does_not_come_back_after_a_crash(file):
    save(file, 1)
    with start(file) as server, server.connect() as wire:
        assert wire.ask(b"delete k0\r\n") == b"DELETED\r\n"
        server.kill()
    with start(file) as server:
        assert server.stats()["curr_items"] == "0"


@pytest.mark.exhaustive
def test_a_kill_while_saving_leaves_a_cold_start(file):
    def is_killed_in_time():
        with start(file, "-m", "256") as server, server.connect() as wire:
            store_all(wire, b"k", range(2000), 100_000)
            server.tell_to_end()
            while not file.with_suffix(".saving").exists() and server.process.poll() is None:
                pass
            server.kill()
        return not file.exists()

    assert comes_true(is_killed_in_time)
    assert names_beside(file) == ["cache.saving"]
    with start(file) as server:
        assert server.stats()["curr_items"] == "0"
        assert names_beside(file) == []


@pytest.mark.exhaustive
def test_a_kill_while_loading_leaves_a_cold_start(file):
    def is_killed_in_time():
        save(file, 2000, 100_000, "-m", "256")
        with subprocess.Popen([CUCKOOD, "-e", file, "-p", str(free_port()), "-m", "256"]) as loader:
            while file.exists():
                assert loader.poll() is None
            loader.kill()
        return file.with_suffix(".loading").exists()

    assert comes_true(is_killed_in_time)
    with start(file) as server:
        assert server.stats()["curr_items"] == "0"
        assert "was being loaded when a server died" in server.log()
        assert names_beside(file) == ["cache.unusable"]


@pytest.mark.parametrize("spoil, words", [
    (lambda good: b"", "is empty"),
    (lambda good: good[:-300_000], "is cut short"),
    (lambda good: good[:400_000] + b"x" + good[400_001:], "is damaged"),
    (lambda good: good + b"\n", "goes on past its end"),
    (lambda good: good[:12] + b"\x63" + good[13:], "version 99, so it needs a newer cuckood"),
    (lambda good: bytes(1 << 20), "is not a snapshot"),
])
def test_a_bad_file_is_named_and_set_aside(file, spoil, words):
    save(file, 1000, 1000)
    bad = spoil(file.read_bytes())
    file.write_bytes(bad)
    file.with_suffix(".unusable").write_bytes(b"an earlier one")
    with start(file) as server, server.connect() as wire:
        for number in range(1000):
            if wire.ask(b"mg k%d v\r\n" % number) != b"EN\r\n":
                assert wire.line() == b"v" * 1000 + b"\r\n"
        assert words in server.log()
        assert not file.exists()
    assert file.with_suffix(".unusable-2").read_bytes() == bad
    assert file.with_suffix(".unusable").read_bytes() == b"an earlier one"


@pytest.mark.exhaustive
def test_saving_and_loading_a_full_cache_stay_within_the_limit(file):
    scale = 10 if IS_SANITIZED else 1  # ThreadSanitizer is too slow for so many items.
    count = 500_000 // scale
    save(file, count, 273 * scale, "-m", "128")
    with start(file, "-m", "32") as server, server.connect() as wire:
        assert count_stored(wire, b"k", range(count - count // 50, count)) == count // 50
        peak_mib = server.memory_mib()
        server.tell_to_end()
        while server.process.poll() is None:
            with suppress(IndexError):  # The figure goes with the process.
                peak_mib = server.memory_mib()
        assert peak_mib > 24 and within_budget(peak_mib, 32 + 16)


@pytest.mark.exhaustive
@pytest.mark.skipif(IS_SANITIZED, reason="it takes too long, and the figure would mean nothing")
def test_loading_with_several_threads_stays_within_the_limit(file):
    with start(file, "-m", "700") as server, server.connect() as wire:
        store_all(wire, b"tiny", range(200_000), 20)
        store_all(wire, b"k", range(18_000), 32_000)
    with start(file, "-m", "512", "-t", "16", "-M") as server:
        assert 500 < server.memory_mib() <= 512 + 16
        server.kill()  # Or it would save again.


def test_a_disk_that_fills_leaves_no_file_and_fails_the_stop(file):
    server = start(file, command=["prlimit", "--fsize=500000", CUCKOOD])
    with server.connect() as wire:
        assert wire.ask(set_request(b"key", bytes(900_000))) == b"STORED\r\n"
    assert server.stop() == 1
    assert "cannot save the snapshot" in server.log()
    assert names_beside(file) == []


def test_a_path_that_cannot_be_written_stops_the_start(file):
    assert "cannot be written: No such file" in refusal(file / "missing")
    assert "is not a plain file" in refusal(file.parent)
    assert "cannot be written" in refusal("/proc/cache")


def test_two_servers_may_share_a_folder_but_not_a_file(file):
    pid = file.with_name("pid")
    with start(file, "-P", str(pid)) as first, start(file.with_name("other")):
        assert "belongs to another cuckood" in refusal(file, "-P", pid)
        assert int(pid.read_text()) == first.process.pid


def test_a_start_waits_for_a_server_that_is_stopping(file):
    # A larger cache faults memory in at idle priority, which holds up its stop on a busy machine.
    with start(file, "-m", "2") as old, old.connect() as wire:
        store_all(wire, b"k", range(100), 10)
        with start(file, awaits_service=False) as new:
            assert comes_true(lambda: "waiting" in new.log())
            old.stop()
            assert new.stats()["curr_items"] == "100"


def test_a_start_that_fails_leaves_the_file(file):
    save(file, 1)
    with Server() as other:
        refusal(file, "-p", str(other.port))
    assert names_beside(file) == ["cache"]


def test_a_link_is_followed(file):
    link = file.with_name("link")
    link.symlink_to("cache")
    save(link, 3)
    with start(link) as server:
        assert server.stats()["curr_items"] == "3"
    assert link.is_symlink() and file.is_file()
