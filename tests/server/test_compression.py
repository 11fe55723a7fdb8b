"""--compress, as clients and operators see it."""

import random
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.binary import BinaryWire
from support.bulk import set_request, store_records
from support.items import value_of
from support.records import record
from support.server import CUCKOOD, IS_SANITIZED, Server, free_port
from support.waiting import comes_true
from support.web import fetch

pytestmark = pytest.mark.sanitized

VERSION_2 = Path(__file__).with_name("version-2.snapshot")
ALLOWANCE_MIB = 16
# Under a page, in two pages, and in many blocks.
VALUES = {b"small": record(0, 0), b"spilled": record(0, 0, 800), b"large": record(0, 0, 25_000)}


def start(*options):
    return Server("--compress", "-m", "32", "--shards", "1", *options)


def figure(wire, name):
    return float(wire.stats()[name])


def store_compressed(wire, values):
    """Returns when the server holds these, all compressed, and nothing else."""
    for key, value in values.items():
        assert wire.ask(b"ms %s %d F7\r\n%s\r\n" % (key, len(value), value)) == b"HD\r\n"
    # A page is compressed once it is full, and holds items of like size.
    fillers = [value for value in values.values() for _ in range(2 * 32_768 // len(value))]
    for number, value in enumerate(fillers, 3000):
        assert wire.ask(set_request(b"filler%d" % number, value)) == b"STORED\r\n"
    store_records(wire, b"filler", range(3000))
    assert comes_true(lambda: all(b"compressed" in wire.ask(b"me %s\r\n" % key) for key in values))
    wire.send(b"".join(b"md filler%d q\r\n" % n for n in range(3000 + len(fillers))))
    assert comes_true(lambda: figure(wire, "compress_items") == len(values))


def test_every_dialect_reads_what_was_written():
    with start() as server, server.connect() as wire, server.connect() as other:
        store_compressed(wire, VALUES)
        for key, value in VALUES.items():
            sized = b"%d" % len(value)
            for request, reply in [
                (b"get %s", b"VALUE %s 7 %s\r\n%s\r\nEND\r\n" % (key, sized, value)),
                (b"gat 0 %s", b"VALUE %s 7 %s\r\n%s\r\nEND\r\n" % (key, sized, value)),
                (b"mg %s s v f k", b"VA %s s%s f7 k%s\r\n%s\r\n" % (sized, sized, key, value)),
                (b"mg %s s", b"HD s%s\r\n" % sized),
                (b"incr %s 1", b"CLIENT_ERROR cannot increment or decrement non-numeric value\r\n"),
            ]:
                wire.send((request % key + b"\r\n") * 2)
                assert wire.reader.read(2 * len(reply)) == 2 * reply, request
            assert BinaryWire(other).value_of(key) == value
        keys = [*VALUES, b"large", b"absent", b"small"]
        found = (b"VALUE %s 7 %d\r\n%s\r\n" % (k, len(VALUES[k]), VALUES[k])
                 for k in keys if k in VALUES)
        reply = b"".join(found) + b"END\r\nMN\r\n"
        wire.send(b"get %s\r\nmn\r\n" % b" ".join(keys))
        assert wire.reader.read(len(reply)) == reply


def test_compressed_values_can_be_joined_to_and_counted_with():
    values = {verb + key: VALUES[key] for key in VALUES for verb in (b"append", b"prepend")}
    with start() as server, server.connect() as wire:
        store_compressed(wire, values | {b"padded": b"41" + b" " * 60})
        for key, value in VALUES.items():
            for verb, joined in (b"append", value + b"!"), (b"prepend", b"!" + value):
                assert wire.ask(b"%s %s 0 0 1\r\n!\r\n" % (verb, verb + key)) == b"STORED\r\n"
                assert value_of(wire, verb + key) == joined
        assert wire.ask(b"incr padded 1\r\n") == b"42\r\n"


def test_joining_to_a_huge_value_takes_many_turns_so_that_others_are_served():
    value = VALUES[b"large"] * 10
    with start("-I", "16m", "-m", "64") as server, server.connect() as wire:
        store_compressed(wire, {b"huge": value})
        turns_before = figure(wire, "conn_yields")
        assert wire.ask(b"append huge 0 0 1\r\n!\r\n") == b"STORED\r\n"
        assert figure(wire, "conn_yields") - turns_before > len(value) / 200_000
        assert value_of(wire, b"huge") == value + b"!"
        assert comes_true(lambda: figure(wire, "compress_items") == 1)


def test_readers_of_a_large_value_get_it_whole_within_the_limit_though_it_is_flushed():
    value = VALUES[b"large"] * 15
    with start("-I", "16m", "-m", "64") as server, server.connect() as wire, ExitStack() as stack:
        store_compressed(wire, {b"huge": value})
        readers = [stack.enter_context(server.connect()) for _ in range(12)]
        for reader in readers:
            assert reader.ask(b"mg huge v\r\n") == b"VA %d\r\n" % len(value)
        assert wire.ask(b"flush_all\r\n") == b"OK\r\n"
        with ThreadPoolExecutor(len(readers)) as threads:
            assert all(threads.map(lambda each: each.reader.read(len(value)) == value, readers))
        assert IS_SANITIZED or server.memory_mib() <= 64 + ALLOWANCE_MIB
        assert comes_true(lambda: figure(wire, "used_bytes") == 0)


@pytest.mark.skipif(IS_SANITIZED, reason="sanitizers use memory of their own")
@pytest.mark.parametrize(("limit", "threads"), [(9, 4), (16, 16)])
def test_the_memory_limit_holds_while_shapes_change(limit, threads):
    with Server("--compress", "-m", str(limit), "-t", str(threads)) as server:
        for shape in range(threads):  # The workers take connections in turn.
            with server.connect() as wire:
                store_records(wire, b"%d:" % shape, range(300_000 // threads), shape)
                wire.send(b"".join(b"mg %d:%d v\r\n" % (shape, n) for n in range(0, 20_000, 50)))
                wire.send(b"mn\r\n")
                while wire.line() != b"MN\r\n":
                    pass
        assert comes_true(lambda: int(server.stats()["compress_items"]) > 0)
        assert server.memory_mib() <= limit + ALLOWANCE_MIB


def test_stats_and_metrics_show_the_gain_and_its_cost():
    port = free_port()
    with start("--metrics-port", str(port)) as server, server.connect() as wire:
        store_compressed(wire, VALUES)
        assert wire.ask(set_request(b"short", b"1")) == b"STORED\r\n"
        for _ in range(5):
            value_of(wire, b"large")
        stats, metrics = wire.stats(), fetch(port, "/metrics")[1]
        assert wire.stats("settings")["compress"] == "yes"

    plain_bytes = sum(map(len, VALUES.values()))
    stored_bytes = plain_bytes - int(stats["compress_saved_bytes"])
    assert 0 < int(stats["bytes"]) - stored_bytes < 200
    assert float(stats["compress_ratio"]) == pytest.approx(plain_bytes / stored_bytes, abs=0.01)
    assert float(stats["compress_share"]) == 0.75
    assert all(float(stats[f"compress_{work}seconds"]) > 0 for work in ("", "expand_", "train_"))
    assert f"\ncuckood_compression_ratio {stats['compress_ratio']}\n" in metrics
    assert f"\ncuckood_compression_saved_bytes {stats['compress_saved_bytes']}\n" in metrics


@pytest.mark.exhaustive
@pytest.mark.parametrize(("fields", "rewrites"), [(10, 200_000), (1500, 2000)])
def test_a_full_cache_that_may_not_evict_takes_every_rewrite(fields, rewrites):
    def store(numbers, version):
        requests = [set_request(b"%d" % n, record(0, (n + version) % 500, fields)) for n in numbers]
        wire.send(b"".join(requests))
        return [n for n in numbers if wire.line() == b"STORED\r\n"]

    def is_full():
        before = len(stored)
        while len(added := store(range(len(stored), len(stored) + batch), 0)) == batch:
            stored.extend(added)
        return len(stored) == before and figure(wire, "compress_share") > 0.95

    batch, stored = 5000 // fields, []
    with Server("--compress", "-M", "-m", "16") as server, server.connect() as wire:
        assert comes_true(is_full)
        assert figure(wire, "compress_saved_bytes") > 8 << 20
        dice = random.Random(1)
        for _ in range(rewrites // batch):
            numbers = dice.sample(stored, batch)
            assert store(numbers, 500) == numbers


def test_it_is_off_by_default(wire):
    store_records(wire, b"k", range(3000))
    assert (wire.stats("settings")["compress"], figure(wire, "compress_memory_bytes")) == ("no", 0)


def test_too_little_memory_for_it_is_refused():
    run = subprocess.run([CUCKOOD, "--compress", "-m", "4", "-t", "4", "-l", "127.0.0.1", "-p",
                          str(free_port())], capture_output=True, text=True, timeout=60)
    assert run.returncode != 0 and "--compress needs -m 9 or more" in run.stderr


@pytest.mark.parametrize("options", [["--compress"], []], ids=["on", "off"])
def test_the_file_of_version_2_loads_whole(tmp_path, options):
    file = shutil.copy(VERSION_2, tmp_path / "snapshot")
    with Server("-e", str(file), *options) as server, server.connect() as wire:
        assert figure(wire, "compress_items") == (2 if options else 0)
        assert wire.ask(b"mg small f c\r\n") == b"HD f7 c11\r\n"
        assert value_of(wire, b"small") == b"the quick brown fox, " * 9
        assert value_of(wire, b"large") == b"jumps over the lazy dog, " * 4000
        assert value_of(wire, b"plain") == b"hello"
        assert figure(wire, "curr_items") == 3
