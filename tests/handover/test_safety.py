"""Who may take over, and what happens when either side fails."""

import os
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from support.bulk import count_stored, set_request, store_all
from support.handover import FILLED, await_log, key_options, replace_in_place, successor
from support.items import value_of
from support.oracle import Oracle
from support.server import CUCKOOD, TIMEOUT_SECONDS, Server, free_port, memcached
from support.slow_link import SlowLink
from support.waiting import comes_true
from support.web import fetch

pytestmark = [pytest.mark.sanitized, pytest.mark.exhaustive]
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="changing users needs root")


def refusal(address, *options, port=None):
    """What a successor says as it fails."""
    run = subprocess.run([CUCKOOD, "-p", str(port or free_port()), "-l", "127.0.0.1", "--take-over",
                          address, *options], capture_output=True, text=True,
                         timeout=TIMEOUT_SECONDS)
    assert run.returncode == 1, run.stderr
    return run.stderr


@contextmanager
def undisturbed(*options):
    with Server(*options) as old, old.connect() as wire:
        wire.ask(set_request(b"k", b"v"))
        yield old
        assert value_of(wire, b"k") == b"v" and wire.stats()["pid"] == str(old.process.pid)


@contextmanager
def held_in_the_fill(key, *options):
    """A move of 20,000 items that takes its time, with a client at the old address."""
    with Server(*key, *options) as old, old.connect() as wire, SlowLink(old.port, 1e6) as link:
        store_all(wire, b"k", range(20_000), 500)
        with successor(old, *key, through=link.address) as new:
            yield old, new, link, wire
            link.bytes_per_second = 1e9


def refuses_clients(server):
    try:
        with server.connect() as wire:
            return wire.ask(b"mn\r\n") == b""
    except ConnectionError:
        return True


@pytest.mark.parametrize("in_place", [True, False])
def test_a_wrong_key_is_refused(key, tmp_path, in_place):
    with undisturbed(*key) as old:
        said = refusal(old.address, *key_options(tmp_path, "wrong"), port=in_place and old.port)
        assert "do not have the same --handover-key" in said
        await_log(old, "refused a successor")


def test_a_move_needs_the_key_on_both_sides(key):
    with undisturbed(*key) as old:
        assert "this one has none" in refusal(old.address)
    with undisturbed() as old:
        assert "that one has none" in refusal(old.address, *key)


def test_a_key_can_be_brought_in_and_changed_in_place(key, tmp_path):
    with Server() as first, replace_in_place(first, *key) as second:
        key_options(tmp_path)
        with replace_in_place(second, *key) as third:
            assert third.stats("settings")["handover_key"] == key[1]


def test_a_key_is_the_same_however_it_was_saved(tmp_path):
    (tmp_path / "unix").write_bytes(b"a long enough secret\n")
    (tmp_path / "windows").write_bytes(b"\xef\xbb\xbf a long enough secret \r\n\r\n")
    with Server("--handover-key", str(tmp_path / "unix")) as old:
        with successor(old, "--handover-key", str(tmp_path / "windows")):
            pass


@needs_root
def test_another_user_needs_the_key_even_in_place():
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        key = key_options(Path(name))
        with undisturbed() as old:
            assert "another user" in refusal(old.address, "-u", "nobody", port=old.port)
        with Server(*key) as old, replace_in_place(old, "-u", "nobody", *key) as second:
            with replace_in_place(second, "-u", "nobody"):
                pass


def hello_through_the_door(server, versions, user=None):
    """The first frame that the server answers with, as its kind and its body."""
    with server.connect() as wire:
        door = wire.ask(b"cuckood_take_over_please\r\n").split()[1]
    with socket.socket(socket.AF_UNIX) as link:
        os.seteuid(user or os.geteuid())
        try:
            link.connect(b"\0" + door)
        finally:
            os.seteuid(os.getuid())
        body = struct.pack("<IIHH", *versions, 0, 3) + b"9.9"
        link.sendall(b"U" + struct.pack("<BI", 1, len(body)) + body)
        answer = link.recv(1000)
    return answer[0], answer[5:]


@needs_root
def test_the_old_server_checks_the_user_for_itself():
    with undisturbed() as old:
        kind, body = hello_through_the_door(old, (1, 1), user=65533)
        assert kind == 3 and b"another user" in body


