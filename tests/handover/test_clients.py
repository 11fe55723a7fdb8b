"""What clients see of a handover: nothing."""

import os
import socket
import ssl
import subprocess
from contextlib import ExitStack

import pytest

from support.binary import BinaryWire, Op, store
from support.bulk import set_request, store_all
from support.certificates import Authority, TlsWire
from support.handover import FILLED, await_log, replace_in_place, successor
from support.items import value_of
from support.logins import log_in, sasl_login
from support.oracle import Oracle
from support.server import BIN, CUCKOOD, Server, Wire, free_port
from support.slow_link import SlowLink
from support.waiting import comes_true
from support.web import fetch

pytestmark = pytest.mark.sanitized
both_ways = pytest.mark.parametrize("in_place", [True, False], ids=["in-place", "move"])


def test_in_place_nothing_is_stale_lost_or_refused_and_the_old_server_exits():
    oracle = Oracle(keys=50_000)
    with Server("-t", "2") as old, old.connect() as wire:
        oracle.fill(wire)
        with oracle.running(old.connect):
            oracle.make_requests(200)
            new = replace_in_place(old, "-t", "3", "--shards", "5", "-m", "100")
            oracle.make_requests(200)
        with new:
            assert wire.stats()["pid"] == str(new.process.pid)
            oracle.read_everything(wire)
    assert oracle.tally.faults == (0, 0, 0)


def test_after_a_move_both_addresses_are_right_until_the_old_server_is_stopped(key):
    oracle = Oracle(keys=50_000)
    with Server("-t", "4", *key) as old, old.connect() as wire, ExitStack() as later:
        oracle.fill(wire)
        with oracle.running(old.connect):
            oracle.make_requests(200)
            new = later.enter_context(successor(old, *key))
            oracle.addresses = old.connect, new.connect
            await_log(old, "relaying until told to stop")
            oracle.make_requests(1000)
        oracle.read_everything(wire)
        assert wire.stats()["handover_relayed_connections"] != "0"
        assert old.stop() == 0 and wire.line() == b""
        assert comes_true(lambda: new.stats()["handover_relayed_connections"] == "0")
    assert oracle.tally.faults == (0, 0, 0)


@both_ways
def test_a_request_that_is_half_sent_is_finished_by_the_successor(in_place, key):
    large = os.urandom(900_000)
    binary = bytes(store(Op.SET, b"binary", large))
    halves = [
        (b"ge", b"t small\r\n", b"VALUE small 0 1\r\n"),
        (b"set half 0 0 4\r\nab", b"cd\r\n", b"STORED\r\n"),
        (b"ms large 900000\r\n" + large[:500_000], large[500_000:] + b"\r\n", b"HD\r\n"),
        (b"append small 0 0 900000\r\n" + large + b"\r", b"\n", b"STORED\r\n"),
        (b"get" + b" absent" * 1000 + b" ha", b"lf\r\n", b"VALUE half 0 4\r\n"),
        (b"set huge 0 0 2000000\r\n" + large, b"x" * 1_100_000 + b"\r\nmn\r\n", b"SERVER_ERROR o"),
        (binary[:100_000], binary[100_000:], b"\x81\x01\0\0\0\0\0\0"),
    ]
    with Server(*key) as old, ExitStack() as stack:
        wires = [stack.enter_context(old.connect()) for _ in halves]
        assert wires[0].ask(set_request(b"small", b"s")) == b"STORED\r\n"
        for wire, (first, _, _) in zip(wires, halves):
            wire.send(first)
        sent = sum(len(first) for first, _, _ in halves)
        assert comes_true(lambda: int(old.stats()["bytes_read"]) > sent)
        new = stack.enter_context(successor(old, *key, in_place=in_place))
        assert not in_place or old.wait() == 0
        for wire, (_, rest, reply) in zip(wires, halves):
            wire.send(rest)
            assert wire.reader.read(len(reply)) == reply
        assert wires[5].line() and wires[5].line() == b"MN\r\n"
        with new.connect() as wire:
            assert value_of(wire, b"large") == value_of(wire, b"binary") == large
            assert value_of(wire, b"small") == b"s" + large


