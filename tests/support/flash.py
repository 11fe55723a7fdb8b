"""Fills a server that has a flash tier, and checks what it gives back."""

from collections.abc import Sequence

from support.bulk import set_request
from support.server import Wire
from support.waiting import comes_true


def figure(wire: Wire, name: str) -> int:
    return int(wire.stats()[name])


def value_for(key: bytes, size: int) -> bytes:
    return ((key + b"|") * (size // (len(key) + 1) + 1))[:size]


def keys_of(prefix: bytes, count: int) -> list[bytes]:
    return [b"%s%d" % (prefix, number) for number in range(count)]


def wait_for_the_disk(wire: Wire) -> None:
    assert comes_true(lambda: figure(wire, "extstore_bytes_buffered") < 300_000, pause=0.001)


def store_unhurried(wire: Wire, keys: Sequence[bytes], size: int) -> None:
    """Waits for the disk to take each batch, so that a busy machine drops no item."""
    batch = max(1, 200_000 // (size + 60))
    for start in range(0, len(keys), batch):
        some = keys[start:start + batch]
        wire.send(b"".join(set_request(key, value_for(key, size)) for key in some))
        assert wire.reader.read(8 * len(some)) == b"STORED\r\n" * len(some)
        wait_for_the_disk(wire)


def count_right(wire: Wire, keys: Sequence[bytes], size: int) -> int:
    """How many of the keys hit, with the value that store_unhurried() gave them, and in order."""
    found = 0
    for start in range(0, len(keys), 100):
        some = keys[start:start + 100]
        wire.send(b"get %s\r\n" % b" ".join(some))
        unanswered = iter(some)
        while (line := wire.line()) != b"END\r\n":
            key = line.split()[1]
            assert key in unanswered and line == b"VALUE %s 0 %d\r\n" % (key, size)
            assert wire.reader.read(size + 2)[:-2] == value_for(key, size)
            found += 1
    return found
