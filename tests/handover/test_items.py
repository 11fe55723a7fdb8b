"""What carries over, between servers of any shape."""

import os
import time

import pytest

from support.bulk import count_stored, set_request, store_all, store_records
from support.flash import count_right, figure, keys_of, store_unhurried
from support.handover import FILLED, await_log, key_options, replace_in_place, successor
from support.items import seconds_left, value_of
from support.records import record
from support.server import IS_SANITIZED, Server
from support.slow_link import SlowLink
from support.waiting import comes_true

pytestmark = pytest.mark.sanitized


@pytest.mark.skipif(IS_SANITIZED, reason="a sanitizer's own memory would count")
@pytest.mark.parametrize("count", [10, 10_000])
def test_large_pages_go_back_for_good_while_the_old_server_relays(tmp_path, count):
    options = "-m", "128", "-L", *key_options(tmp_path)
    with Server(*options) as old, old.connect() as wire:
        store_all(wire, b"k", range(count), 10_000)
        with successor(old, *options) as new:
            await_log(new, FILLED)
            # It takes the rest only when a core is idle.
            assert comes_true(lambda: new.memory_mib("VmRSS") > 124, seconds=180)
            assert count_stored(wire, b"k", range(count)) == count
            assert comes_true(lambda: old.memory_mib("VmRSS") <= 32)
            assert not comes_true(lambda: old.memory_mib("VmRSS") > 32, seconds=0.5)


def test_flags_lifetimes_cas_and_meta_state_carry_over():
    keys = b"plain", b"dated", b"read", b"stale", b"claimed", b"large"
    with Server() as old, old.connect() as wire:
        for request in (
            b"ms plain 1 F77 T1000\r\np\r\n", b"ms dated 1 T%d\r\nd\r\n" % (time.time() + 9000),
            b"ms read 1\r\nr\r\n", b"mg read\r\n", b"ms stale 1\r\ns\r\n", b"md stale I\r\n",
            b"mg stale\r\n", b"mg claimed N500\r\n", set_request(b"large", b"l" * 100_000),
        ):
            wire.ask(request)

        def describe():
            return [wire.ask(b"mg %s f c s h u\r\n" % key) for key in keys]

        before = describe()
        highest = int(wire.ask(b"ms gone 1 c\r\ng\r\n").split(b"c")[1])
        wire.ask(b"md gone\r\n")
        time.sleep(1.3)
        with replace_in_place(old, "--shards", "3"):
            assert wire.ask(b"mg plain l u\r\n") != b"HD l0\r\n"
            assert describe() == before and b"Z" in before[3] and b"Z" in before[4]
            assert 900 < seconds_left(wire, b"plain") < 1000 < seconds_left(wire, b"dated") < 9000
            assert int(wire.ask(b"ms gone 1 c\r\ng\r\n").split(b"c")[1]) > highest


def test_a_flush_that_is_pending_carries_over():
    with Server() as old, old.connect() as wire:
        store_all(wire, b"k", range(100), 10)
        assert wire.ask(b"flush_all 3\r\n") == b"OK\r\n"
        asked_at = time.monotonic()
        with replace_in_place(old):
            assert count_stored(wire, b"k", range(100)) == 100 or time.monotonic() > asked_at + 2.7
            time.sleep(max(asked_at + 3 - time.monotonic(), 0))
            assert count_stored(wire, b"k", range(100)) == 0


@pytest.mark.parametrize("command", [b"flush_all", b"delete_prefix a"])
def test_a_deletion_during_the_fill_covers_the_items_that_are_still_to_come(key, command):
    with Server(*key) as old, old.connect() as wire, SlowLink(old.port, 2e6) as link:
        for prefix in b"a", b"b":
            store_all(wire, prefix, range(20_000), 200)
        with successor(old, *key, through=link.address) as new:
            assert wire.ask(command + b"\r\n") == b"OK\r\n"
            assert wire.ask(set_request(b"a19999", b"fresh")) == b"STORED\r\n"
            link.bytes_per_second = 1e9
            await_log(new, FILLED)
            assert count_stored(wire, b"a", range(20_000)) == 1
            assert count_stored(wire, b"b", range(20_000)) == (20_000 if b" " in command else 0)
            assert value_of(wire, b"a19999") == b"fresh"


@pytest.mark.parametrize("eviction", ["adaptive", "lru"])
def test_a_smaller_successor_keeps_the_items_that_are_read(eviction):
    with Server("-m", "64", "--eviction", eviction) as old, old.connect() as wire:
        store_all(wire, b"k", range(150_000), 300)
        for _ in range(2):
            count_stored(wire, b"k", range(0, 150_000, 10), reads=True)
        with replace_in_place(old, "-m", "12", "--eviction", eviction):
            assert count_stored(wire, b"k", range(0, 150_000, 10)) == 15_000
            assert figure(wire, "curr_items") > 30_000


def test_a_smaller_successor_keeps_small_items_over_newer_large_ones():
    with Server("-m", "64") as old, old.connect() as wire:
        store_all(wire, b"login", range(5000), 200)
        store_all(wire, b"page", range(2500), 20_000)
        with replace_in_place(old, "-m", "12"):
            assert count_stored(wire, b"login", range(5000)) == 5000
            assert count_stored(wire, b"page", range(2400, 2500)) == 100


