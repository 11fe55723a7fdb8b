"""Runs verified, shifting load on one server, and fails on a wrong value or on drift.

The load goes in cycles that are all alike, so that a late cycle can be compared with an early one.
In the second half, after each cycle the server is in turn restarted with its snapshot, replaced,
and moved from as if it were memcached.
"""

import argparse
import os
import random
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from benchmarks.compare.rig import CUCKOOD, Load, Rig
from benchmarks.compare.rounds import with_steal
from benchmarks.compare.workload import Sample
from soak.drift import apart_from_the_host, early_and_late
from soak.joins import Joiner
from support.handover import replace_in_place
from support.moving import follower, order
from support.records import record
from support.server import BIN, IS_SANITIZED, Server
from support.waiting import comes_true

MEMORY_MIB = 64
ALLOWANCE_MIB = 17  # The promised 16, and 16 KiB for each of up to 64 connections.
PHASE_SECONDS = 3
MAX_MEMORY_DRIFT_MIB = 2
MAX_P99_DRIFT = 2
JOINERS = 4
OPTIONS = f"-m {MEMORY_MIB} -I 8m -t 16".split()

# Each has keys of its own, and pushes out the items of the last, which are of other sizes.
PHASES = (
    (50, 5000, "--protocol meta --keys 50k --writes 50% --pipeline 8"),
    (1, 40, "--protocol text --keys 3M --writes 80% --pipeline 64"),
    (20_000, 1_000_000, "--protocol binary --keys 500 --writes 30% --ttl 1s-20s"),
    (100, 50_000, "--protocol gets --keys 200k --zipf 1 --look-aside --multi-get 10"),
    (10, 2000, "--protocol meta --keys 300k --writes 50% --ttl 1s-2s --pipeline 16"),
)
# The load whose p99 is watched. It has a rate, since a closed loop hides stalls.
PROBE = "--rate 20k --keys 100k --zipf 1 --value-size 100-1000 --look-aside --writes 10%"


@dataclass(frozen=True)
class Cycle:
    verified_reads: int
    failures: int
    p99_us: Sample
    resident_mib: float
    lowest_limit_mib: int
    open_files: int
    trainings: int
    seconds_expanding: float
    disk_reads: int
    disk_faults: int


def command(server: Server, line: str) -> None:
    with server.connect() as wire:
        if (reply := wire.ask(f"{line}\r\n".encode())) != b"OK\r\n":
            raise RuntimeError(f"{line} was answered with {reply!r}")


