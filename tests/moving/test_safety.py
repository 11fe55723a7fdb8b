"""Other clients of memcached, and what happens when either server fails in a move."""

import signal
import subprocess
import threading
from contextlib import contextmanager

import pytest

from support.binary import BinaryWire, Op, Request
from support.bulk import count_stored, set_request, store_all
from support.certificates import Authority
from support.handover import await_log, replace_in_place
from support.items import value_of
from support.moving import MEMCACHED, await_fill, follower, following, move_all, order
from support.server import CUCKOOD, TIMEOUT_SECONDS, Server, free_port, memcached
from support.slow_link import SlowLink
from support.waiting import comes_true
from support.web import fetch

pytestmark = [pytest.mark.sanitized, pytest.mark.exhaustive]
NO_ANSWER = b"SERVER_ERROR memcached does not answer\r\n"


def refusal(*options):
    run = subprocess.run([CUCKOOD, "-p", str(free_port()), *options], capture_output=True,
                         text=True, timeout=TIMEOUT_SECONDS)
    assert run.returncode == 1, run.stderr
    return run.stderr


@contextmanager
def stalled(server):
    server.freeze()
    try:
        yield
    finally:
        server.thaw()


@contextmanager
def visitor(server, request):
    """A client that connects for each request."""
    is_over = threading.Event()

    def visit():
        while not is_over.wait(0.02):
            with server.connect() as wire:
                wire.ask(request)

    thread = threading.Thread(target=visit)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


def is_up(wire):
    return comes_true(lambda: wire.stats()["move_memcached_up"] == "1")


def test_a_cut_over_is_refused_while_another_client_is_connected_and_names_it():
    with following() as (old, new), new.connect() as wire, old.connect() as other:
        address = "tcp:127.0.0.1:%d" % other.socket.getsockname()[1]
        assert wire.ask(b"move cut_over\r\n").decode().endswith(f"other clients: {address}\r\n")
        assert wire.stats("move")["client_1_address"] == address
        order(wire, "cut_over force")


def test_clients_that_come_and_go_stand_in_the_way_unless_they_only_ask_for_statistics():
    with following() as (old, new), new.connect() as wire:
        with visitor(old, b"get k\r\n"):
            assert b"do not stay connected" in wire.ask(b"move cut_over\r\n")
        with visitor(old, b"stats\r\n"):
            order(wire, "cut_over")


def test_a_client_that_turns_up_later_is_reported():
    port = free_port()
    with following("--metrics-port", str(port)) as (old, new), new.connect() as wire:
        order(wire, "cut_over force")
        order(wire, "status")
        with old.connect() as late:
            late.ask(set_request(b"k", b"v"))
            await_log(new, "error: memcached has a client after the cut-over, at \"tcp:127.0.0.1:")
            await_log(new, "error: another client has sent memcached 1 commands")
            page = fetch(port, "/metrics")[1]
    for line in "other_clients 1", "other_commands 1", 'phase{phase="cut_over"} 1':
        assert f"\ncuckood_move_{line}\n" in page


def test_it_knows_its_own_connections_on_a_unix_socket(tmp_path):
    path = tmp_path / "socket"
    with Server("-u", "root", command=[MEMCACHED], unix_socket=path) as old:
        with follower(old, through=str(path)) as new, new.connect() as wire:
            order(wire, "cut_over")


@pytest.mark.parametrize("dies", [True, False], ids=["dies", "stalls"])
def test_while_following_clients_get_errors_until_memcached_is_back(dies):
    with following() as (old, new), new.connect() as wire, new.connect() as binary:
        wire.ask(set_request(b"k", b"v"))
        wire.ask(set_request(b"session", b"v"))
        with stalled(old):
            if dies:
                old.kill()
            assert wire.ask(b"get k j i\r\n") == wire.ask(b"mg k v\r\n") == NO_ANSWER
            assert wire.ask(set_request(b"large", bytes(100_000))) == NO_ANSWER
            assert BinaryWire(binary).ask(Request(Op.GETQ, b"k")).status == 0x86
            assert b"cannot be asked" in wire.ask(b"move cut_over force\r\n")
            assert wire.ask(b"delete session noreply\r\nmn\r\n") == b"MN\r\n"
        with Server("-u", "root", command=[MEMCACHED], port=old.port if dies else None):
            assert is_up(wire) and wire.ask(b"mg k\r\n") == (b"EN\r\n" if dies else b"HD\r\n")
            assert wire.ask(b"mg session\r\n") == b"EN\r\n"


