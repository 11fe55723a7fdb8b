"""-o ext_path, as clients and operators see it, on real files."""

import os
import random
import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.binary import BinaryWire
from support.bulk import set_request, store_all, store_records
from support.flash import (
    count_right, figure, keys_of, store_unhurried, value_for, wait_for_the_disk
)
from support.items import seconds_left, value_of
from support.programs import output_of
from support.records import record
from support.server import BIN, CUCKOOD, IS_SANITIZED, Server, ServerFailed, free_port
from support.waiting import comes_true
from support.web import fetch

pytestmark = pytest.mark.sanitized

KEYS = keys_of(b"k", 3000)
SIZE = 4000


@pytest.fixture
def start(tmp_path):
    def started(*options, size="64m", **more):
        return Server("-m", "8", "-o", f"ext_path={tmp_path / 'flash'}:{size}", *options, **more)

    return started


def push_out_of_ram(wire):
    store_unhurried(wire, keys_of(b"filler%d:" % figure(wire, "total_items"), 400), 20_000)


@pytest.mark.parametrize("size", [0, 30, 4000, 32_768, 200_000, 1_000_000])
def test_items_of_any_size_go_to_disk_and_come_back(start, size):
    keys = keys_of(b"k", 12)
    with start("--eviction", "lru") as server, server.connect() as wire:
        store_unhurried(wire, keys, size)
        push_out_of_ram(wire)
        assert count_right(wire, keys, size) == figure(wire, "recache_from_extstore") == len(keys)
        assert figure(wire, "curr_items") == len(keys) + 400


def test_every_kind_of_command_works_on_an_item_on_disk(start):
    large = value_for(b"large", 300_000)
    exchanges = [
        (b"add %s 0 0 1\r\nx", b"NOT_STORED", b"41"),
        (b"replace %s 0 0 1\r\nx", b"STORED", b"x"),
        (b"append %s 0 0 1\r\nx", b"STORED", b"41x"),
        (b"prepend %%s 0 0 %d\r\n%s" % (len(large), large), b"STORED", large + b"41"),
        (b"cas %s 0 0 1 77\r\nx", b"STORED", b"x"),
        (b"cas %%s 0 0 %d 77\r\n%s" % (len(large), large), b"STORED", large),
        (b"cas %s 0 0 1 78\r\nx", b"EXISTS", b"41"),
        (b"incr %s 1", b"42", b"42"),
        (b"touch %s 5000", b"TOUCHED", b"41"),
        (b"mg %s f c s h", b"HD f9 c77 s2 h0", b"41"),
        (b"md %s I", b"HD", ...),
        (b"delete %s", b"DELETED", None),
        (set_request(b"%s", bytes(2 << 20))[:-2], b"SERVER_ERROR object too large for cache", None),
    ]
    keys = keys_of(b"k", len(exchanges))
    with start("--eviction", "lru") as server, server.connect() as wire:
        for key in [*keys, b"binary"]:
            assert wire.ask(b"ms %s 2 F9 T1000 E77\r\n41\r\n" % key) == b"HD\r\n"
        push_out_of_ram(wire)
        wire.send(b"".join(each[0] % key + b"\r\n" for key, each in zip(keys, exchanges)))
        assert [wire.line()[:-2] for _ in keys] == [reply for _, reply, _ in exchanges]
        assert figure(wire, "get_extstore") >= len(keys) - 1
        for _ in range(2):
            push_out_of_ram(wire)
        for key, (_, _, value) in zip(keys, exchanges):
            if value is None:
                assert wire.ask(b"mg %s\r\n" % key) == b"EN\r\n"
            elif value is not ...:
                assert value_of(wire, key) == value
        assert seconds_left(wire, b"k8") > 4000 and 800 < seconds_left(wire, b"k0") <= 1000
        assert b" X" in wire.ask(b"mg k10\r\n")
        with server.connect() as other:
            assert BinaryWire(other).value_of(b"binary") == b"41"


