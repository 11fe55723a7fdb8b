"""cuckoo-cli copy and record, from memcached and from cuckood."""

import json
import random
import re
import signal
import subprocess
import time
from base64 import b64encode
from contextlib import contextmanager
from urllib.parse import unquote_to_bytes

import pytest

from support.bulk import count_stored, set_request, store_all
from support.certificates import Authority
from support.flash import count_right, figure, keys_of, store_unhurried
from support.items import seconds_left, value_of
from support.server import BIN, IS_SANITIZED, TIMEOUT_SECONDS, Server, memcached
from support.waiting import comes_true

CLI = BIN / "cuckoo-cli"


@pytest.fixture(params=[memcached, Server], ids=["memcached", "cuckood"])
def source(request):
    with request.param("-I", "2m") as running:
        yield running


def copy(*arguments, **more):
    return subprocess.run([CLI, "copy", *arguments], capture_output=True, text=True, timeout=120,
                          **more)


@contextmanager
def in_background(*arguments):
    with subprocess.Popen([CLI, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def contents(server):
    """Each key's value and flags, and separately its seconds left."""
    with server.connect() as wire:
        wire.send(b"lru_crawler metadump hash\r\n")
        lines = [line for line in iter(wire.line, b"END\r\n") if line != b"OK\r\n"]
        items, lifetimes = {}, {}
        for key in (unquote_to_bytes(line.split()[0][4:]) for line in lines):
            word = b64encode(key) + b" b" if len(key) < 100 else key
            _, size, flags, left = wire.ask(b"mg %s v f t\r\n" % word).split()
            items[key], lifetimes[key] = (wire.reader.read(int(size) + 2), flags), int(left[1:])
        return items, lifetimes


def assert_same(source, target, but=()):
    (ours, our_lives), (theirs, their_lives) = contents(source), contents(target)
    for key in but:
        for each in ours, our_lives, theirs, their_lives:
            each.pop(key, None)
    assert ours == theirs and our_lives == pytest.approx(their_lives, abs=2)


def test_items_arrive_with_flags_and_lifetimes_and_the_targets_own_stay(source, server, wire):
    with source.connect() as old:
        store_all(old, b"many", range(3000), 50, ttl=1000)
        store_all(old, b"large", range(3), 900_000)
        store_all(old, b"huge", range(2), 1_500_000)
        for key in b"two words\r\n\0", bytes(range(128, 200)), b"%41\\":
            old.ask(b"ms %s 0 b F4294967295\r\n\r\n" % b64encode(key))
        old.ask(set_request(b"\xff" * 250, b"far", int(time.time()) + 90 * 86400))
        changes = [old.stats()[name] for name in ("cmd_set", "delete_hits", "cmd_touch")]
        for key in b"many7", b"huge0":
            wire.ask(set_request(key, b"mine"))

        result = copy(source.address, server.address)
        assert (result.returncode, result.stdout) == (
            0, "copied 3006, expired 0, too large 2, failed 0, already there 1\n")
        assert [old.stats()[name] for name in ("cmd_set", "delete_hits", "cmd_touch")] == changes
    assert value_of(wire, b"many7") == value_of(wire, b"huge0") == b"mine"
    assert_same(source, server, but=[b"many7", b"huge0", b"huge1"])


def test_following_carries_over_changes_but_spares_what_others_wrote(source, server, wire):
    dice = random.Random(1)
    theirs = [b"k:replaced", b"k:deleted", b"k:only-here"]
    with source.connect() as old:
        store_all(old, b"k:", range(500), 10)
        for key in *theirs[:2], b"other":
            old.ask(set_request(key, b"old"))
        options = "--follow", "--prefix=k:"
        with in_background("copy", source.address, server.address, *options) as run:
            assert comes_true(lambda: wire.stats()["curr_items"] == "502")
            for key in theirs:
                wire.ask(set_request(key, b"mine"))
            old.ask(set_request(theirs[0], b"newer"))
            old.ask(b"delete %s\r\n" % theirs[1])
            until = time.monotonic() + 1.5
            while time.monotonic() < until:
                key = b"k:%d" % dice.randrange(1000)
                old.ask(dice.choice([set_request(key, dice.randbytes(9), dice.choice([0, 500])),
                                     b"delete %s\r\n" % key, b"touch %s 9000\r\n" % key]))
            run.send_signal(signal.SIGINT)
            assert run.wait(TIMEOUT_SECONDS) == 0
    assert [value_of(wire, key) for key in theirs] == [b"mine"] * 3
    assert wire.ask(b"mg other\r\n") == b"EN\r\n"
    assert_same(source, server, but=[*theirs, b"other"])


def test_following_undoes_a_lifetime_that_no_listing_showed(source, server, wire):
    with source.connect() as old:
        store_all(old, b"k", range(300), 10)
        with in_background("copy", source.address, server.address, "--follow", "--rate=200") as run:
            for copied, ttl in (1, 9000), (100, 0):
                assert comes_true(lambda: figure(wire, "curr_items") >= copied)
                for key in keys_of(b"k", 300):
                    assert old.ask(b"touch %s %d\r\n" % (key, ttl)) == b"TOUCHED\r\n"
            run.send_signal(signal.SIGINT)
            assert run.wait(TIMEOUT_SECONDS) == 0
    assert_same(source, server)


@pytest.mark.parametrize("lost", ["source", "target"])
def test_a_lost_connection_fails_clearly_and_a_second_run_completes(server, lost):
    with Server() as source, Server() as target:
        for each in source, server:
            with each.connect() as old:
                store_all(old, b"k", range(2000), 10)
        with in_background("copy", source.address, target.address, "--rate=200") as run:
            assert comes_true(lambda: target.stats()["curr_items"] != "0")
            victim, survivor = (source, target) if lost == "source" else (target, server)
            victim.kill()
            complaint = run.communicate(timeout=TIMEOUT_SECONDS)[1]
        assert run.returncode == 3 and f"the {lost} {victim.address}" in complaint
        if lost == "source":
            assert copy(server.address, survivor.address).returncode == 0
            assert_same(server, survivor)


def test_each_side_has_its_own_login_and_tls(tmp_path):
    authority = Authority(tmp_path / "ca")
    (tmp_path / "old").write_text("old:one\n")
    (tmp_path / "new").write_text("new:two\n")
    secrets = {"CUCKOO_SOURCE_PASSWORD": "one", "CUCKOO_TARGET_PASSWORD": "two"}
    with (
        memcached("-Y", str(tmp_path / "old")) as source,
        Server("-Y", tmp_path / "new", *authority.issue("server").server_options()) as target,
        source.connect() as old,
    ):
        old.ask(set_request(b"login", b"old one"))
        store_all(old, b"k", range(5), 10)
        options = ["--source-user=old", "--target-user=new",
                   f"--target-tls-ca={authority.certificate}"]
        result = copy(source.address, target.address, *options, env=secrets)
        assert result.stdout.startswith("copied 5,")
        refused = copy(source.address, target.address, "--user=old", env=secrets)
        assert refused.returncode == 2 and "--source-user" in refused.stderr


@pytest.mark.parametrize("options", [[], ["--hash-keys"]], ids=["plain", "hashed"])
def test_a_recording_of_a_warm_server_replays_with_its_hit_ratio(source, tmp_path, options):
    def bench(*arguments, connections=1):
        command = [BIN / "cuckoo-bench", "-s", source.address, f"-c{connections}", "--json=-",
                   *arguments]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    load = (
        "--look-aside --zipf 0.9 --keys 20k --value-size 10-300 -w 10% --rate 10k -n 4000".split()
    )
    bench(*load)
    trace = tmp_path / "trace.csv"
    with in_background("-s", source.address, "record", trace, *options) as recorder:
        def is_recording():
            with source.connect() as wire:
                wire.ask(b"get probe\r\n")
            return trace.exists() and ",get," in trace.read_text()

        assert comes_true(is_recording, pause=0.2)
        original = bench(*load, "--seed=2")
        assert comes_true(lambda: trace.read_text().count(",set,") == original["counts"]["writes"])
        recorder.send_signal(signal.SIGINT)
        assert "dropped 0 lines" in recorder.communicate(timeout=TIMEOUT_SECONDS)[1]
    assert ("key%3A" in trace.read_text()) == (not options)
    # So fast that requests on different connections overtake each other.
    for pace in "--closed-loop", "--rate=2M":
        replayed = bench("--trace", trace, pace, connections=20)
        assert 0.3 < original["hit_ratio"] == pytest.approx(replayed["hit_ratio"], abs=0.01)
        with source.connect() as wire:
            wire.ask(b"flush_all\r\n")


def test_a_full_memcached_that_may_not_evict_keeps_its_own_items(server, wire):
    store_all(wire, b"k", range(20_000), 1000)
    with memcached("-m", "8", "-M") as target, target.connect() as own:
        store_all(own, b"k", range(100), 990)
        assert "already there 100" in copy(server.address, target.address).stdout
        assert {len(value_of(own, b"k%d" % number)) for number in range(100)} == {990}


def test_placeholders_stay_behind_and_a_target_that_is_too_small_is_named(server, wire):
    store_all(wire, b"k", range(5000), 1000)
    with Server("-m", "2") as target:
        assert "the target is full" in copy(server.address, target.address).stderr
        wire.ask(b"mg awaited N30\r\n")
        assert "copied 0, expired 1" in copy(server.address, target.address, "--prefix=a").stdout


def test_a_session_that_is_kept_alive_on_the_target_outlasts_the_sources(server, wire):
    with Server() as source, source.connect() as old:
        old.ask(set_request(b"session", b"v", 2))
        with in_background("copy", source.address, server.address, "--follow") as run:
            assert comes_true(lambda: wire.ask(b"touch session 3600\r\n") == b"TOUCHED\r\n")
            assert comes_true(lambda: old.ask(b"mg session\r\n") == b"EN\r\n")
            run.send_signal(signal.SIGINT)
            assert run.wait(TIMEOUT_SECONDS) == 0
    assert value_of(wire, b"session") == b"v"


def test_a_second_run_updates_and_deletes_its_own_items_only(source, server, wire):
    with source.connect() as old:
        store_all(old, b"k", range(6), 10)
        assert copy(source.address, server.address).returncode == 0
        for key in b"k0", b"k1", b"new":
            old.ask(set_request(key, b"changed"))
        for request in b"delete k2", b"delete k3", b"touch k4 5000":
            old.ask(request + b"\r\n")
    for key in (theirs := [b"k1", b"k3", b"only-here"]):
        wire.ask(set_request(key, b"mine"))

    result = copy(source.address, server.address)
    assert (result.returncode, result.stdout) == (
        0, "copied 1, expired 0, too large 0, failed 0, already there 3, updated 1, deleted 1\n")
    assert [value_of(wire, key) for key in theirs] == [b"mine"] * 3
    assert_same(source, server, but=theirs)


def test_an_update_changes_the_cas_that_a_client_holds(source, server, wire):
    with source.connect() as old:
        old.ask(set_request(b"k", b"first"))
        copy(source.address, server.address)
        cas = int(wire.ask(b"mg k c\r\n").removeprefix(b"HD c"))
        old.ask(set_request(b"k", b"second"))
        copy(source.address, server.address)
    assert cas < 2**53 and wire.ask(b"ms k 1 C%d\r\nv\r\n" % cas) == b"EX\r\n"


def test_a_copy_deletes_nothing_of_another_source_or_prefix(source, server, wire):
    with Server() as other, other.connect() as second, source.connect() as first:
        first.ask(set_request(b"a", b"first"))
        for key in b"b", b"c":
            second.ask(set_request(key, b"second"))
        for arguments in [source.address], [other.address], [other.address, "--prefix=b"]:
            assert copy(*arguments, server.address).returncode == 0
    assert set(contents(server)[0]) == {b"a", b"b", b"c"}


@pytest.mark.parametrize("option", ["-C", "-X"])
def test_a_target_that_cannot_tell_earlier_copies_fails_if_any_differs(server, wire, option):
    store_all(wire, b"k", range(3), 10)
    with Server(option) as target:
        assert [copy(server.address, target.address).returncode for _ in range(2)] == [0, 0]
        wire.ask(set_request(b"k1", b"changed"))
        result = copy(server.address, target.address)
    assert result.returncode == 3 and "1 items in the target differ" in result.stderr


def test_a_second_run_to_memcached_updates_or_fails(server, wire):
    with memcached() as target, target.connect() as new:
        wire.ask(set_request(b"k", b"first"))
        assert copy(server.address, target.address).returncode == 0
        wire.ask(set_request(b"k", b"second"))
        knows_marks = new.ask(b"mg absent E1\r\n") == b"EN\r\n"
        assert (copy(server.address, target.address).returncode, value_of(new, b"k")) == (
            (0, b"second") if knows_marks else (3, b"first"))


def test_a_touch_on_the_source_does_not_undo_a_delete_on_the_target(source, server, wire):
    keys = b"copied", b"theirs", b"witness"
    wire.ask(set_request(b"theirs", b"mine"))
    with source.connect() as old:
        for key in keys:
            old.ask(set_request(key, b"old", 1000))
        with in_background("copy", source.address, server.address, "--follow") as run:
            assert any("first pass is done" in line for line in run.stderr)
            for key in keys[:2]:
                assert wire.ask(b"delete %s\r\n" % key) == b"DELETED\r\n"
            for ttl in 5000, 9000:
                for key in keys:
                    old.ask(b"touch %s %d\r\n" % (key, ttl))
                assert comes_true(lambda: seconds_left(wire, b"witness") > ttl - 1000)
            run.send_signal(signal.SIGINT)
            assert run.wait(TIMEOUT_SECONDS) == 0
    assert set(contents(server)[0]) == {b"witness"}


def test_stale_items_stay_behind_and_keep_their_token_for_a_client(source, server):
    with source.connect() as old:
        for key in b"stale", b"claimed":
            old.ask(set_request(key, b"v") + b"md %s I q\r\n" % key)
        old.ask(b"mg claimed\r\n")
        old.ask(b"mg awaited N300\r\n")
        assert copy(source.address, server.address).stdout.startswith("copied 0, expired 3,")
        assert [old.ask(b"mg %s\r\n" % key) for key in (b"stale", b"claimed", b"awaited")] == [
            b"HD X W\r\n", b"HD Z X\r\n", b"HD Z\r\n"]


def test_a_memcached_with_no_crawler_is_copied_and_left_so(server):
    with memcached("-o", "no_modern") as source, source.connect() as old:
        store_all(old, b"k", range(3000), 10)
        assert copy(source.address, server.address).stdout.startswith("copied 3000,")
        assert comes_true(lambda: old.stats("settings")["lru_crawler"] == "no")


def test_it_says_how_many_items_a_target_with_flash_dropped(server, wire, tmp_path):
    store_all(wire, b"k", range(8000), 4000)
    with Server("-m", "8", "-o", f"ext_path={tmp_path / 'flash'}:8m") as target:
        result = copy(server.address, target.address)
        with target.connect() as new:
            missing = 8000 - count_stored(new, b"k", range(8000))
    dropped = int(re.search(r"dropped by the target (\d+)", result.stdout)[1])
    assert missing > 2000 and dropped == pytest.approx(missing, rel=0.05)
    assert f"dropped {dropped} items" in result.stderr


@pytest.mark.skipif(IS_SANITIZED, reason="a sanitizer must be the first library to be loaded")
def test_it_waits_for_a_target_whose_disk_is_slow(server, wire, tmp_path):
    store_all(wire, b"k", range(4000), 4000)
    (fault := tmp_path / "fault").write_text("")
    variables = {"LD_PRELOAD": str(BIN / "libfaulty_disk.so"), "DISK_FAULT_FILE": str(fault)}
    options = "-m", "16", "-o", f"ext_path={tmp_path / 'flash'}:64m"
    with Server(*options, environment=variables) as target:
        fault.write_text("slow-writes")
        assert copy(server.address, target.address).returncode == 0
        fault.write_text("")
        assert target.stats()["curr_items"] == "4000"


class MockSource:
    """Lists the keys a and b. It answers each read of b with the next of `answers`."""

    def __init__(self, answers=(), end_of_dump=b"END\r\n", expiry=-1):
        self.answers, self.end_of_dump, self.expiry = iter(answers), end_of_dump, expiry
        self.counts = {b"time": 1000}

    def __call__(self, line):
        if line.startswith(b"stats"):
            return b"".join(b"STAT %s %d\r\n" % each for each in self.counts.items()) + b"END\r\n"
        if line.startswith(b"lru_crawler"):
            return b"key=a exp=-1 cas=1\nkey=b exp=%d cas=1\n%s" % (self.expiry, self.end_of_dump)
        answer = next(self.answers) if line.startswith(b"mg b") else "hit"
        if answer not in ("hit", "miss"):
            self.counts[answer] = self.counts.get(answer, 0) + 1
        return b"VA 1 f0 t-1 c1\r\nv\r\n" if answer == "hit" else b"EN\r\n"


LATE = b"get_aborted_extstore"


@pytest.mark.parametrize("answers, expiry, status, counts", [
    ([LATE, b"get_oom_extstore", "hit"], -1, 0, "copied 2, expired 0, too large 0, failed 0"),
    (["miss"], -1, 0, "copied 1, expired 1, too large 0, failed 0"),
    ([LATE, "miss"], -1, 0, "copied 1, expired 1, too large 0, failed 0"),
    ([LATE], 999, 0, "copied 1, expired 1, too large 0, failed 0"),
    ([LATE] * 1000, -1, 3, "copied 1, expired 0, too large 0, failed 1"),
    ([b"extstore_io_errors"], -1, 3, "copied 1, expired 1, too large 0, failed 0"),
], ids=["late", "deleted", "late and deleted", "expired", "unreadable", "disk error"])
def test_a_miss_is_believed_only_if_the_disk_kept_up(impostor, server, answers, expiry, status,
                                                     counts):
    result = copy(impostor(MockSource(answers, expiry=expiry)), server.address, "--timeout=3s")
    assert (result.returncode, result.stdout) == (status, counts + ", already there 0\n")


def test_a_dump_that_is_cut_short_fails_the_copy(impostor, server):
    error = "SERVER_ERROR the disk did not answer, so the dump is incomplete"
    result = copy(impostor(MockSource(end_of_dump=error.encode() + b"\r\n")), server.address)
    assert result.returncode == 3 and error in result.stderr and "not reached 2" in result.stdout


def test_items_on_the_sources_disk_are_copied_and_updated_on_the_targets(tmp_path):
    with (
        Server("-m", "8", "-o", f"ext_path={tmp_path / 'old'}:64m") as source,
        Server("-m", "16", "-o", f"ext_path={tmp_path / 'new'}:128m") as target,
        source.connect() as old,
    ):
        for size in 4000, 4100:
            store_unhurried(old, keys_of(b"k", 4000), size)
            result = copy(source.address, target.address)
            assert result.returncode == 0 and figure(old, "get_extstore") > 0
        assert result.stdout.endswith("already there 0, updated 4000, deleted 0\n")
        with target.connect() as new:
            assert count_right(new, keys_of(b"k", 4000), 4100) == 4000
