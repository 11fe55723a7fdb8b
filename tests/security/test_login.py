"""Logging in over both dialects, and what a client gets before it has."""

import contextlib
import socket
from pathlib import Path

import pylibmc
import pytest
from pymemcache.client.base import Client

from support import packets
from support.binary import BinaryWire, Op, Request, Response, Status, error, store
from support.logins import ALICE, admits, log_in, sasl_login, text_login
from support.sanitizers import within_budget
from support.server import Server
from support.waiting import comes_true

pytestmark = pytest.mark.sanitized

REFUSAL = b"CLIENT_ERROR unauthenticated\r\n"
FAILURE = b"CLIENT_ERROR authentication failure\r\n"
WELCOME = Response(Op.SASL_AUTH, value=b"Authenticated")
COMMANDS = """\
get k|gets k|gat 1 k|gats 1 k|get k k k|touch k 1|delete k|delete k noreply|incr k 1|decr k 1
add k 0 0 1|replace k 0 0 1|append k 0 0 1|prepend k 0 0 1|cas k 0 0 1 1|set k|set k 0 0 -1
mg k v|mg k v q|ms k 1|md k|ma k|me k|mn|version|verbosity 0|flush_all|cache_memlimit 16|shutdown
stats|stats settings|stats items|stats slabs|stats sizes|stats conns|stats reset|stats hotkeys
stats cachedump 1 0|lru_crawler metadump all|lru_crawler mgdump all|lru mode flat|slabs automove 1
refresh_certs|watch|SET k 0 0 1|settle k 0 0 1||x""".replace("\n", "|").split("|")


@pytest.fixture
def insider(guarded):
    """A connection that has logged in and stored 42, which must be there after the test too."""
    with log_in(guarded.connect()) as wire:
        assert wire.ask(b"set k 0 0 2\r\n42\r\n") == b"STORED\r\n"
        yield wire
        assert wire.ask(b"mg k t v\r\n") + wire.line() == b"VA 2 t-1\r\n42\r\n"
        stats = wire.stats()
        assert (stats["cmd_get"], stats["cmd_set"], stats["cmd_flush"]) == ("1", "1", "0")


def test_no_text_command_is_served_before_login(guarded, insider):
    with guarded.connect() as wire:
        for command in COMMANDS:
            assert wire.ask(command.encode() + b"\r\n") == REFUSAL, command
        assert wire.ask(b"set k 0 0 3\r\n4 3\r\n") == FAILURE
        assert wire.ask(b"quit\r\n") == b""


def test_no_opcode_is_served_before_login(guarded, insider):
    harmless = {Op.VERSION: b"1.6.45", Op.SASL_LIST_MECHS: b"PLAIN"}
    # Every shape of request, so that each opcode is tried in the one that it accepts.
    shapes = [(b"", b"", b""), (b"k", b"", b""), (b"k", b"1", b""), (b"k", b"", bytes(4)),
              (b"k", b"1", bytes(8)), (b"k", b"", bytes(20))]
    for opcode in range(256):
        answers = set()
        for shape in shapes if opcode <= max(Op) else shapes[:1]:
            with guarded.connect() as wire:
                wire.send(bytes(Request(opcode, *shape)))
                wire.socket.shutdown(socket.SHUT_WR)
                answers.update(iter(BinaryWire(wire).receive, None))
        expected = (Response(opcode, value=harmless[opcode]) if opcode in harmless
                    else error(opcode, Status.AUTH_ERROR))
        assert answers - {error(opcode, Status.INVALID)} == {expected}


@pytest.mark.parametrize("bytewise", [False, True])
def test_a_text_login_opens_the_rest_of_its_pipeline_and_stores_nothing(guarded, bytewise):
    with guarded.connect() as wire:
        requests = b"mn\r\n" + text_login(b"bob two words: and a colon") + b"mg login v\r\nmn\r\n"
        packets.send(wire, requests, bytewise)
        assert [wire.line() for _ in range(4)] == [REFUSAL, b"STORED\r\n", b"EN\r\n", b"MN\r\n"]


@pytest.mark.parametrize("attempt, complaint", [
    (text_login(b"alice opensesam"), b"authentication failure"),
    (text_login(b"alice opensesame\0"), b"authentication failure"),
    (text_login(b"bob opensesame"), b"authentication failure"),
    (text_login(b" "), b"authentication failure"),
    (text_login(b"alice"), b"bad authentication token format"),
    (text_login()[:-2] + b"!!", b"bad command line termination"),
    (text_login(b"mn\r\n" * 50_000), b"auth token too long"),
], ids=range(7))
def test_a_bad_text_login_is_counted_and_may_be_tried_again(guarded, attempt, complaint):
    with guarded.connect() as wire:
        assert wire.ask(attempt) == b"CLIENT_ERROR " + complaint + b"\r\n"
        assert wire.ask(b"mn\r\n") == REFUSAL
        stats = log_in(wire).stats()
        assert (stats["auth_cmds"], stats["auth_errors"]) == ("2", "1")