def test_commands_that_need_no_value_leave_a_large_one_on_disk(start):
    exchanges = [
        (b"mg %s s f c h", b"HD s300000 f9 c77 h0"), (b"delete %s", b"DELETED"),
        (b"md %s C78", b"EX"), (b"md %s C77", b"HD"), (b"add %s 0 0 1\r\nx", b"NOT_STORED"),
        (b"replace %s 0 0 1\r\nx", b"STORED"), (b"cas %s 0 0 1 78\r\nx", b"EXISTS"),
        (b"cas %%s 0 0 99999 77\r\n%s" % bytes(99_999), b"STORED"),
    ]
    keys = keys_of(b"k", len(exchanges))
    with start("--eviction", "lru") as server, server.connect() as wire:
        for key in keys:
            assert wire.ask(b"ms %s 300000 F9 E77\r\n%s\r\n" % (key, bytes(300_000))) == b"HD\r\n"
            wait_for_the_disk(wire)
        push_out_of_ram(wire)
        wire.send(b"".join(each[0] % key + b"\r\n" for key, each in zip(keys, exchanges)))
        assert [wire.line()[:-2] for _ in keys] == [reply for _, reply in exchanges]
        assert wire.ask(b"me k0\r\n").endswith(b" fetch=yes cls=1 size=300030 held=disk\r\n")
        sizes = [wire.ask(b"mg %s s\r\n" % key).split()[-1] for key in keys]
        assert sizes == b"s300000 EN s300000 EN s300000 s1 s300000 s99999".split()
        assert figure(wire, "extstore_bytes_read") == 0


def test_a_deleted_prefix_stays_deleted_on_disk_and_after_a_restart(start, tmp_path):
    doomed, again = keys_of(b"k1", 1000), keys_of(b"k1-again", 100)
    with start("-e", str(tmp_path / "snapshot")) as server, server.connect() as wire:
        store_unhurried(wire, doomed + KEYS[2000:], SIZE)
        push_out_of_ram(wire)
        assert wire.ask(b"delete_prefix k1\r\n") == b"OK\r\n"
        assert count_right(wire, doomed[:300], SIZE) == 0
        assert wire.ask(b"me %s\r\n" % doomed[300]) == b"EN\r\n"
        store_unhurried(wire, again, SIZE)
        push_out_of_ram(wire)
    with start("-e", str(tmp_path / "snapshot")) as server, server.connect() as wire:
        assert count_right(wire, doomed[:600], SIZE) == 0
        assert wire.ask(b"lru_crawler metadump all\r\n") == b"OK\r\n"
        assert sum(line.startswith(b"key=k1") for line in iter(wire.line, b"END\r\n")) == len(again)
        assert count_right(wire, again + KEYS[2000:], SIZE) == 1100


def test_key_dumps_and_flushes_reach_the_disk(start):
    with start() as server, server.connect() as wire:
        store_unhurried(wire, KEYS, SIZE)
        assert wire.ask(b"lru_crawler metadump all\r\n") == b"OK\r\n"
        dumped = [line.split() for line in iter(wire.line, b"END\r\n")]
        assert {words[0] for words in dumped} == {b"key=" + key for key in KEYS}
        assert {words[-2] for words in dumped if len(words[0]) == 9} == {b"size=%d" % (SIZE + 25)}
        assert wire.ask(b"flush_all\r\n") == b"OK\r\n"
        assert count_right(wire, KEYS, SIZE) == figure(wire, "curr_items") == 0


def test_compressed_items_go_to_disk_too(start):
    with start("--compress", "-m", "20", "-t", "2", "--eviction", "lru", size="200m") as server:
        with server.connect() as wire:
            store_unhurried(wire, [b"large"], 900_000)
            store_records(wire, b"record", range(3000))
            assert comes_true(lambda: figure(wire, "compress_saved_bytes") > 1_300_000)
            for number in range(1000):
                request = set_request(b"%d" % number, random.randbytes(20_000))
                assert wire.ask(request) == b"STORED\r\n"
                wait_for_the_disk(wire)
            assert figure(wire, "compress_items") < 1500
            assert count_right(wire, [b"large"], 900_000) == 1
            assert all(value_of(wire, b"record%d" % n) == record(0, n) for n in range(0, 3000, 9))


