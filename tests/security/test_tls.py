"""The cache over TLS: whom it lets in, and that bytes arrive whole however they are paced."""

import contextlib
import os
import random
import socket
import ssl

import pytest
from pymemcache.client.base import Client

from support.binary import BinaryWire, Op, Request, store
from support.bulk import set_request
from support.certificates import Identity, TlsWire
from support.items import value_of
from support.logins import log_in, sasl_login, text_login
from support.packets import wait_until_handled
from support.programs import output_of
from support.sanitizers import within_budget
from support.server import TIMEOUT_SECONDS, Server, Wire, free_port
from support.waiting import comes_true
from support.web import fetch

pytestmark = pytest.mark.sanitized


def is_served(port, context, session=None):
    try:
        with TlsWire(port, context, session) as wire:
            return wire.ask(b"mn\r\n") == b"MN\r\n"
    except (ssl.SSLError, ConnectionError):
        return False


def at_most(version, context):
    context.maximum_version = version
    return context


def use_pymemcache(server, context):
    client = Client(("127.0.0.1", server.port), tls_context=context, default_noreply=False,
                    timeout=TIMEOUT_SECONDS)
    items = {f"key:{size}": random.randbytes(size) for size in (0, 100, 16_384, 40_000, 1_000_000)}
    with contextlib.closing(client):
        assert client.set_many(items) == []
        assert client.get_many(list(items)) == items


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_pymemcache_works_over_tls_and_mutual_tls(encrypted, mutual, authority, member, version):
    use_pymemcache(encrypted, at_most(version, authority.trusted_by()))
    use_pymemcache(mutual, at_most(version, authority.trusted_by(member)))


def test_a_wrong_certificate_is_refused_in_both_directions(
    mutual, authority, strangers, member, stranger
):
    with pytest.raises(ssl.SSLCertVerificationError):
        use_pymemcache(mutual, strangers.trusted_by(member))
    for client in stranger, None:
        with pytest.raises((ssl.SSLError, ConnectionError)):
            use_pymemcache(mutual, authority.trusted_by(client))
    with TlsWire(mutual.port, authority.trusted_by(member)) as wire:
        assert comes_true(lambda: wire.stats()["ssl_handshake_errors"] == "3")
        assert wire.stats()["cmd_set"] == "0"
    assert comes_true(lambda: "unable to get local issuer certificate" in mutual.log())


@pytest.mark.parametrize("mode, expected", [
    (0, [True, True, True]), (1, [True, True, False]), (3, [True, False, False]),
])
def test_the_verify_mode_says_who_needs_a_certificate(
    authority, identity, member, stranger, mode, expected
):
    settings = f"ssl_ca_cert={authority.certificate}", f"ssl_verify_mode={mode}"
    with Server(*identity.server_options(*settings)) as server:
        clients = [authority.trusted_by(client) for client in (member, None, stranger)]
        assert [is_served(server.port, client) for client in clients] == expected


def test_each_listener_has_its_own_kind_and_its_own_tickets(authority, identity, member):
    plain, basic, strict = free_port(), free_port(), free_port()
    listeners = f"notls:127.0.0.1:{plain},btls:127.0.0.1:{basic},MTLS:127.0.0.1:{strict}"
    options = identity.server_options(f"ssl_ca_cert={authority.certificate}", "ssl_session_cache")
    anonymous = authority.trusted_by()
    with Server(*options, "-l", listeners), TlsWire(basic, anonymous) as first:
        assert first.ask(b"mn\r\n") == b"MN\r\n"
        with TlsWire(basic, anonymous, first.socket.session) as second:
            assert second.stats()["ssl_new_sessions"] == "1"
            assert second.socket.session_reused
        assert not is_served(strict, anonymous, first.socket.session)
        assert is_served(strict, authority.trusted_by(member))
        with Wire(plain) as wire:
            assert wire.ask(b"mn\r\n") == b"MN\r\n"


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_versions_below_the_minimum_are_refused(authority, identity, encrypted):
    old = at_most(ssl.TLSVersion.TLSv1_1, authority.trusted_by())
    old.minimum_version = ssl.TLSVersion.TLSv1
    old.set_ciphers("DEFAULT:@SECLEVEL=0")
    with pytest.raises(ssl.SSLError, match="ALERT_PROTOCOL_VERSION"):
        TlsWire(encrypted.port, old)
    with Server(*identity.server_options("ssl_min_version=3")) as server:
        assert not is_served(server.port, at_most(ssl.TLSVersion.TLSv1_2, authority.trusted_by()))
        assert is_served(server.port, authority.trusted_by())


