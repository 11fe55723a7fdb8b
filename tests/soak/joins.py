"""Clients that append and prepend to values of all sizes, and check every byte that they read."""

import random
import re
from dataclasses import dataclass, field
from os.path import commonprefix

from support.bulk import set_request
from support.server import Wire

LARGEST_VALUE_BYTES = 6_000_000
REFUSALS = (b"NOT_STORED\r\n", b"SERVER_ERROR out of memory storing object\r\n")
REFUSED_IN_A_MOVE = (b"delete_prefix",
                     b"SERVER_ERROR not possible until the move from memcached has finished\r\n")
SHARED_KEY = b"joined-by-all"
SHARED_MIDDLE = bytes(range(256)) * 8000


class WrongValue(Exception):
    """The server gave something that no client stored, or that had been replaced."""


def read(wire: Wire, key: bytes) -> bytes | None:
    if (line := wire.ask(b"mg %s v\r\n" % key)) == b"EN\r\n":
        return None
    size = int(line.removeprefix(b"VA "))
    if len(value := wire.reader.read(size + 2)) != size + 2:
        raise ConnectionError(f"the reply for {key!r} ended after {len(value)} of {size} bytes")
    return value[:-2]


def join(wire: Wire, verb: bytes, key: bytes, more: bytes) -> bool:
    reply = wire.ask(b"%s %s 0 0 %d\r\n%s\r\n" % (verb, key, len(more), more))
    if reply != b"STORED\r\n" and reply not in REFUSALS:
        raise WrongValue(f"{verb!r} was answered with {reply!r}")
    return reply not in REFUSALS


@dataclass
class Joiner:
    """The only writer of its keys, so it knows what each must hold if it is there at all."""

    name: bytes
    dice: random.Random
    values: dict[bytes, bytes | None] = field(default_factory=dict)
    values_verified: int = 0

    def step(self, wire: Wire) -> None:
        key = b"%s:%d" % (self.name, self.dice.randrange(6))
        more = self.dice.randbytes(self.dice.choice([1, 100, 20_000, 32_768, 700_000]))
        if self.dice.random() < 0.7:
            more = more.hex().encode()[:len(more)]  # So that it can be compressed.
        old = self.verify(wire, key)
        if old is None or len(old) > LARGEST_VALUE_BYTES:
            is_stored = wire.ask(set_request(key, more)) == b"STORED\r\n"
            self.values[key] = more if is_stored else None
        elif self.dice.random() < 0.03:
            verb = self.dice.choice([b"delete", b"delete_prefix"])
            if (verb, wire.ask(b"%s %s\r\n" % (verb, key))) != REFUSED_IN_A_MOVE:
                self.values[key] = None
        elif join(wire, verb := self.dice.choice([b"append", b"prepend"]), key, more):
            self.values[key] = old + more if verb == b"append" else more + old
        self.join_to_shared_value(wire)

    def verify(self, wire: Wire, key: bytes) -> bytes | None:
        if (value := read(wire, key)) is not None:
            if value != self.values.get(key):
                raise WrongValue(f"{key!r} has {len(value)} bytes that are old or torn")
            self.values_verified += 1
        self.values[key] = value
        return value

    def join_to_shared_value(self, wire: Wire) -> None:
        verb, more = self.dice.choice([(b"prepend", b"<<<|"), (b"append", b"|>>>")])
        if not join(wire, verb, SHARED_KEY, more) or self.dice.random() < 0.05:
            wire.ask(set_request(SHARED_KEY, SHARED_MIDDLE))
        elif (value := read(wire, SHARED_KEY)) is not None:
            before, middle, after = value.partition(SHARED_MIDDLE)
            if not (middle and re.fullmatch(rb"(<<<\|)*", before)
                    and re.fullmatch(rb"(\|>>>)*", after)):
                right = len(commonprefix([value.lstrip(b"<|"), SHARED_MIDDLE]))
                raise WrongValue(f"the value that all join to is torn: it has {len(value)} bytes, "
                                 f"and {right} of its middle are right")
            self.values_verified += 1
