"""The workloads that measure the flash tier beside memcached's extstore."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from benchmarks.compare.rig import MEMCACHED, Rig, Setup
from benchmarks.compare.workload import BASELINE, P99, Metric, Sample, Workload
from support.server import Server

ITEMS = Metric("items kept", True, lambda v: f"{v:,.0f}")
SHARE = Metric("share of the file", True, lambda v: f"{v:.1%}")
RATE = Metric("reads a second", True, lambda v: f"{v:,.0f} a second")
FACTOR = Metric("ratio", False, lambda v: f"{v:.3f}")

KEY_BYTES = 21
BYTES_PER_SECOND = 40_000_000
# The workloads start servers of their own, since each needs a file.
IDLE = Setup(64, tuned=False)
COLD_KEYS = 100_000
CAP_MIB = 128


@contextmanager
def serving(rig: Rig, file_gib: int) -> Iterator[Server]:
    # Not /tmp, which may be in memory.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        setup = Setup(64, tuned=False, more=("-o", f"ext_path={folder}/flash:{file_gib}g"))
        with rig.serve(setup) as server:
            yield server


def items_of(keys: int, size: int) -> str:
    return f"--keys {keys} --key-size {KEY_BYTES} --value-size {size}"


def write(rig: Rig, server: Server, keys: int, size: int) -> int:
    """Returns how many requests failed."""
    pace = f"--rate {BYTES_PER_SECOND // size} --arrivals even --connections 1"
    return rig.load(server, f"{items_of(keys, size)} {pace} --distribution sequential -w 100% "
                            f"--requests {keys}").failures


def kept(keys: int, size: int, file_gib: int, unit: float) -> Callable[[Rig, Server], Sample]:
    """Estimated from uniform reads of a twentieth of the keys, which hardly disturb the rest."""

    def measure(rig: Rig, _: Server) -> Sample:
        with serving(rig, file_gib) as server:
            failures = write(rig, server, keys, size)
            load = rig.load(server, f"{items_of(keys, size)} --closed-loop --connections 8 -w 0 "
                                    f"--verify --requests {max(keys // 20, 3000)}")
            return Sample((1 - load.miss_ratio) * keys / unit, peak_mib=server.memory_mib(),
                          failures=failures + load.failures)

    return measure


@contextmanager
def capped(server: Server) -> Iterator[None]:
    """Limits what the server takes from now on, page cache included, which extstore reads through.

    It needs root.
    """
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
    if "memory" in groups:
        parent, limit = Path("/sys/fs/cgroup/memory" + groups["memory"]), "memory.limit_in_bytes"
    else:
        parent, limit = Path("/sys/fs/cgroup"), "memory.max"
    group = parent / f"cuckood-bench-{server.process.pid}"
    group.mkdir()
    try:
        (group / limit).write_text(str(CAP_MIB << 20))
        (group / "cgroup.procs").write_text(str(server.process.pid))
        yield
    finally:
        server.stop()
        group.rmdir()


def disk_reads(rig: Rig, _: Server) -> Sample:
    with serving(rig, 1) as server, capped(server):
        failures = write(rig, server, COLD_KEYS, 4000)
        os.sync()
        before, start = int(server.stats()["get_extstore"]), time.monotonic()
        load = rig.load(server, f"{items_of(COLD_KEYS, 4000)} --closed-loop -w 0 --verify "
                                "--warmup 0 --duration 3s")
        rate = (int(server.stats()["get_extstore"]) - before) / (time.monotonic() - start)
        return Sample(rate, peak_mib=server.memory_mib(), failures=failures + load.failures)


def hits_in_ram(rig: Rig, _: Server) -> Sample:
    # The two loads share a core. The timed one leaves most of it idle, and the other has only that.
    hot = "--key-prefix hot: --keys 100 -w 0 --look-aside --rate 1k --warmup 500ms --duration 4s"
    cold = f"{items_of(COLD_KEYS, 4000)} -w 0 --rate 4k --connections 8 --warmup 0 --duration 4.6s"
    with serving(rig, 1) as server, capped(server), ThreadPoolExecutor(1) as background:
        failures = write(rig, server, COLD_KEYS, 4000)
        os.sync()
        alone = rig.load(server, hot)
        reading = background.submit(rig.load, server, cold, idle_priority=True)
        beside = rig.load(server, hot)
        failures += alone.failures + beside.failures + reading.result().failures
    return Sample(beside.p99_us, alone.p99_us, failures=failures)


def reads_per_miss(rig: Rig, _: Server) -> Sample:
    with serving(rig, 1) as server:
        failures = write(rig, server, 400_000, 1000)
        rig.load(server, "--key-prefix absent: --keys 100M --closed-loop --pipeline 32 -w 0 -n 1M")
        return Sample(int(server.stats()["get_extstore"]) / 1e6, failures=failures)


def bytes_per_byte(rig: Rig, _: Server) -> Sample:
    with serving(rig, 1) as server:
        failures = write(rig, server, 500_000, 300)
        stats = server.stats()
        left_ram = int(stats["extstore_objects_written"]) * (KEY_BYTES + 300)
        return Sample(int(stats["extstore_bytes_written"]) / max(left_ram, 1), failures=failures)


def beside_rewrites(rig: Rig, _: Server) -> Sample:
    cold = f"--key-prefix cold: {items_of(10_000, 16_000)} --distribution sequential"
    pace = "--rate 2500 --arrivals even --connections 1 -w 100%"
    with serving(rig, 1) as server:
        rig.load(server, f"{cold} {pace} --requests 10k")
        rig.load(server, f"{items_of(10_000, 16_000)} --distribution sequential {pace} -n 90k")
        load = rig.load(server, f"{cold} --closed-loop -w 0 --verify --requests 10k")
        return Sample(load.hits, failures=load.failures)


def wrapped(name: str, size: int) -> Workload:
    measure = kept(round(1.4 * 2**30 / size), size, 1, unit=2**30 / size)
    title = f"values of {size:,} bytes kept, once a file of 1 GiB has wrapped"
    return Workload(f"flash-{name}", title, SHARE, measure, IDLE, timed=False, least=0.85)


WORKLOADS = [
    Workload("flash-items", "values of 1,000 bytes kept, with a file of 4 GiB", ITEMS,
             kept(4_200_000, 1000, 4, unit=1), IDLE, {MEMCACHED: 4}, timed=False, least=2_700_000),
    wrapped("4kb", 4000),
    wrapped("100kb", 100_000),
    Workload("flash-rewrites", "of 10,000 idle items, those kept while others are rewritten", ITEMS,
             beside_rewrites, IDLE, {MEMCACHED: 0.99}, timed=False),
    Workload("flash-reads", "reads from disk, 4 kB", RATE, disk_reads, IDLE, {MEMCACHED: 1}),
    Workload("flash-p99", "p99 of hits in RAM, beside 4,000 reads a second from disk", P99,
             hits_in_ram, IDLE, {BASELINE: 1.5}, baseline_title="that with no such reads"),
    Workload("flash-misses", "disk reads for a miss", FACTOR, reads_per_miss, IDLE, peers=(),
             timed=False, most=0.01),
    Workload("flash-wear", "bytes written for each byte of key and value, at 300 bytes", FACTOR,
             bytes_per_byte, IDLE, peers=(), timed=False, most=1.2),
]