def test_settings_take_effect_and_are_reported(authority, identity, tmp_path):
    der = Identity(identity.certificate, tmp_path / "key.der")
    output_of("openssl", "pkey", "-in", identity.key, "-outform", "DER", "-out", der.key)
    cipher = "ECDHE-ECDSA-CHACHA20-POLY1305"
    settings = der.server_options("ssl_keyformat=2", f"ssl_ciphers={cipher}", "ssl_wbuf_size=8")[-1]
    context = at_most(ssl.TLSVersion.TLSv1_2, authority.trusted_by())
    with Server(environment={"CUCKOOD_ENABLE_SSL": "on", "CUCKOOD_EXTENDED": settings}) as server:
        with TlsWire(server.port, context) as wire:
            assert wire.socket.cipher()[0] == cipher
            assert wire.stats("settings").items() >= {
                "ssl_enabled": "yes", "ssl_key": str(der.key), "ssl_ca_cert": "NULL",
                "ssl_ciphers": cipher, "ssl_min_version": "tlsv1.2", "auth_enabled_sasl": "no",
            }.items()


def test_a_handshake_has_a_time_limit_and_an_open_connection_has_none(authority, identity):
    with Server(*identity.server_options("ssl_handshake_timeout=1")) as server:
        with TlsWire(server.port, authority.trusted_by()) as patient:
            with server.connect() as silent, server.connect() as halting:
                halting.send(b"\x16\x03\x01")
                assert (silent.line(), halting.line()) == (b"", b"")
            assert patient.stats()["ssl_handshake_errors"] == "2"


def test_a_client_without_tls_is_told_so_and_gets_nothing_else(encrypted):
    with encrypted.connect() as wire:
        wire.send(b"stats\r\n")
        assert wire.reader.read() == b"CLIENT_ERROR this port needs TLS\r\n"


def test_the_metrics_port_stays_plain_and_shows_refusals(authority, identity, users):
    port = free_port()
    with Server(*identity.server_options(), "-Y", users, "--metrics-port", str(port)) as server:
        with server.connect() as plain, TlsWire(server.port, authority.trusted_by()) as wire:
            plain.send(b"mn\r\n")
            plain.reader.read()
            wire.ask(text_login(b"alice wrong"))
            expiry = log_in(wire).stats()["ssl_cert_expiry"]
        page = fetch(port, "/metrics")[1]
    assert f"\ncuckood_tls_certificate_expiry_timestamp_seconds {expiry}\n" in page
    assert "\ncuckood_last_reload_successful 1\n" in page
    assert "\ncuckood_login_failures_total 1\n" in page
    assert "\ncuckood_tls_handshake_errors_total 1\n" in page


def test_a_damaged_record_ends_only_its_own_connection(encrypted, authority):
    with TlsWire(encrypted.port, authority.trusted_by()) as wire:
        with TlsWire(encrypted.port, authority.trusted_by()) as damaged:
            os.write(damaged.socket.fileno(), b"\x17\x03\x03\x00\x20" + bytes(32))
            with pytest.raises(ssl.SSLError, match="BAD_RECORD_MAC"):
                damaged.line()
        assert comes_true(lambda: wire.stats()["ssl_proto_errors"] == "1")
        assert wire.stats()["ssl_handshake_errors"] == "0"