@both_ways
@pytest.mark.parametrize("options", [(), ("--compress",)], ids=["plain", "compressed"])
def test_a_client_that_is_not_reading_gets_all_its_replies_afterwards(in_place, key, options):
    value = b"".join(b"%d," % (n % 5000) for n in range(4_000_000))
    with Server("-m", "128", "-I", "32m", *options, *key) as old, old.connect() as wire:
        assert wire.ask(set_request(b"k", value)) == b"STORED\r\n"
        assert not options or comes_true(lambda: old.stats()["compress_items"] == "1")
        wire.send(b"mg k v\r\nms after 1\r\na\r\nmg k s\r\n")
        assert comes_true(lambda: old.stats()["get_hits"] == "1")
        with successor(old, "-m", "128", *key, in_place=in_place):
            assert not in_place or old.wait() == 0
            assert wire.line() == b"VA %d\r\n" % len(value)
            assert wire.reader.read(len(value) + 2) == value + b"\r\n"
            assert wire.line() + wire.line() == b"HD\r\nHD s%d\r\n" % len(value)


@both_ways
def test_logins_carry_over_and_strangers_stay_out(in_place, key, tmp_path):
    (tmp_path / "users").write_text("alice:opensesame\n")
    options = "-Y", str(tmp_path / "users"), *key
    with Server(*options) as old, ExitStack() as stack:
        text, binary, stranger = (stack.enter_context(old.connect()) for _ in range(3))
        assert log_in(text).ask(set_request(b"k", b"v")) == b"STORED\r\n"
        assert BinaryWire(binary).ask(sasl_login()).status == 0
        stack.enter_context(successor(old, *options, in_place=in_place))
        assert not in_place or old.wait() == 0
        assert value_of(text, b"k") == BinaryWire(binary).value_of(b"k") == b"v"
        assert list(text.stats("conns").values()).count("alice") == 2
        assert stranger.ask(b"get k\r\n").startswith(b"CLIENT_ERROR unauth")
        assert value_of(log_in(stranger), b"k") == b"v"


def test_the_old_address_keeps_its_login_though_the_successor_has_none(key, tmp_path):
    (tmp_path / "users").write_text("alice:opensesame\n")
    with Server("-Y", str(tmp_path / "users"), *key) as old, successor(old, *key):
        with old.connect() as wire:
            assert wire.ask(b"get k\r\n").startswith(b"CLIENT_ERROR unauth")
            assert log_in(wire).ask(b"get k\r\n") == b"END\r\n"


def test_a_successor_that_asks_for_logins_asks_the_clients_that_it_is_passed(tmp_path):
    (tmp_path / "users").write_text("alice:opensesame\n")
    with Server() as old, old.connect() as wire:
        assert wire.ask(b"mn\r\n") == b"MN\r\n"
        with replace_in_place(old, "-Y", str(tmp_path / "users")):
            assert wire.ask(b"get k\r\n").startswith(b"CLIENT_ERROR unauth")


@both_ways
def test_tls_clients_are_relayed_and_then_closed_between_requests(in_place, key, tmp_path):
    authority = Authority(tmp_path / "tls")
    checks = f"ssl_ca_cert={authority.certificate}", "ssl_verify_mode=2"
    options = *authority.issue("server").server_options(*checks), *key
    context = authority.trusted_by(authority.issue("client"))
    oracle = Oracle(keys=20_000)
    oracle.reconnects = True
    with Server(*options) as old, TlsWire(old.port, context) as idle, ExitStack() as later:
        oracle.fill(idle)
        with oracle.running(lambda: TlsWire(old.port, context)):
            oracle.make_requests(100)
            new = later.enter_context(successor(old, *options, in_place=in_place))
            await_log(old, "handed over")
            oracle.make_requests(100)
            if not in_place:
                oracle.addresses = [lambda: TlsWire(new.port, context)]
                old.tell_to_end()
            assert old.wait() == 0
            oracle.make_requests(100)
        with pytest.raises(OSError):
            idle.send(b"delete k noreply\r\n")  # Which would otherwise be lost without a sign.
        with TlsWire(new.port, context) as wire:
            oracle.read_everything(wire)
        with pytest.raises((ssl.SSLError, ConnectionError)):
            TlsWire(new.port, authority.trusted_by()).stats()
    assert oracle.tally.faults == (0, 0, 0)