def test_the_two_agree_on_a_version_or_say_which_they_speak():
    with undisturbed() as old:
        kind, body = hello_through_the_door(old, (7, 9))
        assert kind == 3 and b"speaks versions 1 to 1" in body and b"speaks 7 to 9" in body
        kind, body = hello_through_the_door(old, (1, 9))
        assert kind == 2 and body[:4] == struct.pack("<I", 1)


@pytest.mark.parametrize(("options", "cause"), [
    (["-m", "nonsense"], "-m"), (["-Y", "/no/such/file"], "/no/such/file"),
    (["-e", "/no/such/folder/file"], "-e"), (["-o", "ext_path=/no/such/file:8m"], "ext_path"),
    (["--handover-key", "/dev/null"], "it is empty"),
])
def test_a_successor_that_cannot_start_leaves_the_old_server_as_it_was(options, cause):
    with undisturbed() as old:
        assert cause in refusal(old.address, *options, port=old.port)
        assert comes_true(lambda: old.stats()["handover_phase"] == "none")


@pytest.mark.parametrize("address", ["tcp://a:1", "a:1,b:2", "a:0", "a:port", ":11211", "$(A)"])
def test_an_address_that_cannot_be_meant_is_no_reason_to_start_cold(address):
    assert "--take-over takes one host:port" in refusal(address)


@pytest.mark.skipif(not shutil.which("memcached"), reason="it needs memcached")
def test_memcached_cannot_hand_over():
    with memcached() as other:
        assert "is not cuckood 0.3 or later" in refusal(other.address)


def test_with_nobody_there_it_starts_from_its_snapshot(tmp_path):
    saving = "-e", str(tmp_path / "snapshot")
    with Server(*saving) as first, first.connect() as wire:
        wire.ask(set_request(b"k", b"v"))
    with Server(*saving, "--take-over", first.address, port=first.port) as second:
        with second.connect() as wire:
            assert value_of(wire, b"k") == b"v" and "nobody answers" in second.log()


def test_the_stream_shows_neither_the_key_nor_the_items(key):
    with Server(*key) as old, old.connect() as wire, SlowLink(old.port) as link:
        wire.ask(set_request(b"telltale-key", b"telltale-value"))
        link.overheard = bytearray()
        with successor(old, *key, through=link.address):
            assert value_of(wire, b"telltale-key") == b"telltale-value"
        secret = Path(key[1]).read_bytes().strip()
        assert link.overheard and b"telltale" not in link.overheard and secret not in link.overheard


def test_a_second_successor_waits_for_the_first_or_is_refused(key):
    with held_in_the_fill(key) as (old, second, link, wire):
        assert "has been replaced already" in refusal(old.address, *key)
        with Server(*key, "--take-over", second.address, awaits_service=False) as third:
            await_log(third, "another handover is under way")
            link.bytes_per_second = 1e9
            await_log(third, FILLED)
            assert count_stored(wire, b"k", range(20_000)) == 20_000
            assert old.stop() == second.stop() == 0


def test_progress_shows_on_both_sides(key):
    metrics = free_port()
    with held_in_the_fill(key, "--metrics-port", str(metrics)) as (old, new, link, _):
        assert comes_true(lambda: new.stats()["handover_seconds_left"] != "0")
        stats = new.stats()
        assert stats["handover_phase"] == "taking_over"
        assert 0 < int(stats["handover_items_moved"]) and 0 < int(stats["handover_items_left"])
        assert 'cuckood_handover_phase{phase="handing_over"} 1' in fetch(metrics, "/metrics")[1]
        for server in old, new:
            await_log(server, "s to go")
        link.bytes_per_second = 1e9
        await_log(old, "handed over 20000 items")
        assert 'cuckood_handover_phase{phase="relaying"} 1' in fetch(metrics, "/metrics")[1]


def test_a_signal_during_the_fill_waits_for_it(key):
    with held_in_the_fill(key) as (old, new, link, _):
        old.tell_to_end()
        await_log(old, "finishing the handover first")
        link.bytes_per_second = 1e9
        assert old.wait() == 0 and new.stats()["curr_items"] == "20000"


