"""Writes and reads many numbered keys over one connection."""

from collections.abc import Iterable
from itertools import islice

from support.records import record
from support.server import Wire


def set_request(key: bytes, value: bytes, ttl: int = 0, suffix: bytes = b"") -> bytes:
    return b"set %s 0 %d %d%s\r\n%s\r\n" % (key, ttl, len(value), suffix, value)


def store_all(wire: Wire, prefix: bytes, numbers: Iterable[int], size: int, ttl: int = 0,
              value: bytes = b"") -> None:
    value = value or b"v" * size
    remaining = iter(numbers)
    while batch := list(islice(remaining, 1 + 1_000_000 // (size + 50))):
        wire.send(b"".join(set_request(b"%s%d" % (prefix, n), value, ttl) for n in batch))
        assert wire.reader.read(8 * len(batch)) == b"STORED\r\n" * len(batch)


def store_records(wire: Wire, prefix: bytes, numbers: range, shape: int = 0) -> None:
    for start in range(0, len(numbers), 1000):
        batch = numbers[start:start + 1000]
        wire.send(b"".join(set_request(b"%s%d" % (prefix, n), record(shape, n)) for n in batch))
        assert wire.reader.read(8 * len(batch)) == b"STORED\r\n" * len(batch)


def count_stored(wire: Wire, prefix: bytes, numbers: Iterable[int], reads: bool = False) -> int:
    """Does not count as reading them, unless `reads` is set."""
    flags = b"" if reads else b" u"
    found = 0
    remaining = iter(numbers)
    while batch := list(islice(remaining, 10_000)):
        wire.send(b"".join(b"mg %s%d%s\r\n" % (prefix, n, flags) for n in batch))
        found += wire.reader.read(4 * len(batch)).count(b"HD")
    return found
