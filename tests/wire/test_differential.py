"""Random command sequences get the same replies from cuckood as from memcached.

The explained differences are listed in support/differential/commands.py.

CUCKOOD_TEST_MEMCACHED  The memcached to compare with; by default the one on PATH. From 1.6.45
                        on, the sequences also use what 1.6.18 lacks.
CUCKOOD_TEST_SEEDS      How many sequences to try in each dialect.
"""

import os

import pytest

from support.differential.binary_dialect import BINARY
from support.differential.classic_dialect import CLASSIC
from support.differential.comparison import Comparison
from support.differential.meta_dialect import META
from support.server import Wire, memcached

pytestmark = [pytest.mark.sanitized, pytest.mark.exhaustive]

SEEDS = range(int(os.environ.get("CUCKOOD_TEST_SEEDS", 60)))


@pytest.fixture(scope="module")
def peer():
    with memcached(program=os.environ.get("CUCKOOD_TEST_MEMCACHED", "memcached")) as running:
        yield running


def first_difference(dialect, connect, peer, seeds):
    version = tuple(map(int, peer.stats()["version"].split(".")))
    comparison = Comparison(dialect, connect, peer.connect, recent_peer=version >= (1, 6, 45))
    for seed in seeds:
        if difference := comparison.search(seed):
            return seed, difference
    return None, None


@pytest.mark.parametrize("dialect", [CLASSIC, META, BINARY], ids=lambda dialect: dialect.name)
def test_random_sequences_get_the_replies_of_memcached(server, peer, dialect):
    seed, difference = first_difference(dialect, server.connect, peer, SEEDS)
    if difference:
        pytest.fail(f"seed {seed}, shortened, on an empty cache:\n{difference}", pytrace=False)


@pytest.mark.parametrize(
    ("dialect", "prepend", "append", "culprit"),
    [
        (CLASSIC, b"prepend ", b"append ", "prepend "),
        (META, b" MP", b" MA", " MP"),
        (BINARY, b"\x80\x0f\x00\x01\x00\x00", b"\x80\x0e\x00\x01\x00\x00", "Op.PREPEND"),
    ],
    ids=["classic", "meta", "binary"],
)
def test_a_server_that_appends_when_told_to_prepend_is_caught_in_a_few_commands(
    server, peer, dialect, prepend, append, culprit
):
    class Muddled(Wire):
        def send(self, data):
            super().send(data.replace(prepend, append))

    _, difference = first_difference(dialect, lambda: Muddled(server.port), peer, range(60))
    assert culprit in str(difference)
    assert sum(map(len, difference.pipelines)) <= 8
