"""Runs each fuzzer for a while. What they learn is kept beside the build, and so is any finding."""

import argparse
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from fuzz import seeds

BUILD = Path(__file__).parents[2] / "build/fuzz"
MAX_INPUT_BYTES = 4096
HANG_SECONDS = 20
# Together these double the rate of the session fuzzer, which makes a store for each input.
PREFER_QUICK_INPUTS = "-entropic_scale_per_exec_time=1"
SMALL_QUARANTINE = "quarantine_size_mb=16"


@dataclass(frozen=True)
class Target:
    fuzzer: str
    seeds: Callable[[], Iterator[bytes]]


TARGETS = {
    "classic": Target("session", seeds.classic),
    "meta": Target("session", seeds.meta),
    "binary": Target("session", seeds.binary),
    "login": Target("session", seeds.logins),
    "snapshot": Target("snapshot", seeds.snapshots),
    "handover": Target("handover", seeds.handovers),
    "move": Target("move", seeds.moves),
    "reply": Target("reply", seeds.replies),
    "trace": Target("trace", seeds.traces),
}


def survives(name: str, seconds: int) -> bool:
    target = TARGETS[name]
    corpus = BUILD / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)

    program = BUILD / "bin" / f"{target.fuzzer}-fuzzer"
    limits = f"-max_total_time={seconds} -max_len={MAX_INPUT_BYTES} -timeout={HANG_SECONDS}"
    findings = f"-artifact_prefix={BUILD}/{name}-"
    run = subprocess.run(
        [program, *limits.split(), PREFER_QUICK_INPUTS, findings, corpus],
        env={"ASAN_OPTIONS": SMALL_QUARANTINE, **os.environ},
        stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, errors="replace",
    )
    if done := re.search(r"#(\d+)\s+DONE +cov: (\d+)", run.stderr):
        print(f"{name:9} {int(done[1]):>11,} inputs, {int(done[2]):>6,} edges reached", flush=True)
    if run.returncode != 0:
        print(re.sub(r"(?m)^#\d+\t.*\n", "", run.stderr), file=sys.stderr)
        print(f"{name} FAILED. To see it again, give that file to {program}", flush=True)
    return run.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("seconds", nargs="?", type=int, default=3, help="for each; 3 by default")
    parser.add_argument("targets", nargs="*", help=f"any of {', '.join(TARGETS)}; all by default")
    arguments = parser.parse_args()
    if arguments.seconds < 1:
        parser.error("give each at least a second")
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"there is no target {min(unknown)}")
    outcomes = [survives(name, arguments.seconds) for name in arguments.targets or TARGETS]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
