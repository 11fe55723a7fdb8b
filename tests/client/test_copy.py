"""cuckoo-cli copy and record, from memcached and from cuckood."""

import json
import random
import signal
import subprocess
import time
from base64 import b64encode
from contextlib import contextmanager
from urllib.parse import unquote_to_bytes

import pytest

from support.bulk import set_request, store_all
from support.certificates import Authority
from support.items import value_of
from support.server import BIN, TIMEOUT_SECONDS, Server, memcached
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
