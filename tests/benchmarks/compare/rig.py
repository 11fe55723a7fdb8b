"""Servers pinned to one core, and cuckoo-bench pinned to another."""

import json
import os
import shlex
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from support.server import Server

CUCKOOD = "cuckood"
MEMCACHED = "memcached"
POGOCACHE = "Pogocache"
# The same program as CUCKOOD, started without the setup's `features`.
PLAIN = "plain cuckood"
# An earlier release, which is a peer wherever it has the feature.
RELEASED = "released cuckood"
MAX_CONNECTIONS = 12_000
LOAD_TIMEOUT_SECONDS = 1800
STEAL_COLUMN = 8


@dataclass(frozen=True)
class Setup:
    """How a server is started and filled."""

    memory_mib: int
    # Options for the load that fills it.
    fill: str = ""
    # memcached's fastest options reserve all of -m at once, so memory is compared without them.
    tuned: bool = True
    more: tuple[str, ...] = ()
    # Options that only cuckood has.
    features: tuple[str, ...] = ()
    # Those that a released cuckood may lack too.
    new_features: tuple[str, ...] = ()
    # Otherwise it shares the load's core too.
    is_pinned: bool = True


@dataclass(frozen=True)
class Load:
    """What one run of cuckoo-bench found."""

    operations_per_cpu_second: float
    p99_us: float
    hits: int
    miss_ratio: float
    failures: int
    generator_bound: bool
    # For each interval of the run, its start in seconds and its p99.
    timeline: tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Rig:
    """One kind of server, and the means to put it under load."""

    name: str
    program: Path
    bench: Path
    seed: int = 1
    memcached: Path = Path("memcached")  # For a cuckood that moves in from one.
    runner: tuple[str, ...] = ()  # A program that runs the server.

    @contextmanager
    def serve(self, setup: Setup) -> Iterator[Server]:
        if self.name == POGOCACHE:
            listen = "-h"
            options = f"--threads 1 --cas yes --maxmemory {setup.memory_mib}mb"
            options += f" --maxconns {MAX_CONNECTIONS}"
        else:
            listen = "-l"
            options = f"-t 1 -m {setup.memory_mib}"
            options += f" -c {MAX_CONNECTIONS}" if setup.tuned else ""
        if self.name == MEMCACHED:
            options += " -u root" + (" -L -R 1000 -o hash_algorithm=xxh3" if setup.tuned else "")
        pinning = pinned_to(server_core()) if setup.is_pinned else []
        command = [*pinning, *self.runner, str(self.program)]
        features = setup.features if self.name in (CUCKOOD, RELEASED) else ()
        features += setup.new_features if self.name == CUCKOOD else ()
        arguments = [*options.split(), *setup.more, *features]
        server = Server(*arguments, command=command, listen=(listen, "127.0.0.1"))
        try:
            if setup.fill:
                self.load(server, setup.fill)
            yield server
        finally:
            server.process.send_signal(signal.SIGCONT)
            server.stop()

    def load(self, server: Server, options: str, *more: str, idle_priority: bool = False) -> Load:
        """Runs cuckoo-bench. Raises RuntimeError unless it got to the end."""
        command = [
            *(["chrt", "--idle", "0"] if idle_priority else []),
            *pinned_to(load_core()),
            str(self.bench),
            *f"--server {server.address} --server-pid {server.process.pid}".split(),
            *shlex.split(f"--seed {self.seed} --no-preload --json - {options}"),
            *more,
        ]
        run = subprocess.run(command, capture_output=True, text=True, timeout=LOAD_TIMEOUT_SECONDS)
        if not run.stdout:
            raise RuntimeError(run.stderr.strip() or f"cuckoo-bench exited with {run.returncode}")
        report = json.loads(run.stdout)
        if report["cut_short"] or not report["requests"]:
            raise RuntimeError(report["cut_short"] or report["failures"]["first"])
        counts = report["counts"]
        return Load(
            operations_per_cpu_second=1e9 / report["server_cpu_ns_per_operation"],
            p99_us=report["latency_us"]["p99"],
            hits=counts["hits"],
            miss_ratio=counts["misses"] / max(counts["reads"], 1),
            failures=report["failures"]["total"],
            generator_bound=report["generator"]["bottleneck"],
            timeline=tuple(
                (interval["start_seconds"], interval["latency_us"]["p99"] or 0)
                for interval in report["servers"][0]["timeline"]
            ),
        )

    def help(self) -> str:
        return subprocess.check_output([self.program, "--help"], text=True)

    def version(self) -> str:
        with self.serve(Setup(64, tuned=False)) as server:
            figures = server.stats()
        return figures["cuckood_version" if "cuckood_version" in figures else "version"]


@contextmanager
def awake(server: Server) -> Iterator[None]:
    """Outside this block a server is frozen, so its background work cannot slow a rival."""
    server.process.send_signal(signal.SIGCONT)
    try:
        yield
    finally:
        server.process.send_signal(signal.SIGSTOP)


def stolen_seconds() -> float:
    """How long a virtual machine's host has kept the two cores waiting, since it started."""
    cores = {f"cpu{server_core()}", f"cpu{load_core()}"}
    rows = (line.split() for line in Path("/proc/stat").read_text().splitlines())
    return sum(int(row[STEAL_COLUMN]) for row in rows if row[0] in cores) / os.sysconf("SC_CLK_TCK")


def server_core() -> int:
    return min(os.sched_getaffinity(0))


def load_core() -> int:
    return max(os.sched_getaffinity(0))


def pinned_to(core: int) -> list[str]:
    return ["taskset", "--cpu-list", str(core)]
