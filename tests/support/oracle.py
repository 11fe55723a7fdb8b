"""A client that knows every right answer, for judging a node while it is replaced."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from random import Random

from support.bulk import set_request
from support.server import Wire

Connect = Callable[[], Wire]
HOT_KEYS = 2000
DELETED = -1


@dataclass
class Tally:
    requests: int = 0
    stale: int = 0  # Reads of a value that had been replaced or deleted.
    lost: int = 0  # Misses of a key that should have been there.
    refused: int = 0  # Requests that failed, or could not be sent.
    pause: float = 0  # The most seconds between two answers.

    @property
    def faults(self) -> tuple[int, int, int]:
        return self.stale, self.lost, self.refused


class Oracle:
    """Sends 60% gets, 30% sets and 10% deletes, one at a time, and half of them on hot keys.

    Each request goes to any of `addresses`, which may be changed while it runs.
    """

    def __init__(self, keys: int, value_bytes: int = 273, seed: int = 1) -> None:
        self.addresses: Sequence[Connect] = ()
        self.tally = Tally()
        # If so, a request that meets a closed connection is sent once more, on a new one.
        self.reconnects = False
        # While this is set, the keys that it writes may be lost until they are written again.
        self.may_forget_writes = False
        self.seconds_between_requests = 0.0
        self._keys = keys
        self._value_bytes = value_bytes
        self._random = Random(seed)
        # For each key that has been written, the versions that it may have. The first is 0.
        self._versions: dict[int, set[int]] = {}
        self._wires: dict[Connect, Wire] = {}

    def fill(self, wire: Wire) -> None:
        batch = 1 + 1_000_000 // self._value_bytes
        for start in range(0, self._keys, batch):
            wire.send(b"".join(set_request(b"k%d" % n, self._value(n, 0), suffix=b" noreply")
                               for n in range(start, min(start + batch, self._keys))))
        assert wire.ask(b"mn\r\n") == b"MN\r\n"

    @contextmanager
    def running(self, *addresses: Connect) -> Iterator[None]:
        self.addresses = addresses
        is_over = threading.Event()
        thread = threading.Thread(target=self._run_until, args=[is_over])
        thread.start()
        try:
            yield
            if not thread.is_alive():
                raise RuntimeError("the client died")
        finally:
            is_over.set()
            thread.join()
            for wire in self._wires.values():
                wire.close()
            self._wires.clear()

    def make_requests(self, count: int) -> None:
        """Waits until it has had so many more answers."""
        goal, deadline = self.tally.requests + count, time.monotonic() + 60
        while self.tally.requests < goal:
            if time.monotonic() > deadline:
                raise TimeoutError(f"the client gets no answers: {self.tally}")
            time.sleep(0.005)

    def read_everything(self, wire: Wire) -> None:
        for start in range(0, self._keys, 500):
            numbers = range(start, min(start + 500, self._keys))
            wire.send(b"get %s\r\n" % b" ".join(b"k%d" % n for n in numbers))
            found = self._read_values(wire)
            for number in numbers:
                self._judge(number, found.get(b"k%d" % number))

    def _value(self, number: int, version: int) -> bytes:
        return (b"%d:%d:" % (number, version)).ljust(self._value_bytes, b"v")

    @staticmethod
    def _read_values(wire: Wire) -> dict[bytes, bytes]:
        found = {}
        while (line := wire.line()) != b"END\r\n":
            if not line.startswith(b"VALUE ") or not line.endswith(b"\n"):
                raise ConnectionError(line)
            _, key, _, size = line.split()
            found[key] = wire.reader.read(int(size) + 2)[:-2]
        return found

    def _judge(self, number: int, value: bytes | None) -> None:
        versions = self._versions.get(number, {0})
        if value is None:
            self.tally.lost += DELETED not in versions
            self._versions[number] = {DELETED} | (versions if len(versions) > 1 else set())
        else:
            self.tally.stale += all(value != self._value(number, each) for each in versions)

    def _send(self, connect: Connect, number: int, version: int | None) -> None:
        if connect not in self._wires:
            self._wires[connect] = connect()
        wire, key = self._wires[connect], b"k%d" % number
        if version is None:
            wire.send(b"get %s\r\n" % key)
            return self._judge(number, self._read_values(wire).get(key))
        before, may_forget = self._versions.get(number, {0}), self.may_forget_writes
        self._versions[number] = before | {version}  # Until it is known to have been done.
        reply = wire.ask(b"delete %s\r\n" % key if version == DELETED
                         else set_request(key, self._value(number, version)))
        if reply not in (b"STORED\r\n", b"DELETED\r\n", b"NOT_FOUND\r\n"):
            raise ConnectionError(reply)
        self.tally.stale += reply == b"DELETED\r\n" and before == {DELETED}
        self.tally.lost += reply == b"NOT_FOUND\r\n" and DELETED not in before
        self._versions[number] = {version, DELETED} if may_forget else {version}

    def _try(self, number: int, version: int | None) -> bool:
        for _ in range(2 if self.reconnects else 1):
            connect = self._random.choice(self.addresses)
            try:
                self._send(connect, number, version)
                return True
            except OSError:
                if broken := self._wires.pop(connect, None):
                    broken.close()
        return False

    def _run_until(self, is_over: threading.Event) -> None:
        answered_at = time.monotonic()
        while not is_over.wait(self.seconds_between_requests):
            is_hot = self._random.random() < 0.5
            number = self._random.randrange(min(HOT_KEYS, self._keys) if is_hot else self._keys)
            dice = self._random.random()
            fresh = self.tally.requests + self.tally.refused + 1
            if self._try(number, None if dice < 0.6 else fresh if dice < 0.9 else DELETED):
                self.tally.requests += 1
                before, answered_at = answered_at, time.monotonic()
                self.tally.pause = max(self.tally.pause, answered_at - before)
            else:
                self.tally.refused += 1
                time.sleep(0.001)
