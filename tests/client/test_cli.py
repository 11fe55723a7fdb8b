"""cuckoo-cli, as a person or a script uses it."""

import json
import os
import pty
import re
import select
import socket
import subprocess
import termios
from base64 import b64encode
from functools import partial
from pathlib import Path

import pytest

from support.bulk import set_request, store_all, store_records
from support.flash import keys_of, store_unhurried
from support.server import BIN, TIMEOUT_SECONDS, Server, free_port, memcached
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
        (["set", "two words", "value"], 2, "holds a space"),
        (["get", "k" * 251], 2, "1 to 250 bytes"),
        (["get", "word", "-s", ":1"], 2, "only one --server"),
        (["delete-prefix", ""], 2, "use flush"),
        (["resize", "1"], 3, "MEMLIMIT_TOO_SMALL"),
        (["watch", "pears"], 2, "not one of fetchers"),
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


@pytest.mark.parametrize("saved",
                         [bytes, lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b" \r\n\r\n")],
                         ids=["clean", "CRLF"])
def test_get_touch_and_delete_take_what_keys_prints(cli, wire, saved):
    for key in b"plain", b"App\\User", b" two words ", b"\x1b\r\n\0\xff", b"[a,b]":
        wire.ask(b"ms %s 2 b\r\nv\n\r\n" % b64encode(key))
    listed = cli("keys").stdout
    expected = b"".join(key + b"\tv\\x0a\n" for key in listed.splitlines())
    assert cli("get", stdin=saved(cli("keys", "--long").stdout)).stdout == expected
    values = cli("get", *listed.splitlines()).stdout
    assert sorted(values.splitlines()) == sorted(expected.splitlines())
    assert cli("get", "App\\User").stdout == b"v\n"
    assert cli("touch", "-", "1h", stdin=saved(listed)).returncode == 0
    assert b"never" not in cli("keys", "--long").stdout
    result = cli("delete", "absent", "-", stdin=saved(listed))
    assert (result.returncode, result.stderr) == (1, b"cuckoo-cli: no such key: absent\n")
    assert cli("keys").stdout == b""


def test_info_describes_an_item_without_reading_it(cli):
    cli("set", "key", "value", "--ttl", "1h", "--flags", "7")
    told = cli("info", "key").stdout
    assert re.search(rb"size +5 bytes.*never read\nheld +in memory\n", told, re.S)
    facts = json.loads(cli("info", "key", "--json").stdout)
    assert (facts["flags"], facts["was_read"]) == (7, False) and 3500 < facts["ttl_seconds"] <= 3600


@pytest.mark.parametrize("start", [memcached, Server], ids=["memcached", "cuckood"])
@pytest.mark.parametrize("key", [b"plain", b"two words"])
def test_looking_at_a_stale_item_leaves_its_token_for_a_client(start, key):
    with start() as server, server.connect() as wire:
        wire.ask(b"ms %s 5 b F7 T3600\r\nvalue\r\n" % b64encode(key))
        for command in ["get", key], ["touch", key, "1h"], ["info", key, "--json"]:
            wire.ask(b"md %s b I\r\n" % b64encode(key))
            result = cli_at(server.address, *command)
            assert result.returncode == 0
            assert wire.ask(b"mg %s b\r\n" % b64encode(key)) == b"HD X W\r\n", command
    facts = json.loads(result.stdout)
    assert (facts["value_bytes"], facts["flags"]) == (5, 7) and 3500 < facts["ttl_seconds"] <= 3600


def test_info_names_a_base64_key_as_memcached_1_6_45_needs(impostor):
    def answer(line):
        if line.startswith(b"me"):
            is_base64 = line.split()[2:3] == [b"b"] and len(line.split()) > 3
            return b"ME YSBi exp=-1 la=0 size=70\r\n" if is_base64 else b"EN\r\n"
        return b"HD s5 f0 t-1\r\n" if line.startswith(b"mg") else b"END\r\n"

    assert json.loads(cli_at(impostor(answer), "info", "a b", "--json").stdout)["total_bytes"] == 70