def test_a_greeting_opens_no_way_round_tls(tmp_path):
    with Server(*Authority(tmp_path / "tls").issue("server").server_options()) as server:
        with server.connect() as wire:
            assert wire.ask(b"cuckood_take_over_please\r\nversion\r\n").startswith(b"HANDOVER ")
            assert wire.reader.read() == b""


@both_ways
def test_a_watcher_goes_on_watching(in_place, key):
    with Server(*key) as old, old.connect() as watcher:
        assert watcher.ask(b"watch mutations\r\n") == b"OK\r\n"
        with successor(old, *key, in_place=in_place) as new, new.connect() as wire:
            assert comes_true(lambda: wire.stats()["log_watchers"] == "1")
            wire.ask(set_request(b"seen", b"v"))
            assert b"key=seen" in watcher.line()
            assert not in_place or old.wait() == 0


def test_a_dump_is_whole_or_says_that_it_is_not(key):
    with Server(*key) as old, old.connect() as early, SlowLink(old.port, 20e6) as link:
        store_all(early, b"k" * 100, range(100_000), 1)
        assert early.ask(b"lru_crawler metadump all\r\n") == b"OK\r\n"
        with successor(old, *key, through=link.address) as new, new.connect() as late:
            assert late.ask(b"lru_crawler metadump all\r\n") == b"OK\r\n"
            assert len(set(iter(late.line, b"END\r\n"))) == 100_000
            last = next(line for line in early.reader if not line.startswith(b"key="))
            assert last.endswith(b"so the dump is incomplete\r\n")


def test_a_multi_get_waits_for_one_round_trip(key):
    with Server(*key) as old, SlowLink(old.port, 1e6, delay=0.1) as link:
        with old.connect() as wire:
            store_all(wire, b"k", range(100_000), 1)
        with successor(old, *key, through=link.address) as new, new.connect() as wire:
            wire.send(b"get %s\r\n" % b" ".join(b"k%d" % n for n in range(99_000, 100_000)))
            assert comes_true(lambda: new.stats()["handover_keys_pulled"] != "0", pause=0)
            assert new.stats()["handover_keys_pulled"] == "1000", "all were asked for at once"
            assert len(list(iter(wire.line, b"END\r\n"))) == 2000
            link.bytes_per_second = 1e9


def test_the_listeners_the_pid_file_and_the_metrics_port_pass_in_place(tmp_path):
    metrics, second = free_port(), free_port()
    pid = tmp_path / "pid"
    options = "--metrics-port", str(metrics), "-P", str(pid), "-o", "drop_privileges"
    with Server(*options, "-l", f"127.0.0.1:{second}") as old, Wire(second) as wire:
        with replace_in_place(old, *options) as new:
            assert pid.read_text() == f"{new.process.pid}\n"
            assert 'cuckood_handover_phase{phase="none"} 1' in fetch(metrics, "/metrics")[1]
            assert wire.ask(b"mn\r\n") == b"MN\r\n", "it stays, though its port has gone"
            with pytest.raises(ConnectionRefusedError):
                Wire(second)
        assert not pid.exists()


def test_listening_more_widely_refuses_no_new_connection():
    with Server("-m", "256") as old:
        with old.connect() as wire:
            store_all(wire, b"k", range(200_000), 500)
        with successor(old, "-m", "256", "-l", "0.0.0.0", in_place=True) as new:
            while old.process.poll() is None:
                assert new.stats()["pid"] == str(new.process.pid)
            assert old.wait() == 0


