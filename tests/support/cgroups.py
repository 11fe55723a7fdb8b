"""Runs a program under a real memory limit, in a cgroup of version 1 or 2. It needs root."""

import os
import secrets
from pathlib import Path
from typing import Self

from support.server import CUCKOOD, Server
from support.waiting import comes_true

MIB = 1 << 20
_OWN = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
IS_VERSION_1 = "memory" in _OWN
# In version 2, a cgroup that has processes can give its children no limits.
_PARENT = Path("/sys/fs/cgroup/memory" + _OWN["memory"] if IS_VERSION_1 else "/sys/fs/cgroup")
CAN_MAKE_CGROUPS = os.access(_PARENT, os.W_OK)


class Cgroup:
    """Removed on leaving `with`, by when its processes must have ended."""

    def __init__(self, limit_mib: float | None, parent: Self | None = None) -> None:
        above = parent.path if parent else _PARENT
        if not IS_VERSION_1:
            (above / "cgroup.subtree_control").write_text("+memory")
        self.path: Path = above / f"cuckood-test-{secrets.token_hex(4)}"
        self.path.mkdir()
        self.limit_file = self.path / ("memory.limit_in_bytes" if IS_VERSION_1 else "memory.max")
        if limit_mib:
            self.set_limit(limit_mib)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        assert comes_true(lambda: not (self.path / "cgroup.procs").read_text())
        self.path.rmdir()

    def set_limit(self, mib: float) -> None:
        self.limit_file.write_text(str(int(mib * MIB)))

    def used_mib(self) -> float:
        name = "memory.usage_in_bytes" if IS_VERSION_1 else "memory.current"
        return int((self.path / name).read_text()) / MIB

    def add(self, process_id: int) -> None:
        (self.path / "cgroup.procs").write_text(str(process_id))

    def command(self, *words: str | Path) -> list[str | Path]:
        return ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', self.path, *words]

    def server(self, *options: str) -> Server:
        return Server(*options, command=self.command(CUCKOOD))