@pytest.mark.parametrize("start, options", [
    (memcached, "-m 64 -o ext_page_size=8,ext_wbuf_size=2,ext_item_age=1,ext_path={}:64m"),
    (Server, "-m 8 -o ext_path={}:64m"),
], ids=["memcached", "cuckood"])
def test_info_tells_an_item_on_disk_from_one_in_memory(start, options, tmp_path):
    with start(*options.format(tmp_path / "disk").split()) as server, server.connect() as wire:
        def info(key):
            return json.loads(cli_at(server.address, "info", key, "--json").stdout)

        if start is Server:
            store_unhurried(wire, keys_of(b"k", 1000), 20_000)
        else:
            store_all(wire, b"k", range(100), 20_000)
        assert comes_true(lambda: info("k0")["held"] == "disk", pause=0.2)
        assert 20_000 == info("k0")["value_bytes"] < info("k0")["total_bytes"] < 20_100
        wire.ask(set_request(b"small", b"v"))
        assert info("small")["held"] == "memory"


def test_keys_lists_a_memcached_with_no_crawler_and_leaves_it_so():
    with memcached("-o", "no_modern") as server, server.connect() as wire:
        store_all(wire, b"k", range(500), 5)
        for options, count in ([], 500), (["--limit=3"], 3), ([], 500):
            result = cli_at(server.address, "keys", *options)
            assert (result.returncode, len(result.stdout.split())) == (0, count)
        assert comes_true(lambda: wire.stats("settings")["lru_crawler"] == "no")


@pytest.mark.parametrize("listed", [b"", b"key=a exp=-1 size=1\n"], ids=["at once", "midway"])
@pytest.mark.parametrize("end", [
    b"SERVER_ERROR the disk did not answer, so the dump is incomplete\r\n", b"ERROR\r\n", b""
], ids=["disk", "error", "silence"])
def test_keys_fails_if_the_dump_is_cut_short(impostor, listed, end):
    address = impostor(lambda line: b"OK\r\n" + listed + end if b"hash" in line else b"END\r\n")
    result = cli_at(address, "keys")
    assert result.returncode == 3 and end.strip() in result.stderr


