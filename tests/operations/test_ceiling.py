"""In a real cgroup, the server holds what fits, and the kernel never kills it.

Leaving a Server's `with` fails the test if it was killed. CUCKOOD_TEST_FULL_SIZE runs every limit
with every -m and every set of features.
"""

import itertools
import os
import re
import resource
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from support.bulk import set_request, store_all
from support.certificates import Authority, TlsWire
from support.cgroups import CAN_MAKE_CGROUPS, IS_VERSION_1, MIB, Cgroup
from support.programs import output_of
from support.records import record
from support.server import BIN, Server, free_port
from support.waiting import comes_true
from support.web import fetch

pytestmark = pytest.mark.skipif(not CAN_MAKE_CGROUPS, reason="making a cgroup needs root")

FEATURES = ("", "tls", "compress", "flash", "tls compress flash")
EVERY_CASE = list(itertools.product((64, 256, 1024), (0.5, 1, 4), FEATURES))
SOME_CASES = [(64, 1, FEATURES[0]), (64, 4, FEATURES[-1]), (256, 1, FEATURES[0])]
CONNECTIONS = 3000


def limit_mib(server):
    return int(server.stats()["limit_maxbytes"]) / MIB


def flood(server, megabytes, *options, size=1000):
    """Of new keys. A container that is short of memory may drop a client, so errors are let be."""
    subprocess.run([BIN / "cuckoo-bench", "-s", server.address, "--closed-loop", "-c", "16",
                    "--pipeline", str(1 + 30_000 // size), "--distribution", "new", "-w", "100%",
                    "--value-size", str(size), "-n", str(megabytes * MIB // size),
                    "--key-prefix", os.urandom(3).hex(), "--timeout", "30s", *options],
                   capture_output=True, timeout=300)


def lower_by_steps(cgroup, goal_mib):
    """Below what is in use, version 1 refuses a limit, and version 2 kills at once."""
    def is_reached():
        if not IS_VERSION_1:
            # This makes the kernel give up its caches. Far above it, a process hardly runs.
            high_mib = max(goal_mib, cgroup.used_mib()) - 1
            (cgroup.path / "memory.high").write_text(str(int(high_mib * MIB)))
        step_mib = max(goal_mib, cgroup.used_mib() + 1)
        with suppress(OSError):
            cgroup.set_limit(min(step_mib, int(cgroup.limit_file.read_text()) / MIB))
            return step_mib == goal_mib

    assert comes_true(is_reached, seconds=60), f"it holds on to {cgroup.used_mib()} MiB"
    if not IS_VERSION_1:
        (cgroup.path / "memory.high").write_text("max")


@pytest.mark.parametrize(("ceiling", "share", "features"),
                         EVERY_CASE if os.environ.get("CUCKOOD_TEST_FULL_SIZE") else SOME_CASES)
def test_it_lives_through_floods_slow_readers_crowds_and_a_halved_limit(
    ceiling, share, features, tmp_path
):
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, most_files))
    authority = Authority(tmp_path / "certificates")
    (tmp_path / "values").write_bytes(b"\n".join(record(0, number) for number in range(3000)))
    options = ["-m", str(int(ceiling * share)), "-c", "16384", "-t", "4"]
    options += authority.issue("server").server_options() if "tls" in features else []
    options += ["--compress"] if "compress" in features else []
    options += ["-o", f"ext_path={tmp_path / 'flash'}:{ceiling}m"] if "flash" in features else []
    client = ["--tls-ca", authority.certificate] if "tls" in features else []
    context = authority.trusted_by()

    with Cgroup(ceiling) as cgroup, cgroup.server(*options) as server:
        if "tls" in features:
            server.connect = lambda: TlsWire(server.port, context)

        def crowd(stack, count, request):
            for _ in range(count):
                with suppress(OSError):  # It may have no room for another.
                    wire = stack.enter_context(server.connect())
                    wire.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
                    wire.send(request)

        def abuse():
            flood(server, ceiling * 3 // 2, *client, "--values", tmp_path / "values")
            with ExitStack() as stack, server.connect() as wire:
                assert wire.ask(set_request(b"large", os.urandom(900_000))) == b"STORED\r\n"
                assert wire.ask(set_request(b"medium", os.urandom(30_000))) == b"STORED\r\n"
                crowd(stack, 64, b"get large\r\n" * 8)
                crowd(stack, 300, b"get medium medium medium\r\n")
                crowd(stack, 300, set_request(b"half", bytes(900_000))[:60_000])
                crowd(stack, CONNECTIONS - 664, set_request(b"part", bytes(5000))[:-9])
                flood(server, ceiling // 2, *client, size=100_000)
                assert wire.ask(b"mn\r\n") == b"MN\r\n"
            assert comes_true(lambda: serves(server))

        abuse()
        assert comes_true(lambda: limit_mib(server) >= min(ceiling * share, ceiling * 0.9 - 24))
        lower_by_steps(cgroup, ceiling / 2)
        abuse()
        assert limit_mib(server) < ceiling / 2


def serves(server):
    with suppress(OSError), server.connect() as wire:
        return wire.ask(b"mn\r\n") == b"MN\r\n" and wire.stats()["curr_connections"] == "1"


@pytest.mark.parametrize("megabytes", ["256", "1024"])
def test_it_holds_what_fits_and_says_so(megabytes):
    port = free_port()
    options = "-m", megabytes, "--metrics-port", str(port)
    with Cgroup(256) as cgroup, cgroup.server(*options) as server:
        flood(server, 400)
        stats = server.stats()
        assert int(stats["curr_items"]) > 200_000
        assert stats["memory_ceiling_binds"] == "1"
        assert stats["memory_ceiling_bytes"] == str(256 * MIB)
        assert server.stats("settings")["maxbytes"] == str(int(megabytes) * MIB)
        assert "\ncuckood_memory_ceiling_binds 1\n" in fetch(port, "/metrics")[1]
        assert "the container's limit of 256 MB has room for" in server.log()


@pytest.mark.parametrize("megabytes", [64, 256])
def test_a_charts_limit_has_room_for_all_of_its_cache(megabytes):
    options = f"-m {megabytes}", "-I 5m", "-c 16384", "-t 2"
    with Cgroup(1.2 * megabytes) as cgroup, cgroup.server(*options) as server:
        flood(server, 2 * megabytes, "-c", "100")
        assert limit_mib(server) == megabytes
        assert server.stats()["memory_ceiling_binds"] == "0"
        # Version 2 charges for the 3 MB that these clients have on the way.
        least = megabytes if IS_VERSION_1 else megabytes - 3
        assert all(int(room) >= least for room in re.findall(r"room for (\d+) MB", server.log()))


def test_cache_memlimit_goes_no_higher_than_fits():
    with Cgroup(128) as cgroup, cgroup.server("-m", "32") as server, server.connect() as wire:
        assert wire.ask(b"cache_memlimit 1024\r\n") == b"OK\r\n"
        flood(server, 200)
        assert 100 < limit_mib(server) < 128


def test_auto_follows_the_cgroups_own_limit_both_ways_whatever_the_connection_limit():
    with Cgroup(1024) as cgroup, cgroup.server("-m", "auto", "-c", "16384") as server:
        assert limit_mib(server) == 944
        cgroup.set_limit(128)
        flood(server, 200)
        assert limit_mib(server) == 104
        cgroup.set_limit(256)
        assert comes_true(lambda: limit_mib(server) == 224)
        cgroup.set_limit(1 << 30)
        assert comes_true(lambda: server.stats()["memory_ceiling_bytes"] != str(256 * MIB))
        assert limit_mib(server) == 224


def test_what_the_kernel_caches_takes_nothing_from_items(tmp_path):
    look_up = f"import os\nfor n in range(200_000): os.path.exists(f'{tmp_path}/{{n}}')"
    with Cgroup(128) as cgroup, cgroup.server("-m", "auto") as server:
        output_of(*cgroup.command(sys.executable, "-c", look_up))
        output_of(*cgroup.command("dd", "if=/dev/zero", f"of={tmp_path}/file", "bs=1M", "count=60",
                                  "conv=fsync"))
        flood(server, 200)
        assert limit_mib(server) == 104


def test_an_inherited_limit_is_a_ceiling_and_never_a_size():
    with Cgroup(512) as node, Cgroup(None, node) as pod:
        with pod.server("-m", "auto") as server:
            assert limit_mib(server) == 64
        with pod.server("-m", "1024") as server:
            assert 450 < limit_mib(server) < 512


def test_a_value_that_the_container_has_no_room_for_is_refused():
    with Cgroup(64) as cgroup, cgroup.server("-m", "1024", "-I", "128m") as server:
        with server.connect() as wire:
            assert b"out of memory" in wire.ask(set_request(b"key", bytes(100 * MIB)))
            assert wire.ask(set_request(b"key", bytes(20 * MIB))) == b"STORED\r\n"
            append = b"append key 0 0 %d\r\n%s\r\n" % (9 * MIB, bytes(9 * MIB))
            assert b"out of memory" in wire.ask(append)


def test_a_cache_that_may_not_evict_keeps_room_for_its_connections():
    with Cgroup(64) as cgroup, cgroup.server("-m", "64", "-M") as server, ExitStack() as stack:
        flood(server, 100)
        items = server.stats()["curr_items"]
        for _ in range(900):
            assert stack.enter_context(server.connect()).ask(b"mn\r\n") == b"MN\r\n"
        assert server.stats()["curr_items"] == items and int(items) > 25_000


def test_a_socket_holds_little_for_a_client_that_does_not_read():
    with Server() as server, server.connect() as wire, server.connect() as slow:
        assert wire.ask(set_request(b"large", bytes(1_000_000))) == b"STORED\r\n"
        slow.send(b"get large\r\n" * 20)
        assert comes_true(lambda: "conn_mwrite" in wire.stats("conns").values())
        own_end = f"0100007F:{server.port:04X} 0100007F:{slow.socket.getsockname()[1]:04X} "
        queues = Path("/proc/net/tcp").read_text().split(own_end)[1].split()[1]
        assert 0 < int(queues.split(":")[0], 16) < 400_000


class TestFilesInMemory:
    @pytest.fixture
    def tmpfs(self):
        with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
            yield Path(folder)

    @pytest.mark.parametrize(("size", "words"), [("32m", "takes 32 MB"), ("1g", "is all that")])
    def test_a_flash_file_is_counted(self, tmpfs, size, words):
        with Cgroup(128) as cgroup:
            with cgroup.server("-m", "128", "-o", f"ext_path={tmpfs / 'flash'}:{size}") as server:
                flood(server, 300)
                assert words in server.log()
                assert 16 < limit_mib(server) < 128 - (tmpfs / "flash").stat().st_size / MIB

    def test_those_of_another_process_take_room_from_items_until_they_go(self, tmpfs):
        with Cgroup(128) as cgroup, cgroup.server("-m", "128") as server:
            flood(server, 200)
            before = limit_mib(server)
            for number in range(20):
                output_of(*cgroup.command("fallocate", "-l", "3M", tmpfs / str(number)))
                # The figure below may predate this file, so it cannot keep the growth within the
                # 200 MB a second that the server can follow.
                time.sleep(0.05)
                assert comes_true(
                    lambda: int(server.stats()["memory_ceiling_free_bytes"]) > 5 * MIB)
            assert comes_true(lambda: limit_mib(server) < before - 55)
            for file in tmpfs.iterdir():
                file.unlink()
            assert comes_true(lambda: limit_mib(server) >= before - 3)

    def test_a_snapshot_makes_room_as_it_is_loaded(self, tmpfs):
        options = "-m", "128", "-e", str(tmpfs / "snapshot")
        with Cgroup(128) as cgroup:
            with cgroup.server(*options) as server, server.connect() as wire:
                store_all(wire, b"k", range(150_000), 1000)
                items = int(wire.stats()["curr_items"])
            with cgroup.server(*options) as server:
                assert int(server.stats()["curr_items"]) > 0.97 * items > 90_000