def test_after_the_cut_over_it_goes_on_alone_and_memcached_catches_up():
    with following() as (old, new), new.connect() as wire:
        store_all(wire, b"k", range(1000), 10)
        order(wire, "cut_over force 1")
        with stalled(old):
            assert count_stored(wire, b"k", range(1000)) < 10
            store_all(wire, b"k", range(100), 20)
            assert b"cannot be asked" in wire.ask(b"move back\r\n")
        assert is_up(wire) and count_stored(wire, b"k", range(1000)) == 1000
        order(wire, "back")
        assert count_stored(wire, b"k", range(100)) == 0
        assert count_stored(wire, b"k", range(1000)) == 900


def test_a_memcached_that_has_missed_too_much_is_flushed():
    prefix = b"k" * 200
    with following("-m", "8") as (old, new), new.connect() as wire:
        store_all(wire, prefix, range(10_000), 1)
        order(wire, "cut_over force 1")
        with stalled(old):
            store_all(wire, prefix, range(10_000), 2)
        assert comes_true(lambda: wire.ask(b"move back\r\n") == b"OK\r\n")
        assert "will be flushed" in new.log() and count_stored(wire, prefix, range(10_000)) == 0


def test_only_force_finishes_a_move_whose_memcached_has_died():
    with following() as (old, new), new.connect() as wire:
        store_all(wire, b"k", range(1000), 10)
        order(wire, "cut_over force 1")
        old.kill()
        assert comes_true(lambda: b"does not answer; wait" in wire.ask(b"move finish\r\n"))
        order(wire, "finish force")
        assert wire.ask(b"move back\r\n") == b"SERVER_ERROR the move has finished\r\n"


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_restart_after_the_cut_over_goes_back_and_loads_no_snapshot(how, tmp_path):
    options = "-e", str(tmp_path / "snapshot")
    with Server(*options) as earlier, earlier.connect() as wire:
        wire.ask(set_request(b"ancient", b"v"))
    with following(*options) as (old, first), first.connect() as wire:
        store_all(wire, b"k", range(100), 10)
        order(wire, "cut_over force")
        store_all(wire, b"k", range(10), 20)
        first.stop(how)
        assert not (tmp_path / "snapshot").exists()
        with follower(old, *options) as second, second.connect() as again:
            assert again.stats()["move_phase"] == "following"
            move_all(again)
            assert count_stored(again, b"k", range(100)) == int(again.stats()["curr_items"]) == 90


@pytest.mark.parametrize("cause", ["stall", "partition"])
def test_a_restart_does_without_a_memcached_that_has_missed_writes(cause):
    with memcached(program=MEMCACHED) as old, SlowLink(old.port) as link:
        with follower(old, through=link.address) as first, first.connect() as wire:
            wire.ask(set_request(b"k", b"old"))
            order(wire, "cut_over force")
            if cause == "partition":
                link.is_up.clear()
            with stalled(old):
                assert wire.ask(b"get absent\r\n") == b"END\r\n"
                assert wire.ask(set_request(b"k", b"new")) == b"STORED\r\n"
                first.kill()
        with follower(old) as second, second.connect() as wire:
            assert wire.ask(b"mg k\r\n") == b"EN\r\n" and wire.stats()["move_phase"] == "finished"