def test_small_items_stay_off_the_disk_if_told(start):
    with start("-o", "ext_item_size=30000") as server, server.connect() as wire:
        push_out_of_ram(wire)
        assert figure(wire, "extstore_objects_written") == 0
        assert wire.ask(b"extstore item_size 512\r\n") == b"OK\r\n"
        assert wire.ask(b"extstore low_ttl 60\r\n") == b"OK\r\n"
        assert wire.ask(b"extstore pears 1\r\n") == b"ERROR\r\n"
        push_out_of_ram(wire)
        assert figure(wire, "extstore_objects_written") > 300


def test_several_private_files_are_one_disk_and_the_log_names_other_settings(start, tmp_path):
    second = tmp_path / "second"
    second.write_bytes(b"old")
    with start("-o", f"ext_path={second}:7M:lowttl,ext_page_size=64", size="7m") as server:
        with server.connect() as wire:
            store_unhurried(wire, KEYS, SIZE)
            assert count_right(wire, KEYS, SIZE) == len(KEYS)
        assert "ignoring -o ext_page_size" in server.log()
    for file in second, tmp_path / "flash":
        assert (file.stat().st_mode & 0o777, file.stat().st_size) == (0o600, 7 << 20)


@pytest.mark.parametrize(("setting", "cause"), [
    ("flash:64m", "in use by another server"), ("absent/file:64m", "No such file"),
    (".:64m", "Is a directory"), ("huge:64t", "has room for"), ("file", "a file and a size"),
    ("file:64m:pears", "a file and a size"),
])
def test_an_unusable_file_stops_the_start_with_one_line(start, tmp_path, setting, cause):
    with start():
        run = subprocess.run([CUCKOOD, "-l", "127.0.0.1", "-p", str(free_port()), "-o",
                              f"ext_path={tmp_path}/{setting}"], capture_output=True, text=True,
                             timeout=60)
    assert run.returncode == 1 and cause in run.stderr and len(run.stderr.splitlines()) == 1
    assert [file.name for file in tmp_path.iterdir()] == ["flash"]


def test_its_figures_are_in_the_metrics(start):
    port = free_port()
    with start("--metrics-port", str(port)) as server, server.connect() as wire:
        store_unhurried(wire, KEYS, SIZE)
        count_right(wire, KEYS[:10], SIZE)
        assert "\nmemcached_extstore_objects_read_total 10\n" in fetch(port, "/metrics")[1]
        assert int(wire.stats("extstore")["0:bytes"]) > 4_000_000


@pytest.mark.skipif(IS_SANITIZED, reason="sanitizers use memory of their own")
def test_the_memory_limit_holds_with_a_full_index_and_large_values(start):
    with start("-m", "16", size="256m") as server, server.connect() as wire:
        store_all(wire, b"small", range(1_300_000), 1)
        assert figure(wire, "extstore_memory_bytes") > 11 << 20
        store_unhurried(wire, keys_of(b"large", 40), 1_000_000)
        assert count_right(wire, keys_of(b"large", 40), 1_000_000) > 30
        assert server.memory_mib() <= 16 + 16