def test_a_pipeline_that_is_written_before_any_reading_is_answered_whole(encrypted, authority):
    values = [random.randbytes(random.choice([1, 5_000, 16_384, 300_000])) for _ in range(150)]
    with TlsWire(encrypted.port, authority.trusted_by()) as wire:
        wire.send(b"".join(b"ms k %d q\r\n%s\r\nmg k v\r\n" % (len(v), v) for v in values))
        expected = b"".join(b"VA %d\r\n%s\r\n" % (len(v), v) for v in values)
        assert wire.reader.read(len(expected)) == expected


def test_requests_left_inside_openssl_are_not_forgotten(authority, identity, users):
    """Before a login the server reads less than a record at a time, which empties the socket."""
    with Server(*identity.server_options(), "-Y", users) as server:
        with TlsWire(server.port, authority.trusted_by()) as wire:
            sets = [store(Op.SETQ, b"k", b"%d" % number) for number in range(400)]
            binary = BinaryWire(wire)
            # After slow requests the server waits for the socket, rather than look again at once.
            for _ in range(10):
                binary.send(Request(Op.VERSION))
                binary.receive()
                wait_until_handled(server, wire.socket)
            assert len(binary.exchange(sasl_login(), *sets)) == 1
            assert binary.value_of(b"k") == b"399"
        with TlsWire(server.port, authority.trusted_by()) as wire:
            assert wire.ask(b"mg k v\r\n") == b"CLIENT_ERROR unauthenticated\r\n"
            assert log_in(wire).ask(b"mg k s\r\n") == b"HD s3\r\n"


def test_a_handshake_larger_than_the_sockets_buffer_completes(authority, identity, tmp_path):
    long_chain = Identity(tmp_path / "chain.pem", identity.key)
    filler = authority.certificate.read_text() * 200
    long_chain.certificate.write_text(identity.certificate.read_text() + filler)
    with Server(*long_chain.server_options()) as server, socket.socket() as narrow:
        narrow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        narrow.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 256)
        narrow.settimeout(TIMEOUT_SECONDS)
        narrow.connect(("127.0.0.1", server.port))
        with authority.trusted_by().wrap_socket(narrow, server_hostname="localhost") as client:
            client.sendall(b"mn\r\n")
            assert client.recv(100) == b"MN\r\n"


@pytest.mark.parametrize("ending", ["quit", "signal"])
def test_the_replies_owed_are_sent_before_a_clean_close(encrypted, authority, ending):
    value = b"v" * 500_000
    with TlsWire(encrypted.port, authority.trusted_by()) as wire:
        assert wire.ask(b"ms k 500000\r\n" + value + b"\r\n") == b"HD\r\n"
        first = wire.ask(b"mg k v\r\n" * 30 + (b"quit\r\n" if ending == "quit" else b""))
        if ending == "signal":
            encrypted.tell_to_end()
            assert comes_true(lambda: "stopping" in encrypted.log())
        assert first + wire.reader.read() == (b"VA 500000\r\n" + value + b"\r\n") * 30


@pytest.mark.exhaustive
def test_an_idle_connection_keeps_no_buffers(identity, authority):
    context, clients = authority.trusted_by(), 200
    value = b"v" * 20_000  # A buffer is resident only as far as a record has filled it.
    # A larger cache would fault memory in ahead while we measure.
    with Server(*identity.server_options(), "-m", "2") as server, contextlib.ExitStack() as wires:
        first = wires.enter_context(TlsWire(server.port, context))
        assert first.ask(set_request(b"k", value)) == b"STORED\r\n"
        before = server.memory_mib("RssAnon")
        for _ in range(clients):
            wire = wires.enter_context(TlsWire(server.port, context))
            assert wire.ask(b"add k 0 0 20000\r\n%s\r\n" % value) == b"NOT_STORED\r\n"
            assert value_of(wire, b"k") == value
        assert within_budget((server.memory_mib("RssAnon") - before) * 1024 / clients, 30)
