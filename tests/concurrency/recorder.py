"""Clients that fight over a few keys, and note when each call started and ended."""

import itertools
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from random import Random

from concurrency.checker import Call
from concurrency.dialects import Binary, Meta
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


class Recorder:
    """All clients work on one group of keys, then the next, so that the others can go cold.

    Between visits, `ballast_bytes` of other items are stored under new keys.
    """

    def __init__(self, server: Server, groups: int = 1, ballast_bytes: int = 0) -> None:
        self.histories: Histories = defaultdict(list)
        self.server = server
        # The clients take turns at these. A binary one stores no ballast.
        self.dialects: Sequence[type[Meta]] = [Meta]
        self.other_server: Server | None = None  # Half of the clients use it.
        self.flushes = False
        self.deletes_prefixes = True
        self._groups = groups
        self._ballast_bytes = ballast_bytes
        self._batch_numbers = itertools.count()
        self._seeds = itertools.count()

    def record(self, batches_each: int) -> None:
        """Adds to the histories."""
        with ThreadPoolExecutor(CLIENTS) as clients:
            seeds = [next(self._seeds) for _ in range(CLIENTS)]
            for calls in clients.map(lambda seed: list(self._client(seed, batches_each)), seeds):
                for key, call in calls:
                    self.histories[key].append(call)

    def _add_ballast(self, wire: Wire, visit: int) -> None:
        """Items that nobody read would never push out the keys under test."""
        prefix, numbers = b"ballast%d:" % visit, range(self._ballast_bytes // 350)
        store_records(wire, prefix, numbers, shape=visit // VISITS_PER_SHAPE % 4)
        for _ in range(2):
            count_stored(wire, prefix, numbers, reads=True)

    def _clear(self, dialect: Meta, random: Random) -> Iterator[tuple[bytes, Call]]:
        is_flush = isinstance(dialect, Binary) or (self.flushes and random.random() < 0.2)
        if not (self.flushes if is_flush else self.deletes_prefixes):
            return iter(())
        group = None if is_flush else random.randrange(self._groups)
        call = dialect.clear(group)
        groups = range(self._groups) if group is None else [group]
        return ((b"%d:%d" % (each, n), call) for each in groups for n in range(KEYS_PER_GROUP))

    def _client(self, seed: int, batches: int) -> Iterator[tuple[bytes, Call]]:
        random = Random(seed)
        known_cas: dict[bytes, int] = defaultdict(lambda: 1)
        server = self.other_server if self.other_server and seed % 2 else self.server
        with server.connect() as wire:
            dialect = self.dialects[seed % len(self.dialects)](wire)
            for _ in range(batches):
                visit, place = divmod(next(self._batch_numbers), BATCHES_PER_VISIT)
                if place == 0 and not isinstance(dialect, Binary):
                    self._add_ballast(wire, visit)
                keys = [b"%d:%d" % (visit % self._groups, n) for n in range(KEYS_PER_GROUP)]
                if random.random() < PREFIX_DELETES_PER_BATCH:
                    yield from self._clear(dialect, random)
                # A pipeline holds a key once, so its own order need not be checked.
                batch = {key: draw(random, known_cas[key]) for key in keys}
                started = time.monotonic_ns()
                wire.send(b"".join(dialect.request(key, call) for key, call in batch.items()))
                for key, call in batch.items():
                    call = dialect.answered(call, started)
                    known_cas[key] = call.cas or known_cas[key]
                    yield key, call