def test_a_unix_socket_passes_in_place(tmp_path):
    path = tmp_path / "socket"

    def ask(request):
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(path))
            client.sendall(request)
            return client.recv(100)

    with Server(unix_socket=path) as old:
        assert ask(b"ms k 1\r\nv\r\n") == b"HD\r\n"
        mode = path.stat().st_mode
        failed = subprocess.run([CUCKOOD, "-s", path, "-a", "777", "-o", "ext_path=/nowhere/f:8m",
                                 "--take-over", path], capture_output=True)
        assert failed.returncode == 1 and path.stat().st_mode == mode
        with Server("-a", "770", "--take-over", str(path), unix_socket=path):
            assert old.wait() == 0
            assert ask(b"mg k v\r\n") == b"VA 1\r\nv\r\n" and path.stat().st_mode & 0o777 == 0o770
        assert not path.exists()


def test_a_full_server_can_be_replaced_by_one_with_a_higher_limit():
    with Server("-c", "300") as old, ExitStack() as stack:
        assert comes_true(lambda: old.stats()["curr_connections"] == "1")
        wires = [stack.enter_context(old.connect()) for _ in range(300)]
        served = [wire for wire in wires if wire.ask(b"mn\r\n") == b"MN\r\n"]
        with replace_in_place(old, "-c", "10") as mistake, replace_in_place(mistake, "-c", "400"):
            assert all(wire.ask(b"mn\r\n") == b"MN\r\n" for wire in served)
    assert len(served) >= 299


def test_shutdown_at_the_old_address_stops_the_old_server_alone(key):
    with Server("-A", *key) as old, successor(old, "-A", *key) as new, old.connect() as wire:
        await_log(new, FILLED)
        wire.send(b"shutdown\r\n")
        assert old.wait() == 0 and new.stats()["handover_failures"] == "0"


def test_servers_can_be_replaced_in_a_chain_while_the_first_still_relays(key):
    with Server(*key) as first, first.connect() as wire, successor(first, *key) as second:
        assert wire.ask(set_request(b"k", b"v")) == b"STORED\r\n"
        with successor(second, *key) as third:
            for address in first, second, third:
                with address.connect() as fresh:
                    assert value_of(fresh, b"k") == value_of(wire, b"k") == b"v"


def test_a_replacement_in_place_waits_until_no_old_address_relays_through_the_server(key):
    with Server(*key) as first, successor(first, *key) as second:
        with Server(*key, "--take-over", second.address, port=second.port,
                    awaits_service=False) as third:
            await_log(third, "has not been stopped")
            assert first.stop() == second.wait() == 0
            await_log(third, FILLED)


@pytest.mark.parametrize("cause", ["stop", "idle"])
def test_a_write_after_the_server_has_hung_up_fails_even_with_noreply(cause):
    with Server("-o", f"idle_timeout={int(cause == 'idle')}") as server, server.connect() as wire:
        assert wire.ask(b"mn\r\n") == b"MN\r\n"
        assert cause == "idle" or server.stop() == 0
        assert wire.line() == b""
        assert comes_true(lambda: wire.socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) != 0)
        with pytest.raises(BrokenPipeError):
            wire.send(b"delete k noreply\r\n")


@pytest.mark.skipif(not (BIN / "cuckoo-cli").exists(), reason="the build has no client")
def test_the_cli_waits_for_the_fill_and_shows_who_is_at_the_old_address(key):
    with Server(*key) as old, old.connect() as wire, SlowLink(old.port, 20e6) as link:
        store_all(wire, b"k", range(20_000), 500)
        with successor(old, *key, through=link.address) as new:
            said = subprocess.run([BIN / "cuckoo-cli", "-s", new.address, "handover", "--wait"],
                                  capture_output=True, text=True, check=True).stdout
    assert said == "done: 20,000 items moved; clients at the old address: 1\n"