def test_a_server_can_wait_for_a_successor_when_it_is_told_to_stop(key):
    with Server("--handover-wait", "1m", *key) as old, old.connect() as wire:
        old.tell_to_end()
        await_log(old, "waiting up to 60 s for a successor")
        assert wire.ask(set_request(b"k", b"v")) == b"STORED\r\n"
        with successor(old, *key) as new, new.connect() as later:
            assert old.wait() == 0 and value_of(later, b"k") == b"v"


def test_that_wait_ends_in_time_or_with_a_second_signal():
    with Server("--handover-wait", "1") as server:
        told_at = time.monotonic()
        assert server.stop() == 0 and time.monotonic() > told_at + 1
    with Server("--handover-wait", "1h") as server:
        server.tell_to_end()
        await_log(server, "waiting up to")
        assert server.stop() == 0


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "stopped"])
def test_when_the_successor_ends_the_old_server_goes_on_with_what_it_still_has(key, how):
    with held_in_the_fill(key) as (old, new, _, wire):
        seen = wire.ask(b"ms k19999 3 c\r\nnew\r\n")
        assert wire.ask(b"md k19998\r\n") == b"HD\r\n"
        new.stop(how)
        await_log(old, "takes its clients back, with the items that are left")
        assert comes_true(lambda: not refuses_clients(old))
        with old.connect() as back:
            assert count_stored(back, b"k", range(19_000, 20_000)) == 998
            assert int(back.ask(b"ms k19999 1 c\r\nx\r\n")[4:]) > int(seen[4:])
            with successor(old, *key):
                assert value_of(back, b"k19999") == b"x"


@pytest.mark.parametrize("command", [b"flush_all", b"flush_all 100", b"delete_prefix k"])
def test_it_goes_on_with_nothing_if_the_successor_may_have_deleted_some(key, command):
    with held_in_the_fill(key) as (old, new, _, wire):
        assert wire.ask(command + b"\r\n") == b"OK\r\n"
        new.kill()
        await_log(old, "takes its clients back, with no items")
        assert comes_true(lambda: not refuses_clients(old)) and old.stats()["curr_items"] == "0"


def test_when_the_link_is_cut_only_the_successor_serves(key):
    with held_in_the_fill(key) as (old, new, link, _), new.connect() as wire:
        link.cut()
        assert wire.ask(set_request(b"k19999", b"new")) == b"STORED\r\n"
        await_log(old, "this server stops serving")
        assert comes_true(lambda: refuses_clients(old))
        assert old.process.poll() is None, "or it would be started again, as a second owner"
        assert old.stop() == 0


def test_a_successor_goes_on_alone_past_an_old_server_that_is_paused(key):
    with held_in_the_fill(key) as (old, new, link, relayed), new.connect() as wire:
        old.freeze()
        assert wire.ask(b"md k19999\r\n") == b"NF\r\n"
        old.thaw()
        link.bytes_per_second = 1e9
        assert relayed.ask(b"mg k19999\r\n") == b"EN\r\n", "it relays, and has nothing stale"
        await_log(old, "relaying until told to stop")
        assert count_stored(wire, b"k", [19_999]) == 0 and new.stats()["handover_failures"] == "1"


def test_a_successor_that_saves_its_snapshot_keeps_the_keys(key, tmp_path):
    with Server(*key) as old, successor(old, *key, "-e", str(tmp_path / "snapshot")) as new:
        await_log(old, "relaying until told to stop")
        assert new.stop() == 0 and (tmp_path / "snapshot").exists()
        assert comes_true(lambda: refuses_clients(old)) and old.stop() == 0


@pytest.mark.parametrize("victim", ["old", "new"])
@pytest.mark.parametrize("in_place", [True, False], ids=["in-place", "move"])
def test_whichever_is_killed_the_other_serves_and_nothing_is_stale(key, victim, in_place):
    oracle = Oracle(keys=100_000)
    with Server(*key) as old, ExitStack() as later:
        with old.connect() as wire:
            oracle.fill(wire)
        with oracle.running(old.connect):
            oracle.make_requests(100)
            new = later.enter_context(successor(old, *key, in_place=in_place))
            # Or in place, it might be gone before there was anything to kill.
            old.freeze()
            dying, survivor = (old, new) if victim == "old" else (new, old)
            dying.kill()
            old.thaw()
            oracle.addresses = [survivor.connect]
            oracle.make_requests(500)
        with survivor.connect() as wire:
            oracle.read_everything(wire)
    assert oracle.tally.stale == 0