@pytest.mark.exhaustive
@pytest.mark.parametrize("options", [(), ("-M",)], ids=["evicting", "refusing"])
def test_a_full_cache_fits_in_a_successor_of_the_same_size(options):
    with Server(*options) as old, old.connect() as wire:
        wire.send(b"".join(b"ms k%d 273 q\r\n%s\r\n" % (n, b"v" * 273) for n in range(230_000)))
        wire.send(b"mn\r\n")
        while wire.line() != b"MN\r\n":
            pass
        before = figure(wire, "curr_items")
        with replace_in_place(old, *options):
            assert figure(wire, "curr_items") >= before * (1 if options else 0.99)


@pytest.mark.parametrize("compresses", [True, False])
def test_compressed_items_stay_so_if_the_successor_compresses(compresses):
    large = b"".join(record(0, n) for n in range(1000))
    with Server("--compress") as old, old.connect() as wire:
        wire.ask(set_request(b"large", large))
        store_records(wire, b"k", range(20_000))
        assert comes_true(lambda: figure(wire, "compress_items") > 15_000, seconds=90)
        with replace_in_place(old, *(["--compress"] if compresses else [])):
            assert (figure(wire, "compress_items") > 15_000) == compresses
            assert all(value_of(wire, b"k%d" % n) == record(0, n) for n in range(0, 20_000, 7))
            assert value_of(wire, b"large") == large


@pytest.mark.parametrize("disk", ["shared", "resized", "another", "none"])
def test_the_items_on_disk_carry_over(tmp_path, disk):
    path = tmp_path / "flash"
    keys = keys_of(b"k", 20_000)
    later = {"shared": f"-m 8 -o ext_path={path}:64m", "resized": f"-m 8 -o ext_path={path}:80m",
             "another": f"-m 8 -o ext_path={path}2:64m", "none": "-m 64"}[disk].split()
    with Server("-m", "8", "-o", f"ext_path={path}:64m") as old, old.connect() as wire:
        store_unhurried(wire, keys, 1000)
        assert wire.ask(b"delete_prefix k1\r\n") == b"OK\r\n"
        kept = [key for key in keys if not key.startswith(b"k1")]
        with replace_in_place(old, *later):
            if disk == "shared":
                assert figure(wire, "extstore_bytes_written") < 2_000_000, "they are not copied"
            assert count_right(wire, keys, 1000) == count_right(wire, kept, 1000) == len(kept)
    assert {file.name for file in tmp_path.iterdir()} <= {"flash", "flash2"}


def test_a_disk_that_was_taken_over_can_be_kept_over_a_restart(tmp_path):
    options = "-m", "8", "-o", f"ext_path={tmp_path}/flash:64m", "-e", f"{tmp_path}/snapshot"
    keys = keys_of(b"k", 20_000)
    with Server(*options) as old:
        with old.connect() as wire:
            store_unhurried(wire, keys, 1000)
        with replace_in_place(old, *options):
            assert not (tmp_path / "snapshot").exists(), "the old server saves nothing"
    with Server(*options) as later, later.connect() as wire:
        assert count_right(wire, keys, 1000) == len(keys)


def test_a_snapshot_that_is_older_than_the_handover_is_never_loaded(tmp_path):
    saving = "-e", str(tmp_path / "snapshot")
    with Server(*saving) as earlier, earlier.connect() as wire:
        wire.ask(set_request(b"k", b"old"))
    with Server() as old, old.connect() as wire, replace_in_place(old, *saving):
        assert wire.ask(b"mg k\r\n") == b"EN\r\n" and not (tmp_path / "snapshot").exists()


@pytest.mark.exhaustive
@pytest.mark.parametrize("in_place", [True, False], ids=["in-place", "move"])
def test_values_of_100_mb_move_and_are_relayed(key, in_place):
    options = "-m", "512", "-I", "128m", *key
    value = os.urandom(100_000_000)
    with Server(*options) as old, old.connect() as wire, old.connect() as uploader:
        assert wire.ask(set_request(b"first", value)) == b"STORED\r\n"
        uploader.send(set_request(b"second", value)[:-1000])
        with successor(old, *options, in_place=in_place):
            assert value_of(wire, b"first") == value
            assert uploader.ask(value[-998:] + b"\r\n") == b"STORED\r\n"
            assert value_of(uploader, b"second") == value
            assert not in_place or old.wait() == 0


@pytest.mark.exhaustive
def test_twenty_handovers_leak_nothing_and_no_lifetime_drifts(tmp_path):
    options = "-m", "16", "-t", "2", "-o", f"ext_path={tmp_path}/flash:64m"

    def footprint(server):
        assert comes_true(lambda: "tunnel" not in server.thread_names())
        return len(os.listdir(f"/proc/{server.process.pid}/fd")), server.memory_mib("VmRSS")

    server = Server(*options)
    try:
        with server.connect() as wire:
            wire.ask(set_request(b"on-disk", b"v" * 1000, ttl=1000))
            stored_at = time.monotonic()
            store_unhurried(wire, keys_of(b"k", 30_000), 1000)
            wire.ask(set_request(b"in-ram", b"v", ttl=1000))
            ages = {b"on-disk": stored_at, b"in-ram": time.monotonic()}
            footprints = []
            for _ in range(20):
                server = replace_in_place(server, *options)
                footprints.append(footprint(server))
            for name, since in ages.items():
                assert abs(1000 - (time.monotonic() - since) - seconds_left(wire, name)) < 1.3
            assert count_right(wire, keys_of(b"k", 30_000), 1000) == 30_000
    finally:
        server.stop()
    assert footprints[-1][0] == footprints[0][0]
    assert IS_SANITIZED or footprints[-1][1] < footprints[0][1] + 2
