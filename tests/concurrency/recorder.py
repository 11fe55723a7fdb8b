"""Clients that fight over a few keys, and note when each call started and ended."""

import itertools
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from random import Random

from concurrency.checker import Call
from support.bulk import count_stored, store_records
from support.server import Server, Wire

CLIENTS = 6
KEYS_PER_GROUP = 8
BATCHES_PER_VISIT = 30
VISITS_PER_SHAPE = 15
PREFIX_DELETES_PER_BATCH = 0.01
WEIGHTS = {"get": 35, "set": 15, "cas": 15, "incr": 15, "append": 6, "prepend": 6, "delete": 8}

Histories = dict[bytes, list[Call]]


def draw(random: Random, known_cas: int) -> Call:
    [verb] = random.choices(list(WEIGHTS), list(WEIGHTS.values()))
    if verb in ("incr", "append", "prepend"):
        return Call(verb, b"%d" % random.randrange(1, 10))
    if verb in ("get", "delete"):
        return Call(verb)
    number = b"%d" % random.randrange(10**9)
    # Now and then a value spans pages, and is read and joined outside the lock.
    [repeats] = random.choices([0, 20, 4000], [77, 20, 3])
    value = (b"x" + number) * repeats or number
    return Call(verb, value, known_cas if verb == "cas" else 0)


def request(key: bytes, call: Call) -> bytes:
    """In the meta protocol, where a write can tell the CAS that it gave the item."""
    if call.verb == "get":
        return b"mg %s v c\r\n" % key
    if call.verb == "delete":
        return b"md %s\r\n" % key
    if call.verb == "incr":
        return b"ma %s D%s v c\r\n" % (key, call.argument)
    modes = {"set": b"MS", "append": b"MA", "prepend": b"MP", "cas": b"C%d" % call.expected_cas}
    mode = modes[call.verb]
    return b"ms %s %d %s c\r\n%s\r\n" % (key, len(call.argument), mode, call.argument)


def answered(wire: Wire, call: Call, started: int) -> Call:
    status, *words = wire.line().decode().split()
    value = wire.reader.read(int(words[0]) + 2)[:-2] if status == "VA" else None
    cas = int(words[-1][1:]) if status in ("VA", "HD") and words else 0
    ended = time.monotonic_ns()
    return replace(call, started=started, ended=ended, status=status, value=value, cas=cas)


class Recorder:
    """All clients work on one group of keys, then the next, so that the others can go cold.

    Between visits, `ballast_bytes` of other items are stored under new keys.
    """

    def __init__(self, server: Server, groups: int = 1, ballast_bytes: int = 0) -> None:
        self.histories: Histories = defaultdict(list)
        self.server = server
        self._groups = groups
        self._ballast_bytes = ballast_bytes
        self._batch_numbers = itertools.count()
        self._seeds = itertools.count()

    def record(self, batches_each: int) -> None:
        """Adds to the histories."""
        with ThreadPoolExecutor(CLIENTS) as clients:
            randoms = [Random(next(self._seeds)) for _ in range(CLIENTS)]
            for calls in clients.map(lambda r: list(self._client(r, batches_each)), randoms):
                for key, call in calls:
                    self.histories[key].append(call)

    def _add_ballast(self, wire: Wire, visit: int) -> None:
        """Items that nobody read would never push out the keys under test."""
        prefix, numbers = b"ballast%d:" % visit, range(self._ballast_bytes // 350)
        store_records(wire, prefix, numbers, shape=visit // VISITS_PER_SHAPE % 4)
        for _ in range(2):
            count_stored(wire, prefix, numbers, reads=True)

    def _delete_group(self, wire: Wire, group: int) -> Iterator[tuple[bytes, Call]]:
        started = time.monotonic_ns()
        wire.send(b"delete_prefix %d:\r\n" % group)
        call = answered(wire, Call("delete_prefix"), started)
        assert call.status == "OK"
        return ((b"%d:%d" % (group, n), call) for n in range(KEYS_PER_GROUP))

    def _client(self, random: Random, batches: int) -> Iterator[tuple[bytes, Call]]:
        known_cas: dict[bytes, int] = defaultdict(lambda: 1)
        with self.server.connect() as wire:
            for _ in range(batches):
                visit, place = divmod(next(self._batch_numbers), BATCHES_PER_VISIT)
                if place == 0:
                    self._add_ballast(wire, visit)
                keys = [b"%d:%d" % (visit % self._groups, n) for n in range(KEYS_PER_GROUP)]
                if random.random() < PREFIX_DELETES_PER_BATCH:
                    yield from self._delete_group(wire, random.randrange(self._groups))
                # A pipeline holds a key once, so its own order need not be checked.
                batch = {key: draw(random, known_cas[key]) for key in keys}
                started = time.monotonic_ns()
                wire.send(b"".join(request(key, call) for key, call in batch.items()))
                for key, call in batch.items():
                    call = answered(wire, call, started)
                    known_cas[key] = call.cas or known_cas[key]
                    yield key, call