def test_items_on_disk_survive_a_clean_restart_and_nothing_else(start, tmp_path):
    snapshot = tmp_path / "snapshot"

    def kept(*options, **more):
        with start(*options, **more) as server, server.connect() as wire:
            found = count_right(wire, KEYS[:500], SIZE)
            store_unhurried(wire, KEYS, SIZE)
            push_out_of_ram(wire)
            push_out_of_ram(wire)
        return found

    warm = "-e", str(snapshot), "--eviction", "lru"
    assert kept(*warm) == 0
    older = shutil.copy(snapshot, tmp_path / "older")
    with pytest.raises(ServerFailed):
        start(*warm, "-o", f"ext_path={tmp_path / 'absent/file'}:1m")
    assert kept(*warm, "--shards", "3") == 500
    shutil.copy(older, snapshot)
    assert kept(*warm) == 0, "the snapshot is not the one that closed the file"
    assert kept() == kept(*warm) == 0, "another server used the file in between"
    assert kept(*warm, size="65m") == 0


@pytest.mark.exhaustive
@pytest.mark.parametrize(("items", "size", "all_fit"), [(3000, 4000, True), (500_000, 1, False)])
def test_a_restart_with_less_memory_logs_what_it_lost(start, tmp_path, items, size, all_fit):
    warm = "-e", str(tmp_path / "snapshot")
    with start(*warm, "-m", "16") as server, server.connect() as wire:
        store_unhurried(wire, keys_of(b"k", items), size)
        saved = figure(wire, "curr_items")
    assert f"saved {saved} items" in server.log()
    with start(*warm) as server, server.connect() as wire:
        # A full cache goes on evicting after the load, to have free pages ready for writes.
        stats = wire.stats()
        kept = int(stats["curr_items"]) + int(stats["extstore_objects_evicted"])
        assert (kept == saved) == all_fit
        logged = re.search(r"loaded (\d+) items.* (\d+) that did not fit", server.log())
        assert int(logged[1]) == pytest.approx(kept, rel=0.01)
        assert int(logged[1]) + int(logged[2]) == saved


@pytest.mark.parametrize(("largest", "warns"), [("1m", False), ("32m", True)])
def test_the_log_warns_if_large_items_leave_no_room_for_the_index(start, largest, warns):
    with start("-m", "64", "-I", largest) as server, server.connect() as wire:
        assert ("raise -m or lower -I" in server.log()) == warns
        assert int(wire.stats("settings")["ext_wbuf_size"]) == (16 if warns else 4) << 20


def test_the_files_that_release_0_2_wrote_load_whole(tmp_path):
    for name in "version-2-flash.snapshot", "version-1.flash":
        shutil.copy(Path(__file__).with_name(name), tmp_path)
    with Server("-e", str(tmp_path / "version-2-flash.snapshot"),
                "-o", f"ext_path={tmp_path / 'version-1.flash'}:1m") as server:
        with server.connect() as wire:
            assert wire.ask(b"mg small f c\r\n") == b"HD f7 c11\r\n"
            assert value_of(wire, b"small") == b"hello"
            assert value_of(wire, b"large") == value_for(b"large", 40_000)
            expires_at = time.time() + seconds_left(wire, b"large")
            assert expires_at == pytest.approx(2_140_000_000, abs=20)
            assert figure(wire, "recache_from_extstore") == 2
            for key in b"stale", b"stale-in-ram":
                assert wire.ask(b"mg %s v\r\n" % key) + wire.line() == b"VA 3 X W\r\nold\r\n"
            assert wire.ask(b"mg placeholder s N300\r\n") == b"HD s0 W\r\n"
            assert wire.ask(b"get gone:1 gone:2\r\n") == b"END\r\n"
            assert value_of(wire, b"gone:again") == b"new"
            assert figure(wire, "curr_items") == 6


@pytest.mark.exhaustive
def test_a_kill_at_any_point_around_a_restart_never_brings_an_old_value_back(start, tmp_path):
    dice = random.Random(1)
    warm = "-e", str(tmp_path / "snapshot")
    has_saved, may_lack_disk, counts_kept = False, False, []
    # Every third stop is clean, so that warm starts are certain to be among them.
    for size in range(SIZE, SIZE + 12):
        with start(*warm) as server, server.connect() as wire:
            counts_kept.append(count_right(wire, KEYS[::7], size - 1))
            assert counts_kept[-1] == (len(KEYS[::7]) if has_saved else 0) or may_lack_disk
            store_unhurried(wire, KEYS, size)
            if size % 3 != 0:
                server.tell_to_end()
                time.sleep(dice.choice([0.002, 0.01, 0.05, 0.2]) * dice.random())
                server.kill()
        # A start that is killed may have opened the flash file, but not yet the snapshot.
        if may_lack_disk := size % 3 == 1:
            start(*warm, awaits_service=False).kill()
        has_saved = (tmp_path / "snapshot").exists()
    assert len(KEYS[::7]) in counts_kept and 0 in counts_kept[1:]


