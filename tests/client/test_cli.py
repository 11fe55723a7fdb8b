"""cuckoo-cli, as a person or a script uses it."""

import json
import os
import pty
import re
import select
import subprocess
import termios
from functools import partial

import pytest

from support.bulk import store_records
from support.server import BIN, TIMEOUT_SECONDS, Server, free_port
from support.waiting import comes_true

EVERY_BYTE = bytes(range(256)) + b"\r\nEND\r\n"


def cli_at(address, *arguments, stdin=b""):
    command = [BIN / "cuckoo-cli", "--server", address, *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, timeout=60)


@pytest.fixture
def cli(server):
    return partial(cli_at, server.address)


@pytest.fixture
def terminal():
    keyboard_and_screen, device = pty.openpty()
    yield keyboard_and_screen, device
    os.close(keyboard_and_screen)
    os.close(device)


def read_until(screen, text):
    shown = b""
    while text not in shown:
        assert select.select([screen], [], [], TIMEOUT_SECONDS)[0], shown
        shown += os.read(screen, 4096)
    return shown


def test_values_from_argument_file_and_input_come_back_exactly(cli, tmp_path):
    (tmp_path / "value").write_bytes(EVERY_BYTE * 1000)
    cli("set", "argument", "two words")
    cli("set", "empty", "", stdin=b"not this")
    cli("set", "negative", "-5")
    cli("set", "dashes", "--", "--ttl")
    cli("set", "file", "--file", tmp_path / "value")
    cli("SET", "input", stdin=EVERY_BYTE)

    assert cli("get", "argument").stdout == b"two words"
    assert (cli("get", "empty").stdout, cli("get", "empty").returncode) == (b"", 0)
    assert cli("get", "negative").stdout == b"-5"
    assert cli("get", "dashes").stdout == b"--ttl"
    assert cli("get", "file").stdout == EVERY_BYTE * 1000
    assert cli("get", "input").stdout == EVERY_BYTE


@pytest.mark.parametrize("word", ["get", "top", "[a,b]", "a=b", "{}"])
def test_key_and_value_may_look_like_syntax(cli, wire, word):
    assert cli("set", word, word).returncode == 0
    assert wire.ask(f"mg {word} v\r\n".encode()) + wire.line() == (
        f"VA {len(word)}\r\n{word}\r\n".encode()
    )


def test_value_is_escaped_on_a_terminal(server, cli, terminal):
    screen, device = terminal
    cli("set", "key", "\x1b[2Jgone")
    subprocess.run([BIN / "cuckoo-cli", "get", "key", "-s", server.address], stdout=device)
    assert read_until(screen, b"\n") == b"\\x1b[2Jgone\r\n"


def test_ttl_and_flags_reach_the_server(cli, wire):
    cli("set", "key", "value", "--ttl", "2h", "--flags", "4294967295")
    assert re.fullmatch(rb"HD f4294967295 t7[12]\d\d\r\n", wire.ask(b"mg key f t\r\n"))
    cli("touch", "key", "0")
    assert wire.ask(b"mg key t\r\n") == b"HD t-1\r\n"


def test_counters_delete_and_flush(cli):
    cli("set", "count", "0")
    cli("set", "other", "0")
    assert cli("incr", "count", str(2**64 - 1)).stdout == b"18446744073709551615\n"
    assert cli("decr", "count").stdout == b"18446744073709551614\n"
    assert [cli("delete", "count").returncode for _ in range(2)] == [0, 1]
    assert cli("flush").returncode == 0
    assert cli("get", "other").returncode == 1


@pytest.mark.parametrize(
    "arguments, status, complaint",
    [
        (["get", "absent"], 1, "no such key: absent"),
        (["incr", "absent"], 1, "no such key"),
        (["touch", "absent", "5"], 1, "no such key"),
        ([], 2, "name a command"),
        (["get", "two words"], 2, "holds a space"),
        (["set", "key", "--file", "/nowhere"], 2, "No such file"),
        (["set", "key", "--file", "/"], 2, "Is a directory"),
        (["set", "key", "value", "--ttl", "soon"], 2, '--ttl: "soon" is not a time'),
        (["incr", "word", "-1"], 2, "not a whole number"),
        (["incr", "word"], 3, "non-numeric"),
    ],
)
def test_exit_status_tells_a_miss_from_a_mistake_and_a_failure(cli, arguments, status, complaint):
    cli("set", "word", "text")
    result = cli(*arguments)
    assert (result.returncode, result.stdout) == (status, b"")
    assert complaint in result.stderr.decode()


