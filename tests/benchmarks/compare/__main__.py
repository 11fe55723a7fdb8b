"""Measures cuckood beside memcached and Pogocache, and writes tables and JSON.

Each server has one worker and is pinned to one core; cuckoo-bench runs on another. The exit
status is 1 if a measurement failed. A missed target shows in the table and is not a failure.

Real traces are CSV files in Twitter's format, replayed look-aside at -m 64. To convert a list of
block numbers, such as those in the simulator of the Caffeine cache, pick the block size that makes
the distinct blocks add up to three times 64 MiB, cut each block into equal pieces of at most 4,000
bytes, and write a line for each piece of each access: 0,BLOCK-PIECE,20,PIECE_BYTES,0,get,0
"""

import argparse
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from benchmarks.compare.compression import Values
from benchmarks.compare.earlier import server_at
from benchmarks.compare.report import Report
from benchmarks.compare.rig import (CUCKOOD, MEMCACHED, PLAIN, POGOCACHE, RELEASED, Rig, load_core,
                                    server_core)
from benchmarks.compare.rounds import compare
from benchmarks.compare.suites import all_suites, select
from support.server import BIN

MAX_ROUNDS = 100


def program(text: str) -> Path:
    if found := shutil.which(Path(text).expanduser()):
        return Path(found).absolute()
    raise argparse.ArgumentTypeError(f"{text!r} is not a program")


def earlier_server(text: str) -> Path:
    return server_at(text.strip()) or program(text)


def traces_at(text: str) -> list[Path]:
    path = Path(text).expanduser()
    found = [path] if path.is_file() else sorted(path.glob("*.[cC][sS][vV]"))
    if not found:
        raise argparse.ArgumentTypeError(f"{text!r} is neither a file nor a folder of .csv files")
    return found


def existing(text: str) -> Path:
    if (path := Path(text).expanduser()).exists():
        return path
    raise argparse.ArgumentTypeError(f"{text!r} does not exist")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dev bench", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="suites or workloads to run (all but mixed)")
    add("--list", action="store_true", help="show the suites and workloads")
    add("--rounds", type=int, default=5, metavar="N", help="for each timed workload (5)")
    for option, default, meaning in [
        ("--cuckood", str(BIN / "cuckood"), "the server to measure (the release build)"),
        ("--memcached", "memcached", "a memcached (the one on PATH)"),
        ("--pogocache", None, "a Pogocache (left out)"),
        ("--cuckoo-bench", str(BIN / "cuckoo-bench"), "the load generator (the release build)"),
    ]:
        add(option, type=program, default=default, metavar="PATH", help=meaning)
    add("--released", type=earlier_server, metavar="COMMIT",
        help="an earlier cuckood, as a commit or a path, to find what has changed (left out)")
    add("--alone", action="store_true", help="leave out memcached and Pogocache, as when tuning")
    add(
        "--trace",
        type=traces_at,
        action="extend",
        default=[],
        metavar="PATH",
        help="a trace or a folder of them; repeatable. The NAME 'traces' runs only these",
    )
    add("--values", type=existing, metavar="PATH",
        help="your own values for 'compression': a file with one a line, or a folder of them")
    add("--out", type=Path, default="build/bench", metavar="FOLDER", help="(%(default)s)")
    return parser


def main() -> int:
    parser = make_parser()
    options = parser.parse_intermixed_args()
    values = Values(options.values or options.out / "packages.jsonl", options.values is None)
    suites = all_suites(options.trace, values)
    try:
        if options.names or not options.list:
            suites = select(suites, options.names)
    except ValueError as error:
        parser.error(str(error))
    if options.list:
        for suite in suites:
            print(f"{suite.name}: {suite.title}")
            for workload in suite.workloads:
                print(f"  {workload.name:22} {workload.title}")
        return 0
    if not 1 <= options.rounds <= MAX_ROUNDS:
        parser.error(f"--rounds must be from 1 to {MAX_ROUNDS}")
    if server_core() == load_core():
        parser.error("the server and the load each need a core, and only one is available")

    # The servers inherit this, and need it for 10,000 connections.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    # Unwinding stops the servers, some of which are frozen and would otherwise stay for ever.
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    workloads = [workload for suite in suites for workload in suite.workloads]
    programs = {CUCKOOD: options.cuckood, RELEASED: options.released}
    if any(PLAIN in workload.peers for workload in workloads):
        programs[PLAIN] = options.cuckood
    if not options.alone:
        programs |= {MEMCACHED: options.memcached, POGOCACHE: options.pogocache}
    rigs = [Rig(name, path, options.cuckoo_bench, memcached=options.memcached or Rig.memcached)
            for name, path in programs.items() if path]
    options.out.mkdir(parents=True, exist_ok=True)
    report = Report(suites, {rig.name: rig.version() for rig in rigs}, options.rounds)
    for suite in suites:
        for outcome in compare(suite.workloads, suite.rigs_among(rigs), options.rounds):
            report.outcomes[outcome.workload.name] = outcome
            report.write(options.out)  # After each, so that an interrupted run leaves its results.
    print(report.markdown())
    print(f"Tables and JSON are in {options.out}", file=sys.stderr)
    return 1 if any(outcome.errors for outcome in report.outcomes.values()) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("interrupted")
    except (OSError, RuntimeError, subprocess.CalledProcessError) as failure:
        sys.exit(str(failure))
