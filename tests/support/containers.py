"""Builds and runs containers with podman, as root, with no registry."""

import ctypes
import json
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from support.programs import output_of
from support.server import Wire
from support.waiting import comes_true

ROOT = Path(__file__).parents[2]
BUILD_TIMEOUT_SECONDS = 1800
# crun refuses hosts that mix cgroup versions, and podman's own limits can be above the host's.
PODMAN = ("podman", "--runtime", "runc")
LIMITS = ("--ulimit", "nofile=4096:4096", "--ulimit", "nproc=4096:4096")


def podman(*arguments: str | Path) -> str:
    return output_of(*PODMAN, *arguments).strip()


def bare_debian() -> str:
    """An image of Debian 12, made from the package archive and kept for later runs."""
    name = "localhost/cuckood-test-base"
    if subprocess.run([*PODMAN, "image", "exists", name]).returncode != 0:
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(["mmdebstrap", "--variant=apt", "--dpkgopt=force-unsafe-io", "bookworm",
                            f"{folder}/base.tar"], check=True, timeout=BUILD_TIMEOUT_SECONDS)
            podman("import", f"{folder}/base.tar", name)
    return name


def build_image(name: str, dockerfile: Path, context: Path, base: str, *options: str) -> str:
    subprocess.run(
        [*PODMAN, "build", "--format=docker", "--network=host", "--pull-never",
         f"--build-arg=BASE={base}", f"--file={dockerfile}", f"--tag={name}",
         *(options or ["--layers=false"]), context],
        check=True,
        timeout=BUILD_TIMEOUT_SECONDS,
    )
    return name


def enter_network(namespace: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(namespace, 0) != 0:
        raise OSError(ctypes.get_errno(), "cannot enter a network namespace")


def is_serving(port: int = 11211, host: str = "127.0.0.1") -> bool:
    try:
        with Wire(port, host) as wire:
            return wire.ask(b"version\r\n").startswith((b"VERSION", b"CLIENT_ERROR unauth"))
    except ConnectionRefusedError:
        return False


class Container:
    """Removed on leaving `with`. Unless `options` say otherwise, its network is a bare loopback."""

    def __init__(self, image: str, *arguments: str, options: Sequence[str] = ()) -> None:
        shares_network = any(option.startswith("--network") for option in options)
        network = [] if shares_network else ["--network=none"]
        self.id = podman(
            "run", "--detach", "--pull=never", *LIMITS, *network, *options, image, *arguments
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        print(self.final_log())  # pytest shows it if the test fails.
        podman("rm", "--force", "--time=0", "--volumes", self.id)

    def state(self) -> Any:
        return json.loads(podman("inspect", self.id))[0]["State"]

    def final_log(self) -> str:
        """Ends the container, since the log of a running one lags behind."""
        podman("stop", "--time=0", self.id)
        result = subprocess.run([*PODMAN, "logs", self.id], capture_output=True, text=True)
        return result.stdout + result.stderr

    def run(self, *command: str) -> str:
        return podman("exec", self.id, *command)

    @contextmanager
    def serving(self, port: int = 11211) -> Iterator[None]:
        """Moves this thread into the container's network, and waits for a cache to answer there."""
        with (
            open("/proc/thread-self/ns/net") as ours,
            open(f"/proc/{self.state()['Pid']}/ns/net") as theirs,
        ):
            enter_network(theirs.fileno())
            try:
                if not comes_true(lambda: is_serving(port)):
                    raise RuntimeError(f"nothing answers on port {port}")
                yield
            finally:
                enter_network(ours.fileno())