def test_a_memcached_that_was_away_at_the_finish_is_marked_when_it_is_back():
    with following() as (old, first), first.connect() as wire:
        wire.ask(set_request(b"k", b"old"))
        assert wire.ask(b"move finish force\r\n") == b"SERVER_ERROR cut over first\r\n"
        with stalled(old):
            assert wire.ask(b"mg k\r\n") == NO_ANSWER
            order(wire, "finish force")
        with old.connect() as direct:
            assert comes_true(lambda: direct.ask(b"mg cuckood:move s\r\n") == b"HD s4\r\n")


def test_a_server_that_stops_with_writes_that_memcached_has_missed_says_so():
    with following() as (old, new), new.connect() as wire:
        order(wire, "cut_over force")
        old.kill()
        wire.ask(set_request(b"k", b"new"))
        assert new.stop() == 0 and "error: memcached has missed writes" in new.log()


def test_after_the_finish_a_restart_or_a_handover_with_the_same_options_is_ordinary(tmp_path):
    options = "-e", str(tmp_path / "snapshot")
    with following(*options) as (old, first), first.connect() as wire:
        wire.ask(set_request(b"k", b"old"))
        assert "has not finished its move" in refusal("--take-over", first.address)
        move_all(wire)
        wire.ask(set_request(b"k", b"new"))
        first.stop()
        with follower(old, *options) as second, second.connect() as again:
            assert value_of(again, b"k") == b"new"
            old.kill()
            with replace_in_place(second, "--move-from", old.address):
                assert value_of(again, b"k") == b"new"


def test_a_memcached_that_lists_no_keys_can_be_left_by_force():
    with following(its_options=["-X", "-F"]) as (_, new), new.connect() as wire:
        wire.ask(set_request(b"k", b"v"))
        order(wire, "cut_over force")
        assert comes_true(
            lambda: "not%20allowed" in wire.stats("move").get("move_fill_trouble", ""))
        assert wire.ask(b"flush_all\r\n") == b"CLIENT_ERROR flush_all not allowed\r\n"
        assert value_of(wire, b"k") == b"v"
        order(wire, "finish force")
        assert value_of(wire, b"k") == b"v"


def test_it_does_not_start_unless_it_can_follow(tmp_path):
    (tmp_path / "users").write_text("alice:opensesame\n")
    (tmp_path / "wrong").write_text("alice:guess\n")
    tls = Authority(tmp_path / "tls").issue("server").server_options()
    assert "remove --move-from" in refusal("--move-from", f"127.0.0.1:{free_port()}")
    assert "takes one host:port" in refusal("--move-from", "memcache://a,b")
    for its_options, ours, cause in [
        (["-Y", tmp_path / "users"], [], "needs a login"),
        (["-Y", tmp_path / "users"], ["--move-login", tmp_path / "wrong"], "refused the login"),
        (["-B", "binary"], [], "only the binary protocol"),
        (tls, [], "may need --move-tls"),
        (tls, ["--move-tls"], "TLS failed: unable to get local issuer"),
    ]:
        with memcached(*its_options, program=MEMCACHED) as old:
            assert cause in refusal("--move-from", old.address, *ours)


def test_a_login_that_memcached_does_not_ask_for_is_not_sent(tmp_path):
    (tmp_path / "users").write_text("alice:opensesame\n")
    with following("--move-login", str(tmp_path / "users")) as (old, _):
        assert old.stats()["cmd_set"] == "0"


def test_orders_that_make_no_sense_are_refused():
    with following() as (_, new), new.connect() as wire, Server() as plain:
        assert wire.ask(b"move finish\r\n") == b"SERVER_ERROR cut over first\r\n"
        assert wire.ask(b"move sideways\r\n").startswith(b"CLIENT_ERROR usage: move")
        assert wire.ask(b"delete_prefix k\r\n").startswith(b"SERVER_ERROR not possible")
        order(wire, "cut_over force")
        await_fill(wire)
        with plain.connect() as other:
            assert b"start the server with --move-from" in other.ask(b"move status\r\n")
