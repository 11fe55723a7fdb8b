"""The library, through cuckoo-cli and cuckoo-bench, logging in and speaking TLS."""

import json
import os
import random
import re
import subprocess
from pathlib import Path

import pytest

from support.server import BIN, Server, memcached
from support.waiting import comes_true

DOCKERFILE = Path(__file__).parents[2] / "docker/Dockerfile"
ALICE = {"CUCKOO_USER": "alice", "CUCKOO_PASSWORD": "opensesame"}


def run(program, server, *arguments, stdin=b"", **variables):
    return subprocess.run(
        [BIN / program, *arguments, "--server", server.address], input=stdin, capture_output=True,
        env={**os.environ, **{name: str(value) for name, value in variables.items()}}, timeout=60,
    )


def cli(*arguments, **variables):
    return run("cuckoo-cli", *arguments, **variables)


@pytest.fixture
def locked_down(authority, identity, users):
    settings = f"ssl_ca_cert={authority.certificate}", "ssl_verify_mode=2"
    return [*identity.server_options(*settings), "-Y", users, "-I", "8m"]


@pytest.fixture
def tls_options(authority, member):
    return ["--tls-ca", authority.certificate, "--tls-cert", member.certificate,
            "--tls-key", member.key]


@pytest.mark.parametrize("start", [Server, memcached])
def test_the_cli_logs_in_over_mutual_tls(start, locked_down, tls_options, tmp_path):
    (tmp_path / "password").write_bytes(b"\xef\xbb\xbfopensesame\r\n")
    options = [*tls_options, "--user", "alice", "--password-file", tmp_path / "password"]
    value = random.randbytes(6_000_000)
    with start(*locked_down) as server:
        assert cli(server, "set", "k", *options, stdin=value).stderr == b""
        assert cli(server, *options, "get", "k").stdout == value


@pytest.mark.parametrize("protocol", ["text", "meta", "binary"])
def test_the_bench_logs_in_over_mutual_tls(locked_down, tls_options, protocol):
    load = ("--closed-loop --connections 2 --pipeline 64 --keys 100 --requests 1000 --writes 50% "
            f"--value-size 10-300000 --verify --json - --protocol {protocol}").split()
    with Server(*locked_down) as server:
        result = run("cuckoo-bench", server, *load, *tls_options, **ALICE)
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert (report["requests"], report["hit_ratio"]) == (1000, 1)
    assert b"sesame" not in result.stdout + result.stderr


@pytest.mark.parametrize("program", [["cuckoo-cli", "get", "k"], ["cuckoo-bench"]])
def test_a_refusal_is_explained(program, guarded, encrypted, mutual, server, authority, strangers):
    ours, theirs = authority.certificate, strangers.certificate
    for target, variables, status, cause in [
        (guarded, {}, 3, "the server wants a login"),
        (guarded, {**ALICE, "CUCKOO_PASSWORD": "wrong"}, 3, "authentication failure"),
        (guarded, {"CUCKOO_USER": "alice"}, 2, "--user needs --password-file"),
        (guarded, {"CUCKOO_PASSWORD": "opensesame"}, 2, "needs both a user and a password"),
        (guarded, {**ALICE, "CUCKOO_PASSWORD_FILE": "/absent"}, 2, "No such file"),
        (encrypted, {}, 3, "the server wants TLS"),
        (encrypted, {"CUCKOO_TLS": "yes"}, 3, "the server's certificate was refused"),
        (encrypted, {"CUCKOO_TLS_CA": theirs}, 3, "the server's certificate was refused"),
        (encrypted, {"CUCKOO_TLS_CA": ours, "CUCKOO_TLS_NAME": "other"}, 3, "hostname mismatch"),
        (encrypted, {"CUCKOO_TLS_CA": ours, "CUCKOO_TLS_NAME": "::2"}, 3, "address mismatch"),
        (encrypted, {"CUCKOO_TLS_CA": "/absent"}, 2, "No such file"),
        (encrypted, {"CUCKOO_TLS_CA": ours, "CUCKOO_TLS_CERT": ours}, 2, "no private key"),
        (mutual, {"CUCKOO_TLS_CA": ours}, 3, "certificate required"),
        (server, {"CUCKOO_TLS_CA": ours}, 3, "the TLS handshake failed"),
    ]:
        # A server without TLS may wait for the rest of what it takes for a line.
        timeout = "1s" if target is server else "20s"
        result = run(program[0], target, *program[1:], "--timeout", timeout, **variables)
        assert (result.returncode, cause in result.stderr.decode()) == (status, True), result.stderr


def test_a_tls_client_is_told_of_the_connection_limit(authority, identity):
    with Server(*identity.server_options(), "-c", "1") as server:
        def says_why():
            with server.connect():  # Refused itself, if an earlier one is still counted.
                result = run("cuckoo-cli", server, "ping", CUCKOO_TLS_CA=authority.certificate)
            return b'plain text: "ERROR Too many open connections"' in result.stderr

        assert comes_true(says_why)


def test_the_host_must_be_the_one_in_the_certificate(authority):
    elsewhere = authority.issue("elsewhere", "DNS:cache.example")
    with Server(*elsewhere.server_options()) as server:
        ping = server, "ping", "--tls-ca", authority.certificate
        assert b"address mismatch" in cli(*ping).stderr
        assert cli(*ping, "--tls-name", "cache.example").returncode == 0


def test_a_server_that_wants_no_login_keeps_no_password(server):
    assert cli(server, "set", "k", "v", **ALICE).returncode == 0
    assert cli(server, "keys").stdout == b"k\n"
    assert cli(server, "get", "cuckood:login").returncode == 1


def test_the_images_health_check_works_with_and_without_variables(
    guarded, locked_down, authority, member
):
    _, *check = json.loads(re.search(r"HEALTHCHECK .* CMD (.*)", DOCKERFILE.read_text())[1])

    def is_healthy(server, **variables):
        variables = {**os.environ, "CUCKOO_SERVER": server.address, **variables}
        return subprocess.run([BIN / "cuckoo-cli", *check], env=variables).returncode == 0

    tls = {"CUCKOO_TLS_CA": authority.certificate, "CUCKOO_TLS_CERT": member.certificate,
           "CUCKOO_TLS_KEY": member.key}
    assert is_healthy(guarded)
    assert cli(guarded, "ping").returncode == 3
    with Server(*locked_down) as server:
        assert is_healthy(server)
        assert is_healthy(server, **tls, **ALICE)
        assert not is_healthy(server, **tls, **{**ALICE, "CUCKOO_PASSWORD": "wrong"})
    assert not is_healthy(server)
