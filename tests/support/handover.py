"""Starts a server that takes over from another."""

import secrets
from collections.abc import Sequence
from pathlib import Path

from support.server import CUCKOOD, Server, ServerFailed
from support.waiting import comes_true

SWITCHED = "this server owns the keys now"
FILLED = "took over"


def key_options(folder: Path, name: str = "key") -> tuple[str, str]:
    (folder / name).write_text(secrets.token_hex(32) + "\n")
    return "--handover-key", str(folder / name)


def await_log(server: Server, words: str, seconds: float = 90) -> None:
    comes_true(lambda: words in server.log() or server.process.poll() is not None, seconds, 0.002)
    if words not in server.log():
        raise ServerFailed(f"the server did not log {words!r}:\n{server.log()}")


def successor(old: Server, *options: str, in_place: bool = False, through: str = "",
              command: Sequence[str | Path] = (CUCKOOD,)) -> Server:
    """Returns once it owns the keys. `through` is another address for the old server."""
    new = Server(*options, "--take-over", through or old.address, command=command,
                 port=old.port if in_place else None, awaits_service=False)
    await_log(new, SWITCHED)
    return new


def replace_in_place(old: Server, *options: str,
                     command: Sequence[str | Path] = (CUCKOOD,)) -> Server:
    """Returns once the old server has exited."""
    new = successor(old, *options, in_place=True, command=command)
    if (status := old.wait()) != 0:
        new.kill()
        raise ServerFailed(f"the old server exited with {status}:\n{old.log()}\n{new.log()}")
    return new