def test_keys_fails_if_the_connection_is_lost_during_the_dump():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [BIN / "cuckoo-cli", "-s", str(listener.getsockname()[1]), "keys"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as keys:
            with listener.accept()[0] as peer:
                peer.recv(100)
                peer.sendall(b"OK\r\nkey=a exp=-1 size=1\nkey=cut")
            assert (keys.stdout.read(), keys.wait(TIMEOUT_SECONDS)) == (b"a\n", 3)


def test_keys_waits_for_the_one_listing_that_misses_nothing(impostor):
    answers = iter([b"BUSY\r\n", b"OK\r\nERROR locked try again later\r\n", b"key=a\nEND\r\n"])
    address = impostor(lambda line: next(answers) if b"hash" in line else b"END\r\n")
    assert cli_at(address, "keys", "--timeout=20s").stdout == b"a\n"


@pytest.mark.parametrize("size, status", [("200", 0), ("2g", 3)])
def test_resize_reports_the_limit_in_force(impostor, size, status):
    figures = b"STAT limit_maxbytes %d\r\nEND\r\n" % (200 << 20)
    address = impostor(lambda line: figures if line.startswith(b"stats") else b"OK\r\n")
    result = cli_at(address, "resize", size)
    assert (result.returncode, result.stdout.decode()) == (
        status, f"{address} has a limit of 200 MiB\n")


@pytest.mark.parametrize("words, status", [
    ("get big >/dev/full", 3), ("get big >&-", 3), ("keys >/dev/full", 3), ("--help >/dev/full", 3),
    ("record --duration 10ms /dev/full", 3), ("delete </", 2), ("delete <&-", 2),
])
def test_input_or_output_that_fails_is_a_failure(server, wire, words, status):
    wire.ask(set_request(b"big", b"delete big\r\n" * 10_000))
    command = f"{BIN / 'cuckoo-cli'} -s {server.address} {words}"
    assert subprocess.run(command, shell=True, capture_output=True).returncode == status
    assert wire.ask(b"mg big\r\n") == b"HD\r\n"


def test_commands_for_a_whole_server_take_several(cli, server):
    with Server() as other:
        both = partial(cli, "-s", other.address)
        cli("set", "a:1", "v")
        cli_at(other.address, "set", "a:2", "v")
        assert both("keys").stdout == b"a:1\na:2\n"
        for result in both("resize", "0.125G"), both("delete-prefix", "a:"):
            assert result.returncode == 0, result.stderr
        assert re.search(rb"^curr_items +0 +0$", both("stats").stdout, re.M)
        stats = json.loads(both("stats", "--json").stdout)
        limits = {node: each["limit_maxbytes"] for node, each in stats.items()}
        assert limits == {server.address: 128 << 20, other.address: 128 << 20}
        assert both("top", "-n1", "-i10ms").stdout.count(b"127.0.0.1:") == 2
    result = both("ping")
    assert result.returncode == 3 and server.address.encode() in result.stdout
    assert other.address.encode() in result.stderr


def test_curve_prefixes_and_clients_are_readable_or_json():
    with Server("-m", "8") as server, server.connect() as wire:
        cli = partial(cli_at, server.address)
        assert b"too few reads" in cli("curve").stdout
        load = "--look-aside --closed-loop -c1 --pipeline 32 --keys 7k --value-size 2k -n 50k"
        subprocess.run([BIN / "cuckoo-bench", "-s", server.address, *load.split()], check=True)
        store_all(wire, b"\x1b:", range(5), 5)
        assert b"More memory would help: 16 MiB" in cli("curve").stdout
        assert json.loads(cli("curve", "--json").stdout)["hit_ratio_400"] > 0.95
        assert re.search(rb"^key: +100.0% .*^\\x1b: ", cli("prefixes").stdout, re.M | re.S)
        assert json.loads(cli("prefixes", "\\x1b", "--json").stdout)["prefixes"][0]["items"] == 5
        port = wire.socket.getsockname()[1]
        assert re.search(rb"^tcp:\S+:%d .* 5 " % port, cli("clients").stdout, re.M)
        assert len(json.loads(cli("clients", "--json").stdout)) == 2
        screen = cli("top", "-n1", "-i10ms").stdout.decode()
        assert re.search(r"^curve .* 2× (9\d|100).*^prefixes +key: (99|100)", screen, re.M | re.S)


def test_watch_prints_events(server, wire):
    command = [BIN / "cuckoo-cli", "-s", server.address,
               *"watch Mutations -n1 --json --prefix a".split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as watcher:
        assert comes_true(lambda: wire.stats()["log_watchers"] == "1")
        store_all(wire, b"b", [1], 5)
        store_all(wire, b"a\x1b", [1], 5)
        event = json.loads(watcher.communicate(timeout=TIMEOUT_SECONDS)[0])
    assert (event["key"], event["cmd"], event["size"]) == ("a\\x1b1", "set", 5)


@pytest.mark.parametrize(("typed", "offered"), [
    ("cuckoo-cli de", ["delete", "decr", "delete-prefix"]),
    ("cuckoo-cli -s a copy --fo", ["--follow"]),
    ("cuckoo-cli watch ev", ["evictions"]), ("cuckoo-bench --min", ["--min-hit-ratio"]),
])
def test_bash_completes(typed, offered):
    script = Path(__file__).parents[2] / "packaging/completions.bash"
    program = f"""source {script}; COMP_WORDS=({typed}); COMP_CWORD={typed.count(" ")}
                  _cuckoo_tool; echo "${{COMPREPLY[@]}}" """
    words = subprocess.check_output(
        ["bash", "-c", program], text=True, env={"PATH": f"{BIN}:/usr/bin"}
    )
    assert words.split() == offered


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