def test_many_clients_that_only_read_lose_nothing(start):
    keys, size = keys_of(b"k", 60), 1_500_000

    def read_all(number):
        with server.connect() as reader:
            for key in random.Random(number).sample(keys, 20):
                count_right(reader, [key], size)

    with start("-m", "48", "-I", "2m", size="256m") as server, server.connect() as wire:
        store_unhurried(wire, keys, size)
        with ThreadPoolExecutor(24) as threads:
            list(threads.map(read_all, range(24)))
        assert sum(count_right(wire, [key], size) for key in keys) == len(keys)


def test_a_prefix_can_be_deleted_for_each_of_twenty_thousand_users(start):
    keys = [b"user:%d:cart" % number for number in range(21_000)]
    with start() as server, server.connect() as wire:
        store_unhurried(wire, keys, 500)
        wire.send(b"".join(b"delete_prefix user:%d: noreply\r\n" % n for n in range(19_900)))
        for number in range(19_900, 20_000):
            assert wire.ask(b"delete_prefix user:%d:\r\n" % number) == b"OK\r\n"
        assert count_right(wire, keys[:20_000], 500) == 0
        assert count_right(wire, keys[20_000:], 500) == 1000


@pytest.mark.skipif(IS_SANITIZED, reason="sanitizers use memory of their own")
@pytest.mark.parametrize("largest", ["1m", "32m"])
def test_an_item_that_no_longer_fits_in_ram_is_given_up_once(start, tmp_path, largest):
    warm = "-e", str(tmp_path / "snapshot"), "--eviction", "lru"
    with start(*warm, "-m", "160", "-I", "32m", size="512m") as server, server.connect() as wire:
        store_unhurried(wire, keys_of(b"huge", 6), 30_000_000)
        store_unhurried(wire, keys_of(b"small", 20_000), 1000)
    with start(*warm, "-m", "64", "-I", largest, size="512m") as server, server.connect() as wire:
        for key in keys_of(b"huge", 6) * 2:
            count_right(wire, [key], 30_000_000)
        assert figure(wire, "get_extstore") <= 12
        assert count_right(wire, keys_of(b"small", 20_000), 1000) == 20_000
        assert server.memory_mib() <= 64 + 16


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting needs root")
class TestASmallFileSystem:
    @pytest.fixture
    def volume(self, tmp_path):
        output_of("mount", "-t", "tmpfs", "-o", "size=64m", "volume", tmp_path)
        yield tmp_path
        output_of("umount", tmp_path)

    def test_files_that_do_not_fit_together_are_refused_and_left_as_they_were(self, volume, start):
        (volume / "flash").write_bytes(b"old")
        with pytest.raises(ServerFailed, match="needs 70 MB with the files beside it"):
            start("-o", f"ext_path={volume / 'second'}:35m", size="35m")
        assert [(file.name, file.read_bytes()) for file in volume.iterdir()] == [("flash", b"old")]

    def test_a_file_that_nearly_fits_gets_what_does_at_every_start(self, volume, start):
        warm = "-e", str(volume / "snapshot"), "-m", "2", "-I", "100k"
        with start(*warm, size="65m") as server, server.connect() as wire:
            store_unhurried(wire, KEYS[:100], SIZE)
            assert "has 63 MB, since its file system has no room for 65 MB" in server.log()
        with start(*warm, size="65m") as server, server.connect() as wire:
            assert count_right(wire, KEYS[:100], SIZE) == 100
            assert "has 63 MB" in server.log() and "left out, since" not in server.log()


