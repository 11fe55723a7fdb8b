"""Random command sequences get the same replies from cuckood as from memcached.

The explained differences are listed in support/differential/commands.py.

CUCKOOD_TEST_MEMCACHED  The memcached to compare with; by default the one on PATH. From 1.6.45
                        on, the sequences also use what 1.6.18 lacks.
CUCKOOD_TEST_SEEDS      How many sequences to try in each dialect.
"""

import os
import re
from random import Random
from urllib.parse import unquote_to_bytes

import pytest

from support.bulk import set_request
from support.differential.binary_dialect import BINARY
from support.differential.classic_dialect import CLASSIC
from support.differential.comparison import Comparison, Side
from support.differential.meta_dialect import META
from support.records import record
from support.server import BIN, Server, Wire, memcached
from support.waiting import comes_true

pytestmark = [pytest.mark.sanitized, pytest.mark.exhaustive]

SEEDS = range(int(os.environ.get("CUCKOOD_TEST_SEEDS", 60)))


@pytest.fixture(scope="module")
def peer():
    with memcached(program=os.environ.get("CUCKOOD_TEST_MEMCACHED", "memcached")) as running:
        yield running


def is_recent(peer):
    return tuple(map(int, peer.stats()["version"].split("."))) >= (1, 6, 45)


def first_difference(dialect, connect, peer, seeds):
    comparison = Comparison(dialect, connect, peer.connect, recent_peer=is_recent(peer))
    for seed in seeds:
        if difference := comparison.search(seed):
            return seed, difference
    return None, None


@pytest.mark.parametrize("dialect", [CLASSIC, META, BINARY], ids=lambda dialect: dialect.name)
def test_random_sequences_get_the_replies_of_memcached(server, peer, dialect):
    seed, difference = first_difference(dialect, server.connect, peer, SEEDS)
    if difference:
        pytest.fail(f"seed {seed}, shortened, on an empty cache:\n{difference}", pytrace=False)


def between_writes(server, work):
    """Does the work before each write, whether of a pipeline or of the inspection after it."""

    class Interrupted(Wire):
        def send(self, data):
            work()
            super().send(data)

    return lambda: Interrupted(server.port)


@pytest.mark.parametrize("dialect", [CLASSIC, META, BINARY], ids=lambda dialect: dialect.name)
def test_they_do_so_when_the_items_are_compressed_between_writes(peer, dialect):
    fillers = range(150)
    compressed_items = []

    def compress_what_is_stored(wire):
        """Pages are compressed in order, so the earlier ones are done when the fillers are."""
        shape = len(compressed_items) // 40
        wire.send(b"".join(set_request(b"filler%d" % n, record(shape, n, 110), suffix=b" noreply")
                           for n in fillers))
        assert comes_true(lambda: int(wire.stats()["compress_items"]) > 20, pause=0.001)
        wire.send(b"".join(b"md filler%d q\r\n" % n for n in fillers))
        compressed_items.append(int(wire.stats()["compress_items"]))

    with Server("--compress", "-m", "16", "--shards", "1") as server, server.connect() as control:
        connect = between_writes(server, lambda: compress_what_is_stored(control))
        seed, difference = first_difference(dialect, connect, peer, SEEDS[::30])
        assert not difference, f"seed {seed}:\n{difference}"
        assert sum(compressed_items) > 10 and int(control.stats()["compress_trainings"]) > 1


def tiny_flash_options(folder):
    return *"-m 3 --eviction lru --shards 1 -o".split(), f"ext_path={folder / 'flash'}:2m"


def push_out_of_ram(server, wire):
    # Writers never wait for the disk, so items would be dropped if it fell behind.
    assert comes_true(lambda: server.thread_states("disk-writer") == {"S"}, pause=0.001)
    # The first moves the log on. The others are too large for its buffer, so they only fill RAM.
    sizes = [60_000] + 5 * [800_000]
    wire.send(b"".join(set_request(b"filler%d" % n, bytes(size)) for n, size in enumerate(sizes)))
    assert wire.reader.read(8 * len(sizes)) == b"STORED\r\n" * len(sizes)


def has_wrapped_often(stats):
    return int(stats["extstore_bytes_written"]) > 3 * int(stats["extstore_limit_maxbytes"])


@pytest.mark.parametrize("dialect", [CLASSIC, META, BINARY], ids=lambda dialect: dialect.name)
def test_they_do_so_when_the_items_are_on_a_disk_that_wraps(peer, dialect, tmp_path):
    with Server(*tiny_flash_options(tmp_path)) as server, server.connect() as control:
        connect = between_writes(server, lambda: push_out_of_ram(server, control))
        seed, difference = first_difference(dialect, connect, peer, SEEDS[::20])
        assert not difference, f"seed {seed}:\n{difference}"
        stats = control.stats()
    assert int(stats["get_extstore"]) > 200 and has_wrapped_often(stats)


def has_collided_and_recalled(stats, evictions):
    misses, recalls = int(stats["miss_from_extstore"]), int(stats["recache_from_extstore"])
    return evictions > 10 and misses > 10 and recalls > 0


@pytest.mark.parametrize("dialect", [CLASSIC, META, BINARY], ids=lambda dialect: dialect.name)
def test_they_do_so_when_fingerprints_collide_and_memcached_loses_the_same_keys(
    peer, dialect, tmp_path
):
    """Keys with one fingerprint evict each other, so each command is about only one key."""
    program = BIN / "restless-cuckood"
    if not program.exists():
        pytest.skip("the build has no server with short fingerprints")
    random = Random(1)
    is_recent_peer = is_recent(peer)
    drawn = (dialect.draw(random, is_recent_peer) for _ in range(4000))
    several_keys = re.compile(rb"gets? +\S+ +\S|gats? +\S+ +\S+ +\S")
    commands = (each for each in drawn if not several_keys.match(bytes(each.requests[0])))
    evictions = 0
    with (
        Server(*tiny_flash_options(tmp_path), command=[program],
               environment={"FINGERPRINT_BITS": "2"}) as server,
        server.connect() as control,
        Side(server.connect, dialect) as ours,
        Side(peer.connect, dialect) as theirs,
    ):
        for number, command in enumerate(commands):
            # The server's random seed decides which keys collide, and so how soon all has happened.
            if number >= 400 and has_collided_and_recalled(control.stats(), evictions):
                break
            push_out_of_ram(server, control)
            assert control.ask(b"lru_crawler metadump all\r\n") == b"OK\r\n"
            held = {
                unquote_to_bytes(line.split()[0][4:]) for line in iter(control.line, b"END\r\n")
            }
            if command.key not in held:
                evictions += theirs.inspector.ask(b"md %s\r\n" % command.key) == b"HD\r\n"
            assert ours.run([command], [command.key]) == theirs.run([command], [command.key])
        stats = control.stats()
    assert has_collided_and_recalled(stats, evictions) and has_wrapped_often(stats)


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