@pytest.mark.parametrize("bytewise", [False, True])
@pytest.mark.parametrize("acting_as", [b"", b"alice"])
def test_a_sasl_login_opens_the_rest_of_its_pipeline(guarded, bytewise, acting_as):
    with guarded.connect() as wire:
        binary = BinaryWire(wire, bytewise)
        login = sasl_login(acting_as + b"\0alice\0opensesame")
        assert binary.exchange(login, store(Op.SETQ, b"k", b"v")) == [WELCOME]
        assert binary.value_of(b"k") == b"v"


@pytest.mark.parametrize("attempt", [
    sasl_login(b"\0alice\0wrong"),
    sasl_login(b"alice\0mallory\0opensesame"),
    sasl_login(b"alice\0opensesame"),
    sasl_login(b""),
    sasl_login(bytes(100_000)),
    Request(Op.SASL_AUTH, b"CRAM-MD5", sasl_login().value),
    Request(Op.SASL_STEP, b"PLAIN", sasl_login().value),
], ids=range(7))
def test_a_bad_sasl_login_may_be_tried_again_and_undoes_a_good_one(guarded, attempt):
    refused = error(attempt.opcode, Status.AUTH_ERROR)
    with guarded.connect() as wire:
        answers = BinaryWire(wire).last_words(attempt, sasl_login(), attempt, Request(Op.NOOP))
    assert answers == [refused, WELCOME, refused, error(Op.NOOP, Status.AUTH_ERROR)]


def test_real_clients_log_in_over_both_dialects(guarded):
    def pylibmc_with(password):
        return pylibmc.Client([guarded.address], binary=True, username="alice", password=password)

    with contextlib.closing(Client(("127.0.0.1", guarded.port), default_noreply=False)) as text:
        assert text.set("login", ALICE) and text.set("fruit", b"pear")
    assert pylibmc_with("opensesame").get("fruit") == b"pear"
    with pytest.raises(pylibmc.Error):
        pylibmc_with("wrong").get("fruit")


def test_a_refusal_is_logged_and_no_password_is(guarded):
    assert admits(guarded, ALICE)
    assert not admits(guarded, b"opensesame alice")
    assert comes_true(lambda: "refused a login from tcp:127.0.0.1:" in guarded.log())
    assert "sesame" not in guarded.log()


@pytest.mark.parametrize("start, flood", [
    (b"", b"get k\r\n"),
    (b"set k 0 0 1000000\r\n", b"v"),
    (bytes(Request(Op.SASL_AUTH, b"PLAIN", claimed_body_bytes=1_000_000)), b"v"),
], ids=["unread replies", "text value", "sasl token"])
@pytest.mark.exhaustive
def test_a_client_that_has_not_logged_in_holds_a_few_kilobytes(users, start, flood):
    clients = 100
    options = "-Y", users, "-t", "1", "-o", "login_timeout=0"
    with Server(*options) as server, contextlib.ExitStack() as open_sockets:
        insider = open_sockets.enter_context(log_in(server.connect()))
        insider.stats()
        before = server.memory_mib("RssAnon")
        sent = 0
        for _ in range(clients):
            client = open_sockets.enter_context(socket.socket())
            # Small segments keep the kernel's buffers small, so that replies back up at once.
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 256)
            client.connect(("127.0.0.1", server.port))
            sent += client.send(start + flood * (200_000 // len(flood)), socket.MSG_DONTWAIT)

        def states():
            return [state for name, state in insider.stats("conns").items()
                    if "state" in name and state != "conn_listening"]

        assert comes_true(lambda: len(states()) == clients + 1)
        if start:
            assert comes_true(lambda: int(insider.stats()["bytes_read"]) >= sent)
        else:
            assert comes_true(lambda: states().count("conn_mwrite") == clients)
        assert insider.stats()["transfer_bytes"] == "0"
        assert len(states()) == clients + 1, "a client that is dropped holds nothing"
        assert within_budget((server.memory_mib("RssAnon") - before) * 1024 / clients, 10)


def test_sasl_takes_its_users_from_memcacheds_variable(users):
    users.write_text(f"alice@{socket.gethostname()}:opensesame\n")
    variables = {"CUCKOOD_ENABLE_SASL": "yes", "MEMCACHED_SASL_PWDB": str(users)}
    with Server(environment=variables) as server, server.connect() as wire:
        assert BinaryWire(wire).exchange(sasl_login()) == [WELCOME]
        with log_in(server.connect()) as text:
            settings = text.stats("settings")
    assert (settings["auth_enabled_sasl"], settings["auth_enabled_ascii"]) == ("yes", str(users))


def test_the_command_line_replaces_a_blank_variable(users):
    with Server("-Y", users, environment={"CUCKOOD_AUTH_FILE": ""}) as server:
        assert admits(server, ALICE) and not admits(server, b"alice wrong")


def test_logins_alone_leave_openssl_asleep(guarded, encrypted):
    def resident_libcrypto_kib(server):
        mappings = Path(f"/proc/{server.process.pid}/smaps").read_text().split("libcrypto")[1:]
        return sum(int(mapping.split("Rss:")[1].split()[0]) for mapping in mappings)

    assert admits(guarded, ALICE)
    assert resident_libcrypto_kib(encrypted) > 0
    assert within_budget(resident_libcrypto_kib(guarded), resident_libcrypto_kib(encrypted) * 0.7)