@pytest.mark.skipif(IS_SANITIZED, reason="a sanitizer must be the first library to be loaded")
class TestAFaultyDisk:
    @pytest.fixture
    def fault(self, tmp_path):
        return tmp_path / "fault"

    @pytest.fixture
    def server(self, start, fault):
        variables = {"LD_PRELOAD": str(BIN / "libfaulty_disk.so"), "DISK_FAULT_FILE": str(fault)}
        with start("-t", "1", environment=variables) as running:
            with running.connect() as wire:
                store_unhurried(wire, KEYS, SIZE)
            yield running
            fault.write_text("")

    @pytest.mark.parametrize("kind", ["failed", "short", "misplaced"])
    @pytest.mark.parametrize("work", ["reads", "writes"])
    def test_gives_misses_that_are_counted_and_logged(self, server, wire, fault, kind, work):
        fault.write_text(f"{kind}-{work}")
        store_unhurried(wire, KEYS, SIZE + 1)
        assert count_right(wire, KEYS[:500], SIZE + 1) < 500
        assert figure(wire, "extstore_io_errors") + figure(wire, "badcrc_from_extstore") > 0
        assert 1 <= server.log().count("warning") < 30

    def test_that_is_slow_gives_the_item(self, wire, fault):
        fault.write_text("slow-reads")
        assert count_right(wire, KEYS[:4], SIZE) == 4

    def test_that_is_stuck_delays_only_its_readers_and_then_misses(self, server, wire, fault):
        fault.write_text("stuck-reads")
        with server.connect() as waiting:
            waiting.send(b"mg k0 v\r\nmn\r\n")
            assert count_right(wire, KEYS[-10:], SIZE) == 10
            assert figure(wire, "get_misses") == 0
            assert waiting.line() + waiting.line() == b"EN\r\nMN\r\n"
        fault.write_text("")
        assert count_right(wire, KEYS[:2], SIZE) == 2
        assert "in time" in server.log()

    def test_that_is_stuck_lets_no_old_value_outlive_its_change(self, wire, fault):
        fault.write_text("stuck-reads")
        wire.send(b"delete k0\r\nreplace k1 0 0 1\r\nx\r\nadd k2 0 0 1\r\nx\r\nget k3\r\n")
        assert [wire.line() for _ in range(4)] == [
            b"NOT_FOUND\r\n", b"NOT_STORED\r\n", b"NOT_STORED\r\n", b"END\r\n"]
        fault.write_text("")
        assert [count_right(wire, [key], SIZE) for key in KEYS[:4]] == [0, 0, 1, 1]

    @pytest.mark.parametrize("dump", [b"lru_crawler metadump all", b"stats cachedump 1 0"])
    def test_that_is_stuck_ends_a_dump_with_an_error(self, wire, fault, dump):
        fault.write_text("stuck-reads")
        wire.send(dump + b"\r\n")
        while (line := wire.line()).startswith((b"OK", b"key=", b"ITEM ")):
            pass
        assert line == b"SERVER_ERROR the disk did not answer, so the dump is incomplete\r\n"

    def test_that_is_too_slow_for_its_readers_loses_nothing(self, server, wire, fault):
        def read(first):
            with server.connect() as reader:
                return count_right(reader, KEYS[first:first + 4], SIZE)

        fault.write_text("slow-reads")
        with ThreadPoolExecutor(30) as threads:
            assert sum(threads.map(read, range(0, 120, 4))) < 120
        fault.write_text("")
        assert count_right(wire, KEYS, SIZE) == len(KEYS)

    def test_that_cannot_write_holds_up_no_writer(self, wire, fault):
        fault.write_text("stuck-writes")
        store_all(wire, b"more", range(5000), SIZE)
        assert figure(wire, "extstore_objects_dropped") > 0
