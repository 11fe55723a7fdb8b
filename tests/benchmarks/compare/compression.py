"""The workloads that measure what --compress gives, and what it costs."""

import shlex
import time
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from benchmarks.compare import memory
from benchmarks.compare.rig import MEMCACHED, PLAIN, Rig, Setup
from benchmarks.compare.speed import FILL, p99, speed
from benchmarks.compare.workload import DENSITY, MISSES, P99, SPEED, Sample, Workload
from support.records import debian_packages
from support.server import Server

ON = ("--compress",)
PEERS = (MEMCACHED, PLAIN)
ROOMY = Setup(256, features=ON)
FILLED = replace(ROOMY, tuned=False)
BYTES_PER_SECOND = 50_000_000
# Enough to fill a server that holds values at this ratio.
CACHES_WRITTEN = 8
NOISE = "--value-size 829"


@dataclass(frozen=True)
class Values:
    """A file or folder for cuckoo-bench's --values."""

    path: Path
    # Then the file is made when it is first needed, and the targets apply.
    is_default: bool

    @cached_property
    def option(self) -> str:
        if self.is_default:
            self.path.write_bytes(b"\n".join(debian_packages()))
        return f"--values {shlex.quote(str(self.path))}"

    @cached_property
    def mean_bytes(self) -> float:
        assert self.option
        if self.path.is_dir():
            sizes = [file.stat().st_size for file in self.path.rglob("*") if file.is_file()]
        else:
            sizes = [len(line) for line in self.path.read_bytes().split(b"\n") if line.strip()]
        if not sum(sizes):
            raise RuntimeError(f"{self.path} has no values")
        return sum(sizes) / len(sizes)


def workloads(values: Values) -> list[Workload]:
    def density(rig: Rig, server: Server) -> Sample:
        item_bytes = memory.KEY_BYTES + values.mean_bytes
        keys = CACHES_WRITTEN * FILLED.memory_mib * 2**20 / (item_bytes + 200)
        pace = (f"--rate {round(BYTES_PER_SECOND / item_bytes)} --burst 16 --connections 4 "
                "--distribution sequential --writes 100%")
        full = memory.write_and_read_back(rig, server, keys, values.option, pace)
        return Sample(full.items_per_mib, peak_mib=full.peak_mib, failures=full.failures)

    def noise_density(rig: Rig, server: Server) -> Sample:
        full = memory.overfill(rig, server, FILLED, 829)
        return Sample(full.items_per_mib, peak_mib=full.peak_mib, failures=full.failures)

    def fitting_keys() -> int:
        """So few that every read hits in every server."""
        return round(0.6 * ROOMY.memory_mib * 2**20 / (values.mean_bytes + 100))

    def cost(name: str, title: str, options: str, peer: str, target: float) -> Workload:
        def measure(rig: Rig, server: Server) -> Sample:
            keys = fitting_keys()
            items = f"--keys {keys} {NOISE if peer == PLAIN else values.option}"
            rig.load(server, f"{FILL} {items} --requests {keys}")
            wait_until_idle(server)
            return speed(f"{items} {options}")(rig, server)

        return Workload(name, title, SPEED, measure, ROOMY, {peer: target}, PEERS,
                        needs_fresh_server=True)

    def tail(rig: Rig, server: Server) -> Sample:
        options = f"--rate 100k --burst 16 --warmup 0 --duration 5s --keys {fitting_keys()}"
        return p99(f"{options} --look-aside --writes 10% {values.option}")(rig, server)

    def misses(rig: Rig, server: Server) -> Sample:
        options = "--look-aside --verify --rate 200k --burst 16 --connections 2 --zipf 1 --keys 2M"
        options += f" {values.option} {memory.second_half(4_000_000)}"
        return memory.misses(options)(rig, server)

    counted = Workload("", "", DENSITY, density, FILLED, peers=PEERS, needs_fresh_server=True,
                       timed=False)
    all_of_them = [
        replace(counted, name="compress-density", title="items per resident MiB",
                targets={MEMCACHED: 2.4}),
        replace(counted, name="compress-misses", title="miss ratio: Zipf 1, 2 million keys, -m 64",
                metric=MISSES, measure=misses, setup=replace(FILLED, memory_mib=64)),
        cost("compress-single", "one request at a time", "", MEMCACHED, 1),
        cost("compress-pipelined", "pipelined, 32 deep", "--pipeline 32", MEMCACHED, 0.75),
        Workload("compress-p99", "p99 at 100,000 a second, from empty", P99, tail, ROOMY,
                 {PLAIN: 2}, PEERS, needs_fresh_server=True),
        replace(counted, name="compress-noise-density", title="random values: items per MiB",
                measure=noise_density, targets={PLAIN: 0.95}),
        cost("compress-noise-speed", "random values: pipelined", "--pipeline 32", PLAIN, 0.95),
    ]
    return [each if values.is_default else replace(each, targets={}) for each in all_of_them]


def wait_until_idle(server: Server) -> None:
    """Or a server that is still compressing would seem quick, since it has less to expand."""
    before = None
    while (now := server.stats().get("compress_items")) != before:
        before = now
        time.sleep(0.5)
