"""Builds the server as it was at an earlier commit."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]


def server_at(commit: str) -> Path | None:
    """None if there is no such commit. Each is built only once."""
    found = subprocess.run(["git", "-C", ROOT, "rev-parse", "--verify", "--quiet", "--short",
                            "--end-of-options", f"{commit}^{{commit}}"],
                           capture_output=True, text=True)
    if found.returncode != 0:
        return None
    source = ROOT / "build/earlier" / found.stdout.strip()
    server = source / "build/bin/cuckood"
    if not server.exists():
        print(f"Building {source.name}", file=sys.stderr)
        source.mkdir(parents=True, exist_ok=True)
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", source.name])
        subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
        for step in (["-G", "Ninja", "-B", "build", "-DBUILD_TESTING=OFF", *unity_setting()],
                     ["--build", "build", "--target", "cuckood"]):
            subprocess.run(["cmake", *step], cwd=source, stdout=sys.stderr, check=True)
    return server


def unity_setting() -> list[str]:
    """That of today's build, since it changes what the compiler inlines."""
    cache = (ROOT / "build/release/CMakeCache.txt").read_text().splitlines()
    return [f"-D{line}" for line in cache if line.startswith("CMAKE_UNITY_BUILD:")]
