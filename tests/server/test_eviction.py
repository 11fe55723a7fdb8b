"""Eviction as a client sees it. tests/store has the miss ratios."""

import pytest

from support.bulk import count_stored, store_all
from support.server import Server
from support.waiting import comes_true

ITEMS_THAT_FIT = 15_000


@pytest.mark.parametrize("rule, share, survives", [
    ("adaptive", "1.00", True), ("lru", "1.00", True), ("s3fifo", "0.10", False),
])
def test_a_burst_into_a_cache_of_items_that_were_read(rule, share, survives):
    with Server("-m", "16", "--eviction", rule) as server, server.connect() as wire:
        store_all(wire, b"old", range(ITEMS_THAT_FIT), 1000)
        for _ in range(3):
            count_stored(wire, b"old", range(ITEMS_THAT_FIT), reads=True)
        store_all(wire, b"job", range(4500), 1000)

        assert (count_stored(wire, b"job", range(4500)) == 4500) == survives
        assert wire.stats()["eviction_share"] == share


def test_evicted_time_is_how_long_the_last_victim_was_idle():
    with Server("-m", "16") as server, server.connect() as wire:
        store_all(wire, b"old", range(ITEMS_THAT_FIT), 1000)
        assert wire.stats()["evicted_time"] == "0"
        assert comes_true(lambda: int(wire.stats("items")["items:1:age"]) >= 1)
        store_all(wire, b"new", range(3000), 1000)

        assert int(wire.stats()["evicted_time"]) >= 1
        assert int(wire.stats("items")["items:1:evicted_time"]) >= 1