def lower_the_limit(server: Server) -> int:
    """To the lowest that is accepted, which depends on the buffers of the features in use."""
    with server.connect() as wire:
        for mib in range(MEMORY_MIB // 2, MEMORY_MIB):
            reply = wire.ask(b"cache_memlimit %d\r\n" % mib)
            if reply == b"OK\r\n":
                return mib
            if not reply.startswith(b"MEMLIMIT_ADJUST_FAILED"):
                raise RuntimeError(f"cache_memlimit {mib} was answered with {reply!r}")
    return MEMORY_MIB


def disturb(server: Server) -> int:
    """Returns what the memory limit was lowered to."""
    for line in "flush_all", "flush_all 1":
        time.sleep(PHASE_SECONDS / 5)
        command(server, line)
    time.sleep(PHASE_SECONDS)
    lowest_mib = lower_the_limit(server)
    time.sleep(PHASE_SECONDS)
    command(server, f"cache_memlimit {MEMORY_MIB}")
    return lowest_mib


def look_inside_until(is_over: threading.Event, server: Server) -> None:
    """With a watcher that never reads."""
    with server.connect() as watcher:
        watcher.send(b"watch fetchers mutations deletions evictions\r\n")
        command(server, "stats detail on")
        while not is_over.wait(1):
            server.stats("curve")
            server.stats("prefixes")
            command(server, f"delete_prefix {random.randrange(len(PHASES))}:0000000000000")
        command(server, "stats detail off")


def join_until(is_over: threading.Event, server: Server, joiner: Joiner) -> None:
    with server.connect() as wire:
        while not is_over.wait(0.02):
            joiner.step(wire)


def gives_every_page_back(server: Server) -> bool:
    """A page that is lost inside the limit would not show in the resident memory."""
    command(server, "flush_all")
    return comes_true(lambda: server.stats()["used_bytes"] == "0")


def random_phases() -> list[str]:
    return [f"{options} --value-size {least}-{most}" for least, most, options in PHASES]


def compressible_phases(folder: Path) -> list[str]:
    """Each has records of its own shape, in the same sizes."""
    dice = random.Random(1)
    for shape, (least, most, _) in enumerate(PHASES):
        count = 4_000_000 // most + 20
        sizes = [round(least * (most / least) ** dice.random()) for _ in range(count)]
        records = (record(shape, n, size // 25 + 1)[:size] for n, size in enumerate(sizes))
        (folder / str(shape)).write_bytes(b"\n".join(records))
    return [f"{phase[-1]} --values {folder / str(shape)}" for shape, phase in enumerate(PHASES)]


def run_cycle(server: Server, bench: Path, phases: list[str], joiners: list[Joiner],
              seed: int) -> Cycle:
    rig = Rig(CUCKOOD, BIN / "cuckood", bench, seed)

    def load(options: str) -> Load:
        """Each opens connections of its own."""
        return rig.load(server, f"{options} --verify -c 32 --warmup 0s -d {PHASE_SECONDS}s",
                        "--timeout=30s")

    is_over = threading.Event()
    with ThreadPoolExecutor(3 + len(joiners)) as background:
        disturbing = background.submit(disturb, server)
        others = [background.submit(look_inside_until, is_over, server),
                  *(background.submit(join_until, is_over, server, each) for each in joiners)]
        if (tenants := server.stats("settings")["tenants"]) != "NULL":
            others.append(background.submit(divide_until, is_over, server, Path(tenants)))
        try:
            loads = [load(f"--closed-loop --key-prefix {number}: {phase}")
                     for number, phase in enumerate(phases)]
        finally:
            is_over.set()
        for other in others:
            other.result()

    def probe() -> Sample:
        loads.append(load(PROBE))
        return Sample(loads[-1].p99_us)

    with apart_from_the_host(server):
        p99_us = with_steal(probe)
    with server.connect() as wire:
        assert comes_true(lambda: wire.stats()["curr_connections"] == "1")
        return Cycle(
            verified_reads=sum(each.hits for each in loads),
            failures=sum(each.failures for each in loads),
            p99_us=p99_us,
            resident_mib=server.memory_mib("VmRSS"),
            lowest_limit_mib=disturbing.result(),
            open_files=len(os.listdir(f"/proc/{server.process.pid}/fd")),
            trainings=int(wire.stats()["compress_trainings"]),
            seconds_expanding=float(wire.stats()["compress_expand_seconds"]),
            disk_reads=int(wire.stats().get("recache_from_extstore", 0)),
            disk_faults=sum(int(wire.stats().get(name, 0))
                            for name in ("badcrc_from_extstore", "extstore_io_errors")),
        )


def drift_verdicts(cycles: list[Cycle]) -> dict[str, bool]:
    early_mib, late_mib = early_and_late([cycle.resident_mib for cycle in cycles])
    early_us, late_us = early_and_late([cycle.p99_us.value for cycle in cycles])
    early_files, late_files = early_and_late([cycle.open_files for cycle in cycles])
    return {
        f"memory {early_mib:.1f} MiB early, {late_mib:.1f} MiB late":
            late_mib <= early_mib + MAX_MEMORY_DRIFT_MIB,
        f"p99 {early_us:,.0f} µs early, {late_us:,.0f} µs late":
            late_us <= early_us * MAX_P99_DRIFT,
        f"{early_files:.0f} open files early, {late_files:.0f} late": late_files <= early_files,
    }


def divide_until(is_over: threading.Event, server: Server, file: Path) -> None:
    """Passes the phases' keys from one tenant to another."""
    while not is_over.wait(2):
        write_tenants(file)
        command(server, "refresh_certs")


def write_tenants(file: Path) -> None:
    phases = [f"{number}:" for number in random.sample(range(len(PHASES)), 3)]
    file.write_text(f"[tenants.a]\nprefixes = {phases[:2]}\nreserve = '20%'\n"
                    f"[tenants.b]\nprefixes = {phases[2:]}\nreserve = '5%'\n")


def soak(minutes: int, bench: Path, folder: Path, compresses: bool, has_disk: bool,
         has_tenants: bool) -> dict[str, bool]:
    options = [*OPTIONS, "-e", str(folder / "snapshot"), *(["--compress"] if compresses else [])]
    options += ["-o", f"ext_path={folder / 'flash'}:256m"] if has_disk else []
    if has_tenants:
        write_tenants(folder / "tenants")
        options += ["--tenants", str(folder / "tenants")]
    phases = compressible_phases(folder) if compresses else random_phases()
    joiners = [Joiner(b"joiner%d" % number, random.Random(number)) for number in range(JOINERS)]
    cycles: list[Cycle] = []
    moving_loads: list[Load] = []
    peak_mib, restarts, carried_over = 0.0, 0, 0
    started = time.monotonic()

    def run_until(share: float, server: Server) -> None:
        """At least one cycle."""
        while True:
            cycles.append(cycle := run_cycle(server, bench, phases, joiners, len(cycles) + 1))
            print(f"{len(cycles):5} {cycle.verified_reads:16,} {cycle.failures:9,}"
                  f" {cycle.p99_us.value:9,.0f} {cycle.p99_us.stolen_share:11.1%}"
                  f" {cycle.resident_mib:15.1f}", flush=True)
            if time.monotonic() - started >= share * minutes * 60:
                return

    def step_each_joiner(server: Server) -> None:
        with server.connect() as wire:
            for joiner in joiners * 12:
                joiner.step(wire)

    def carry_on(server: Server) -> None:
        nonlocal carried_over, peak_mib
        with server.connect() as wire:
            carried_over += sum(joiner.verify(wire, key) is not None
                                for joiner in joiners for key in list(joiner.values))
        run_until(0, server)
        step_each_joiner(server)
        peak_mib = max(peak_mib, server.memory_mib())

    def move_to_a_third(server: Server) -> None:
        nonlocal peak_mib
        rig = Rig(CUCKOOD, BIN / "cuckood", bench, len(cycles))
        with follower(server, *OPTIONS) as third, third.connect() as wire:
            with ThreadPoolExecutor(1) as background:
                loading = background.submit(
                    rig.load, third, f"--closed-loop --key-prefix moved: {phases[0]} --verify "
                    f"-c 32 --warmup 0s -d {2 * PHASE_SECONDS}s", "--timeout=30s")
                for step in 4 * ["cut_over force", "back"]:
                    step_each_joiner(third)
                    order(wire, step)
                moving_loads.append(loading.result())
            peak_mib = max(peak_mib, third.memory_mib())

    print("cycle  values verified  failures  p99 (µs)  steal time  resident (MiB)")
    with Server(*options) as server:
        run_until(0.5, server)
        outcome = {} if IS_SANITIZED else drift_verdicts(cycles)
        outcome["a flush frees every page"] = gives_every_page_back(server)
        step_each_joiner(server)
        peak_mib = server.memory_mib()
    while restarts == 0 or time.monotonic() - started < minutes * 60:
        restarts += 1
        with Server(*options) as server:
            carry_on(server)
            with replace_in_place(server, *options) as successor:
                carry_on(successor)
                move_to_a_third(successor)

    reads = sum(cycle.verified_reads for cycle in cycles)
    failures = sum(each.failures for each in cycles) + sum(each.failures for each in moving_loads)
    joined = sum(joiner.values_verified for joiner in joiners)
    outcome[f"{reads:,} values verified, {failures:,} wrong or failed"] = reads > 0 == failures
    outcome[f"{joined:,} joined values verified, {carried_over:,} of them across {restarts} "
            "restarts and as many handovers"] = carried_over > 0
    limits = [cycle.lowest_limit_mib for cycle in cycles if cycle.lowest_limit_mib < MEMORY_MIB]
    outcome[f"the limit was lowered in {len(limits)} of {len(cycles)} cycles, as far as "
            f"{min(limits, default=MEMORY_MIB)} MiB"] = bool(limits)
    if compresses:
        trainings = max(cycle.trainings for cycle in cycles)
        seconds = max(cycle.seconds_expanding for cycle in cycles)
        outcome[f"{trainings} trainings and {seconds:.1f} s of expanding in one run"] = (
            trainings > 1 and seconds > 0)
    if has_disk:
        recalls = max(cycle.disk_reads for cycle in cycles)
        faults = max(cycle.disk_faults for cycle in cycles)
        outcome[f"{recalls:,} items read from disk in one run of the server, {faults} faults"] = (
            recalls > 0 == faults)
    if not IS_SANITIZED:
        outcome[f"peak memory {peak_mib:.1f} MiB with -m {MEMORY_MIB}"] = (
            peak_mib <= MEMORY_MIB + ALLOWANCE_MIB)
    return outcome


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("minutes", nargs="?", type=int, default=30, help="30 by default")
    parser.add_argument("--compress", action="store_true", help="with values that shrink")
    parser.add_argument("--flash", action="store_true", help="with a file of 256 MB")
    parser.add_argument("--tenants", action="store_true", help="which change as it runs")
    parser.add_argument("--bench", type=Path, default=BIN / "cuckoo-bench", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.minutes < 2:
        parser.error("it takes two minutes to have cycles to compare")
    with tempfile.TemporaryDirectory() as folder:
        outcome = soak(arguments.minutes, arguments.bench, Path(folder), arguments.compress,
                       arguments.flash, arguments.tenants)
    for finding, is_good in outcome.items():
        print("passed" if is_good else "FAILED", finding)
    return 0 if all(outcome.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
