"""Runs verified, shifting load on one server, and fails on a wrong value or on drift.

The load goes in cycles that are all alike, so that a late cycle can be compared with an early one.
"""

import argparse
import os
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from benchmarks.compare.rig import CUCKOOD, Load, Rig
from support.server import BIN, Server
from support.waiting import comes_true

MEMORY_MIB = 64
ALLOWANCE_MIB = 17  # The promised 16, and 16 KiB for each of up to 64 connections.
PHASE_SECONDS = 3
MAX_MEMORY_DRIFT_MIB = 2
MAX_P99_DRIFT = 2

# Each has keys of its own, and pushes out the items of the last, which are of other sizes.
PHASES = (
    "--protocol meta --keys 50k --value-size 50-5000 --writes 50% --pipeline 8",
    "--protocol text --keys 3M --value-size 1-40 --writes 80% --pipeline 64",
    "--protocol binary --keys 500 --value-size 20kB-1MB --writes 30% --ttl 1s-20s",
    "--protocol gets --keys 200k --zipf 1 --value-size 100-50kB --look-aside --multi-get 10",
    "--protocol meta --keys 300k --value-size 10-2000 --writes 50% --ttl 1s-2s --pipeline 16",
)
# The load whose p99 is watched. It has a rate, since a closed loop hides stalls.
PROBE = "--rate 20k --keys 100k --zipf 1 --value-size 100-1000 --look-aside --writes 10%"


@dataclass(frozen=True)
class Cycle:
    verified_reads: int
    failures: int
    p99_us: float
    resident_mib: float
    open_files: int


def flush(server: Server, delay_seconds: int = 0) -> None:
    with server.connect() as wire:
        if (reply := wire.ask(b"flush_all %d\r\n" % delay_seconds)) != b"OK\r\n":
            raise RuntimeError(f"a flush was answered with {reply!r}")


def flush_during_first_phase(server: Server) -> None:
    for delay_seconds in 0, 1:
        time.sleep(PHASE_SECONDS / 5)
        flush(server, delay_seconds)


def gives_every_page_back(server: Server) -> bool:
    """A page that is lost inside the limit would not show in the resident memory."""
    flush(server)
    return comes_true(lambda: server.stats()["used_bytes"] == "0")


def run_cycle(server: Server, seed: int) -> Cycle:
    rig = Rig(CUCKOOD, BIN / "cuckood", BIN / "cuckoo-bench", seed)

    def load(options: str) -> Load:
        """Each opens connections of its own."""
        return rig.load(server, f"{options} --verify -c 32 --warmup 0s -d {PHASE_SECONDS}s")

    with ThreadPoolExecutor(1) as background:
        flushes = background.submit(flush_during_first_phase, server)
        loads = [load(f"--closed-loop --key-prefix {n}: {phase}") for n, phase in enumerate(PHASES)]
        flushes.result()
    loads.append(load(PROBE))
    with server.connect() as wire:
        assert comes_true(lambda: wire.stats()["curr_connections"] == "1")
        return Cycle(
            verified_reads=sum(each.hits for each in loads),
            failures=sum(each.failures for each in loads),
            p99_us=loads[-1].p99_us,
            resident_mib=server.memory_mib("VmRSS"),
            open_files=len(os.listdir(f"/proc/{server.process.pid}/fd")),
        )


def early_and_late(figures: list[float]) -> tuple[float, float]:
    """The medians of the first and the last third, leaving out the cycle that warms up."""
    third = max(1, (len(figures) - 1) // 3)
    return statistics.median(figures[1:1 + third]), statistics.median(figures[-third:])


def verdicts(cycles: list[Cycle], peak_mib: float) -> dict[str, bool]:
    reads = sum(cycle.verified_reads for cycle in cycles)
    failures = sum(cycle.failures for cycle in cycles)
    early_mib, late_mib = early_and_late([cycle.resident_mib for cycle in cycles])
    early_us, late_us = early_and_late([cycle.p99_us for cycle in cycles])
    early_files, late_files = early_and_late([cycle.open_files for cycle in cycles])
    return {
        f"{reads:,} values verified, {failures:,} wrong or failed": reads > 0 and failures == 0,
        f"peak memory {peak_mib:.1f} MiB with -m {MEMORY_MIB}":
            peak_mib <= MEMORY_MIB + ALLOWANCE_MIB,
        f"memory {early_mib:.1f} MiB early, {late_mib:.1f} MiB late":
            late_mib <= early_mib + MAX_MEMORY_DRIFT_MIB,
        f"p99 {early_us:,.0f} µs early, {late_us:,.0f} µs late":
            late_us <= early_us * MAX_P99_DRIFT,
        f"{early_files:.0f} open files early, {late_files:.0f} late": late_files <= early_files,
    }


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("minutes", nargs="?", type=int, default=30, help="30 by default")
    minutes = parser.parse_args().minutes
    if minutes < 1:
        parser.error("it takes a minute to have cycles to compare")

    cycles: list[Cycle] = []
    with Server("-m", str(MEMORY_MIB), "-t", "2") as server:
        print("cycle  values verified  failures  p99 (µs)  resident (MiB)")
        for number in range(1, minutes * 60 // (PHASE_SECONDS * (len(PHASES) + 1)) + 1):
            cycles.append(cycle := run_cycle(server, seed=number))
            print(f"{number:5} {cycle.verified_reads:16,} {cycle.failures:9,}"
                  f" {cycle.p99_us:9,.0f} {cycle.resident_mib:15.1f}", flush=True)
        outcome = verdicts(cycles, server.memory_mib())
        outcome["a last flush frees every page"] = gives_every_page_back(server)
    for finding, is_good in outcome.items():
        print("passed" if is_good else "FAILED", finding)
    return 0 if all(outcome.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
