"""Starts a cache server on a free loopback port, and talks to it in raw bytes."""

import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

BIN = Path(os.environ.get("CUCKOOD_TEST_BIN", Path(__file__).parents[2] / "build/release/bin"))
CUCKOOD = BIN / "cuckood"
IS_SANITIZED = CUCKOOD.exists() and bool(re.search(rb"__[at]san_init", CUCKOOD.read_bytes()))
TIMEOUT_SECONDS = 90 if IS_SANITIZED else 20
PORTS_RESERVED = 128

_reservations: deque[socket.socket] = deque()


def free_port() -> int:
    """A port that the kernel gives to no other process or client while it is among our latest.

    We stay bound to it without listening, so a server that sets SO_REUSEADDR can still take it.
    """
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    port = int(reservation.getsockname()[1])
    _reservations.append(reservation)
    if len(_reservations) > PORTS_RESERVED:
        _reservations.popleft().close()
    return port


class Wire:
    """One connection, with no client library in between."""

    def __init__(self, port: int, host: str = "127.0.0.1") -> None:
        self.socket = socket.create_connection((host, port), TIMEOUT_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = self.socket.makefile("rb")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.reader.close()
        self.socket.close()

    def send(self, data: bytes) -> None:
        self.socket.sendall(data)

    def line(self) -> bytes:
        """The next line with its terminator, or b"" once the server has hung up."""
        return self.reader.readline()

    def ask(self, request: bytes) -> bytes:
        """Sends a request and returns the first line of the reply."""
        self.send(request)
        return self.line()

    def stats(self, group: str = "") -> dict[str, str]:
        self.send(f"stats {group}\r\n".encode())
        figures = {}
        while (line := self.line()) != b"END\r\n":
            _, name, value = line.decode().rstrip("\r\n").split(" ", 2)
            figures[name] = value
        return figures


class ServerFailed(RuntimeError):
    """The server did not start, crashed, or ended when it was not told to."""


class Server:
    """A running cuckood, or a peer that takes memcached's -p and -l. Stopped on leaving `with`.

    Any end that the test did not ask for, through one of the methods here, raises ServerFailed.
    """

    def __init__(
        self,
        *options: str,
        command: Sequence[str | Path] = (CUCKOOD,),
        port: int | None = None,
        listen: Sequence[str] = ("-l", "127.0.0.1"),
        environment: Mapping[str, str] | None = None,
        awaits_service: bool = True,
        unix_socket: Path | None = None,
    ) -> None:
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._is_told_to_end = False
        self._signals_sent: set[int] = set()
        self._log = tempfile.NamedTemporaryFile()
        self.process = subprocess.Popen(
            [*command, "-p", str(self.port), *(["-s", str(unix_socket)] if unix_socket else listen),
             *options],
            stdout=self._log,
            stderr=self._log,
            env={**os.environ, **(environment or {})},
        )
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                if unix_socket:
                    # The file is there a moment before anything listens on it.
                    with socket.socket(socket.AF_UNIX) as caller:
                        caller.connect(str(unix_socket))
                    return
                with self.connect() as probe:
                    # A port accepts connections well before the rest of the start is done.
                    if awaits_service:
                        probe.socket.shutdown(socket.SHUT_WR)
                        probe.reader.read()
                return
            except OSError:
                time.sleep(0.01)
        self.process.kill()
        raise ServerFailed(f"the server did not start:\n{self.log()}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # A sanitizer's finding shows only in the status, so a positive one must fail the test.
        if self.stop() > 0:
            raise self._failure()

    def connect(self) -> Wire:
        return Wire(self.port)

    def stats(self, group: str = "") -> dict[str, str]:
        with self.connect() as wire:
            return wire.stats(group)

    def log(self) -> str:
        return Path(self._log.name).read_text(errors="replace")

    def memory_mib(self, field: str = "VmHWM") -> float:
        """Peak resident memory; with "VmRSS", the present figure."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024

    def thread_names(self) -> list[str]:
        names = []
        for file in Path(f"/proc/{self.process.pid}/task").glob("*/comm"):
            with suppress(OSError):  # It has just ended.
                names.append(file.read_text().strip())
        return names

    def thread_states(self, name: str) -> set[str]:
        """The letters that ps shows: {"S"} when all of that name sleep, {"T"} when stopped."""
        files = Path(f"/proc/{self.process.pid}/task").glob("*/stat")
        threads = (file.read_text().split() for file in files)
        return {state for _, named, state, *_ in threads if named == f"({name})"}

    def freeze(self) -> None:
        """Returns once every thread has stopped, which is some time after SIGSTOP is sent."""
        self.process.send_signal(signal.SIGSTOP)
        if self.process.returncode is None:
            os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def thaw(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def tell_to_end(self, how: signal.Signals = signal.SIGTERM) -> None:
        """Sends the signal, and does not wait."""
        if not self._is_told_to_end and self.process.poll() is not None:
            raise self._failure()
        self._is_told_to_end = True
        self._signals_sent.add(how)
        self.process.send_signal(how)

    def wait(self) -> int:
        """The exit status of a server that has been told to end, by a signal or by a command."""
        self._is_told_to_end = True
        try:
            status = self.process.wait(TIMEOUT_SECONDS)
        finally:
            self.process.kill()
        if status < 0 and -status not in self._signals_sent:
            raise self._failure()
        return status

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        self.tell_to_end(how)
        return self.wait()

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def _failure(self) -> ServerFailed:
        status = self.process.returncode
        end = f"died of {signal.Signals(-status).name}" if status < 0 else f"exited with {status}"
        return ServerFailed(f"the server {end}:\n{self.log()}")


def memcached(*options: str, program: str | Path = "memcached") -> Server:
    """A memcached to compare with. It refuses to run as root unless told to."""
    return Server("-u", "root", *options, command=[program])