def test_keys_are_listed_filtered_and_escaped(cli):
    for key in ["user:1", "user:\x1b%", "other"]:
        cli("set", key, "value")
    assert sorted(cli("keys").stdout.split()) == [b"other", b"user:1", b"user:\\x1b%"]
    assert len(cli("keys", "user:").stdout.split()) == 2
    assert re.fullmatch(rb"other\t\d+\tnever\n", cli("keys", "oth", "--long").stdout)
    assert len(cli("keys", "--limit", "1").stdout.split()) == 1


def test_stats_are_readable_or_json(cli):
    cli("get", "absent")
    assert re.search(rb"^limit_maxbytes +\d+ \(\d+ MiB\)$", cli("stats").stdout, re.M)
    figures = json.loads(cli("stats", "--json").stdout)
    assert figures["get_misses"] == 1
    assert isinstance(figures["version"], str)
    assert "maxbytes" in json.loads(cli("stats", "settings", "--json").stdout)


def test_ping_fails_clearly_when_the_server_is_absent_silent_or_something_else(cli, impostor):
    assert cli("ping").returncode == 0
    for address, timeout, complaint in [
        (f"127.0.0.1:{free_port()}", "20s", b"cannot connect: Connection refused"),
        (impostor(lambda _: b""), "100ms", b"timed out"),
        (impostor(lambda _: None), "20s", b"closed the connection"),
        (impostor(lambda _: b"\x1b[2Jhello\r\n"), "20s", b'unexpected reply "\\x1b[2Jhello"'),
    ]:
        result = cli_at(address, "ping", "--timeout", timeout)
        assert result.returncode == 3
        assert complaint in result.stderr


def test_top_prints_plain_screens_into_a_pipe(cli):
    cli("set", "key", "value")
    screens = cli("top", "--count", "2", "--interval", "10ms").stdout.decode()
    assert len(re.findall(r"^items +1 ", screens, re.M)) == 2
    assert "table load" in screens
    assert "\x1b" not in screens


def test_top_shows_compression_only_where_it_is_on(cli):
    once = ["top", "--count", "2", "--interval", "10ms"]
    assert b"compress" not in cli(*once).stdout
    with Server("--compress", "--shards", "1") as server, server.connect() as wire:
        store_records(wire, b"k", range(5000))
        assert comes_true(lambda: float(wire.stats()["compress_share"]) > 0.9)
        command = [BIN / "cuckoo-cli", "-s", server.address, *once]
        screen = subprocess.check_output(command, text=True)
    assert re.search(r"^compressed +9\d\.\d% .* [2-9]\.\d\d to 1, .*B saved$", screen, re.M)
    assert re.search(r"^compression +[\d.]+% CPU", screen, re.M)


def test_top_shows_the_disk(tmp_path):
    with Server("-o", f"ext_path={tmp_path / 'flash'}:8m") as server:
        command = [BIN / "cuckoo-cli", "-s", server.address, "top", "--count=2", "--interval=10ms"]
        screen = subprocess.check_output(command, text=True)
    assert re.search(r"^disk +0\.0% .* of 8(\.00)? MiB$", screen, re.M)
    assert re.search(r"^disk reads +0/s", screen, re.M)


def test_top_names_hot_and_big_keys(cli, server):
    with server.connect() as wire:
        wire.send(b"set big 0 0 900000 noreply\r\n%s\r\n" % bytes(900_000))
        assert wire.ask(b"mg \x1b[2J q\r\n" * 5000 + b"mn\r\n") == b"MN\r\n"
    screen = cli("top", "--count", "1", "--interval", "10ms").stdout.decode()
    assert re.search(r"^hot keys +[\d,]+/s +100.0% +%1B\[2J$", screen, re.M)
    assert re.search(r"^big keys .* big$", screen, re.M)


def test_top_outlives_the_server_and_restores_the_terminal_on_q(server, terminal):
    screen, device = terminal
    settings = termios.tcgetattr(device)
    command = [BIN / "cuckoo-cli", "-s", server.address, "top", "-i", "50ms"]
    with subprocess.Popen(command, stdin=device, stdout=device) as top:
        try:
            read_until(screen, b"hit ratio")
            server.stop()
            read_until(screen, b"still trying")
            os.write(screen, b"q")
            read_until(screen, b"\x1b[?1049l")
            assert top.wait(TIMEOUT_SECONDS) == 0
        finally:
            top.kill()
    assert termios.tcgetattr(device) == settings
