"""What the random commands of every dialect are made of.

cuckood differs from memcached in the ways below, and in no other that these commands can show.

- Expiry is never early, so seconds left are compared to the nearest thousand and idle seconds
  not at all.
- CAS values are not one global sequence, so they are compared by order of first appearance.
- There is one slab class and a smaller item header, so `cls` and `size` are not compared.
- memcached pads a number that gets shorter. Numbers here keep their width, and those that do
  not are deleted before they can be read.
- memcached's arithmetic keeps or loses an item's marks, and `ma`'s new TTL and CAS, depending on
  who else refers to the item. It is followed by a write that clears the marks, and `ma` gets `T`
  or `E` only on an item that has just been stored.
- Before 1.6.22, memcached refuses a counter of 2^63 or more if a minus sign happens to follow it
  in memory. Counters get that large only beside a recent peer.
- memcached prints a number near 2^32 for `t` after a negative TTL, so `t` and `R` are not sent
  with one.
- memcached's `mg k` and `me` echo a key the way it was last stored, base64 or not. They are not
  sent for the key that goes as base64.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, unique
from random import Random

from support.binary import LONG_AGO, Request
from support.server import Wire

KEYS = (b"a", b"b", b"caf\xc3\xa9", b"k" * 250)
BASE64_KEY = b"coded"

# Stand-ins that each side replaces with its own values for the command's key.
CURRENT_CAS = 0xCA5CA5CA5CA5CA01
OLDER_CAS = 0xCA5CA5CA5CA5CA02
UNUSED_CAS = 2**63 - 1  # Above any that a server hands out, and below any that a client chooses.

TTL_STEP_SECONDS = 1000
EDGE_NUMBERS = (0, 1, 9, 10, 99, 2**32 - 1, 2**32, 2**63 - 1, 2**63, 2**64 - 2, 2**64 - 1)
TOO_LARGE = b"x" * (1 << 20)


@unique
class Kind(Enum):
    """What a command does, and its weight in the draw."""

    READ = 300
    WRITE = 350
    OVERSIZED_WRITE = 2
    TOUCH = 60
    DELETE = 70
    COUNT = 120
    COUNT_AT_AN_EDGE = 20
    FLUSH = 5
    MISTAKE = 30


@dataclass(frozen=True)
class Command:
    """Requests about one key that only make sense together."""

    key: bytes
    requests: Sequence[bytes | Request]


CasNamer = Callable[[int], int]


@dataclass(frozen=True)
class Dialect:
    name: str
    # The flag says whether the peer is recent enough for what memcached 1.6.18 lacks.
    draw: Callable[[Random, bool], Command]
    encode_cas: Callable[[int], bytes]
    # Sends a pipeline and returns its replies, with the explained differences levelled.
    exchange: Callable[[Wire, bytes, CasNamer], list[str]]


def kind(random: Random) -> Kind:
    return random.choices(list(Kind), [kind.value for kind in Kind])[0]


def number(random: Random) -> int:
    """Keeps its width under a sequence's worth of small deltas, and when joined to another."""
    return random.randrange(40_000, 60_000)


def small_delta(random: Random) -> int:
    return random.choice((0, 1, random.randrange(100)))


def edge_count(random: Random, recent_peer: bool) -> tuple[int, int]:
    """A counter's first value, and a delta that is added to it or taken from it."""
    while True:
        start, delta = random.choices(EDGE_NUMBERS, k=2)
        if recent_peer or max(start, (start + delta) % 2**64) < 2**63:
            return start, delta


def value(random: Random) -> bytes:
    """Text starts with a letter, so that joining it to a number never makes a padded number."""
    texts = (b"", b"x", b"y z", b"x\r\ny\x00\xff", b"x" * random.randrange(5000))
    return b"%d" % number(random) if random.random() < 0.5 else random.choice(texts)


def client_flags(random: Random) -> int:
    return random.choice((0, 0, 1, 256, 2**32 - 1))


def future_expiry(random: Random) -> int:
    unix_time = int(time.time()) + 5 * TTL_STEP_SECONDS
    return random.choice((0, 0, TTL_STEP_SECONDS, 3 * TTL_STEP_SECONDS, LONG_AGO - 1, unix_time))


def expiry(random: Random, past: Sequence[int] = (-1, LONG_AGO)) -> int:
    return random.choice(past) if random.random() < 0.08 else future_expiry(random)


def cas(random: Random) -> int:
    return random.choice((CURRENT_CAS, CURRENT_CAS, CURRENT_CAS, OLDER_CAS, UNUSED_CAS, 0))
