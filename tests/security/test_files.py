"""The users and the certificates: reading them at the start, and again while serving."""

import shutil
import signal
import ssl
import subprocess

import pytest

from support.certificates import Identity, TlsWire, make_expired
from support.logins import ALICE, admits, log_in
from support.programs import output_of
from support.server import CUCKOOD, TIMEOUT_SECONDS, Server, free_port
from support.waiting import comes_true

pytestmark = pytest.mark.sanitized

OK = b"OK\r\n"
KEPT = b"SERVER_ERROR kept the old certificates, users or tenants; see the log\r\n"


@pytest.fixture(scope="module")
def files(tmp_path_factory, identity, member):
    folder = tmp_path_factory.mktemp("files")
    (folder / "blank").write_text("\r\n\r\n")
    (folder / "spaced").write_text("alice:opensesame\nbob opensesame\n")
    output_of("openssl", "pkey", "-in", identity.key, "-aes128", "-passout", "pass:opensesame",
              "-out", folder / "locked")
    return {"folder": folder, "cert": identity.certificate, "other_key": member.key,
            "tls": " ".join(identity.server_options()), "port": free_port()}


@pytest.mark.parametrize("options, cause", [
    ("-Y {folder}/absent", "No such file or directory"),
    ("-Y {folder}/blank", "it has no user:password line"),
    ("-Y {folder}/spaced", 'spaced": line 2 is not user:password'),
    ("-Y {folder}", "is not a regular file"),
    ("--auth-file=", "--auth-file needs a path"),
    ("-S", "MEMCACHED_SASL_PWDB"),
    ("-Z", "-Z needs -o ssl_chain_cert=FILE"),
    ("-o ssl_chain_cert={cert}", "needs -Z"),
    ("-l mtls:127.0.0.1", "need -Z"),
    ("-Z -o ssl_chain_cert={folder}/absent", "No such file or directory"),
    ("-Z -o ssl_chain_cert={folder}/spaced", "not certificates in PEM"),
    ("-Z -o ssl_chain_cert={cert}", "it holds no private key"),
    ("{tls},ssl_key={folder}/absent", "No such file or directory"),
    ("{tls},ssl_key={other_key}", "it is not the certificate's key"),
    ("{tls},ssl_key={folder}/locked", "it needs a passphrase"),
    ("{tls},ssl_ca_cert={folder}/blank", "cannot use ssl_ca_cert"),
    ("{tls},ssl_verify_mode=2", "needs -o ssl_ca_cert"),
    ("{tls},ssl_verify_mode=4", "from 0 to 3"),
    ("{tls},ssl_verify_mode=yes", "from 0 to 3"),
    ("{tls},ssl_min_version=4", "takes 2 (TLS 1.2) or 3"),
    ("{tls},ssl_ciphers=ROT13", "cannot use ssl_ciphers"),
    ("{tls},ssl_bogus", "no such setting"),
    ("{tls} -p {port} -l 127.0.0.1,notls:127.0.0.1", "different kinds of TLS"),
])
@pytest.mark.exhaustive
def test_a_bad_setting_stops_the_start_with_one_line(files, options, cause):
    result = subprocess.run([CUCKOOD, *options.format(**files).split()], capture_output=True,
                            text=True, timeout=TIMEOUT_SECONDS)
    assert result.returncode == 1
    assert cause in result.stderr
    assert result.stderr.count("\n") == 1 and "sesame" not in result.stderr


@pytest.fixture
def installed(tmp_path, identity):
    """A copy of the server's certificate and key, which a test may replace."""
    return Identity(*(shutil.copy(file, tmp_path) for file in (identity.certificate, identity.key)))


def name_in_certificate(server, authority):
    with TlsWire(server.port, authority.trusted_by()) as wire:
        return wire.socket.getpeercert()["subject"][0][0][1]


@pytest.mark.parametrize("trigger", ["SIGHUP", "refresh_certs"])
def test_a_reload_changes_both_and_drops_nobody(authority, installed, member, users, trigger):
    with Server(*installed.server_options(), "-Y", users) as server:
        with log_in(TlsWire(server.port, authority.trusted_by())) as old:
            shutil.copy(member.certificate, installed.certificate)
            shutil.copy(member.key, installed.key)
            users.write_text("alice:changed\n")
            assert name_in_certificate(server, authority) == "server"
            if trigger == "SIGHUP":
                server.process.send_signal(signal.SIGHUP)
                assert comes_true(lambda: "reloaded the certificates" in server.log())
            else:
                assert old.ask(b"refresh_certs\r\n") == OK

            assert name_in_certificate(server, authority) == "member"
            with TlsWire(server.port, authority.trusted_by()) as new:
                with pytest.raises(PermissionError):
                    log_in(new)
                assert new.ask(b"set a 0 0 13\r\nalice changed\r\n") == b"STORED\r\n"
            assert old.ask(b"mn\r\n") == b"MN\r\n"


def test_a_certificate_without_its_new_key_leaves_the_old_pair(authority, installed, member):
    with Server(*installed.server_options()) as server:
        with TlsWire(server.port, authority.trusted_by()) as wire:
            shutil.copy(member.certificate, installed.certificate)
            assert wire.ask(b"refresh_certs\r\n") == KEPT
            assert "keeping the old certificates: cannot use ssl_key" in server.log()
            assert name_in_certificate(server, authority) == "server"
            assert wire.stats()["ssl_proto_errors"] == "0"


def test_an_expired_certificate_never_replaces_a_good_one(authority, installed, tmp_path):
    expired = make_expired(tmp_path)
    with Server(*expired.server_options()) as server:
        assert "warning: the certificate in ssl_chain_cert" in server.log()

    with Server(*installed.server_options()) as server:
        with TlsWire(server.port, authority.trusted_by()) as wire:
            assert wire.stats()["last_reload_ok"] == "1"
            shutil.copy(expired.certificate, installed.certificate)
            shutil.copy(expired.key, installed.key)
            assert wire.ask(b"refresh_certs\r\n") == KEPT
            assert name_in_certificate(server, authority) == "server"
            expiry = ssl.cert_time_to_seconds(wire.socket.getpeercert()["notAfter"])
            stats = wire.stats()
            assert (stats["last_reload_ok"], stats["ssl_cert_expiry"]) == ("0", str(expiry))


def test_the_log_says_what_protects_the_cache(authority, identity, users):
    trusted = f"ssl_ca_cert={authority.certificate}"
    with Server(*identity.server_options(trusted)) as server:
        assert "ssl_ca_cert checks nobody" in server.log()
        assert "(TLS)" in server.log() and "no login" in server.log()
    # -o adds to its variable.
    variables = {"CUCKOOD_EXTENDED": f"{trusted},ssl_verify_mode=2"}
    with Server(*identity.server_options(), "-Y", users, environment=variables) as server:
        assert "login required" in server.log()
    assert "(mutual TLS)" in server.log() and "warning: ssl" not in server.log()


def test_a_bad_file_leaves_the_old_users_however_often_it_is_read(guarded, users):
    users.write_text("carol:new\nbroken\n")
    for count in 1, 2:
        guarded.process.send_signal(signal.SIGHUP)
        assert comes_true(lambda: guarded.log().count("keeping the old users") == count)
    assert admits(guarded, ALICE) and not admits(guarded, b"carol new")


def test_with_nothing_to_reload_the_server_carries_on(server, wire):
    server.process.send_signal(signal.SIGHUP)
    assert wire.ask(b"refresh_certs\r\n").startswith(b"ERROR there are no certificates")
    assert server.stop() == 0
