"""A command line that memcached reads as it is written means the same to cuckood.

CUCKOOD_TEST_MEMCACHED names another memcached to compare with than the one on PATH.
"""

import os
import random
import signal
import subprocess

import pytest

from support.binary import Op
from support.server import CUCKOOD, Server, ServerFailed, Wire, free_port, memcached
from support.waiting import comes_true
from support.web import fetch

PEER = os.environ.get("CUCKOOD_TEST_MEMCACHED", "memcached")
LINES = int(os.environ.get("CUCKOOD_TEST_COMMAND_LINES", "60"))

VALUES = {
    ("-m", "--memory-limit"): ["64", "128.0", "200m", "+96", "0100", "64MB"],
    ("-c", "--conn-limit"): ["512", "2000.0", "+700", "900 "],
    ("-t", "--threads"): ["1", "3", "02"],
    ("-I", "--max-item-size"): ["1m", "2M", "1024k", "2097152"],
    ("-b", "--listen-backlog"): ["5", "2048.0"],
    ("-a", "--unix-mask"): ["0666", "770", "1777"],
    ("-U", "--udp-port"): ["0", "00", "off"],
    ("-B", "--protocol"): ["ascii", "auto"],
    ("-f", "--slab-growth-factor"): ["1.1", "2"],
    ("-n", "--slab-min-size"): ["5", "72"],
    ("-R", "--max-reqs-per-event"): ["100"],
    ("-P", "--pidfile"): ["/no/such/folder/pid"],
    ("-l", "--listen"): ["127.0.0.2", "127.0.0.3;127.0.0.4", "proto[ascii]:127.0.0.5",
                         "tag[web]:127.0.0.6", "proto[binary]:tag_a_:127.0.0.7"],
    ("-o", "--extended"): ["modern", "idle_timeout=90", "idle_timeout=7s,no_hashexpand",
                           "hashpower=18,slab_automove", "track_sizes", "no_drop_privileges",
                           "ext_item_size=1024", "lru_crawler,lru_maintainer,", "no_modern"],
}
SWITCHES = [("-M", "--disable-evictions"), ("-C", "--disable-cas"), ("-F", "--disable-flush-all"),
            ("-X", "--disable-dumping"), ("-A", "--enable-shutdown"), ("-v", "--verbose"),
            ("-W", "--disable-watch"), ("-v", "--verbose=yes please")]
SHARED_SETTINGS = ["maxbytes", "maxconns", "num_threads", "item_size_max", "tcp_backlog", "udpport",
                   "evictions", "cas_enabled", "flush_enabled", "dump_enabled", "shutdown_command",
                   "binding_protocol", "idle_timeout"]


def some_option(dice):
    kind = dice.random()
    if kind < 0.05:
        return [dice.choice(["memcached", "start", "2>&1"])]
    if kind < 0.1:
        return ["-" + "".join(short[1] for short, _ in dice.sample(SWITCHES, 3))]
    short, long = dice.choice(SWITCHES if kind < 0.3 else list(VALUES))
    abbreviated = long[:dice.randint(5, len(long))]
    if kind < 0.3:
        return [dice.choice([short, long, abbreviated])]
    value = dice.choice(VALUES[short, long])
    return dice.choice([[short, value], [short + value], [f"{short} {value}"], [long, value],
                        [f"{long}={value}"], [short, f" {value}"], [f"{abbreviated}={value}"]])


def test_generated_command_lines_mean_what_they_do_to_memcached():
    dice = random.Random(1)
    compared = 0
    for _ in range(LINES):
        line = ["-t", "2", *(word for _ in range(dice.randint(1, 5)) for word in some_option(dice))]
        try:
            peer = memcached(*line, program=PEER)
        except ServerFailed:
            continue
        theirs = peer.stats("settings")
        peer.kill()  # It takes a second to stop.
        with Server(*line) as server:
            ours = server.stats("settings")
        assert [ours[name] for name in SHARED_SETTINGS] == [
            theirs[name] for name in SHARED_SETTINGS], line
        compared += 1
    assert compared > LINES / 2


@pytest.mark.parametrize("options, warning", [
    (["-v", "1"], 'ignoring "1", which belongs to no option'),
    (["-m", "1", "-I", "512k"], '-m "1" is taken as 2m'),
    (["-P", "/no/such/folder/pid"], "cannot write the pid file"),
])
def test_what_is_not_taken_as_written_gets_a_warning(options, warning):
    with Server(*options) as server:
        assert any(warning in line and "warning: " in line for line in server.log().splitlines())


def test_an_option_with_a_blank_value_does_not_take_the_next_one():
    with Server("-P ", "-M") as server:
        assert server.stats("settings")["evictions"] == "off"


def test_each_listener_may_have_its_own_protocol():
    with Server("-l", "proto[ascii]:127.0.0.2;proto[binary]:127.0.0.3") as server:
        version = bytes([0x80, Op.VERSION]) + bytes(22)
        with Wire(server.port, "127.0.0.2") as text, Wire(server.port, "127.0.0.3") as binary:
            assert text.ask(version + b"\r\n") == b"ERROR\r\n"
            binary.send(version)
            assert binary.reader.read(30).endswith(b"1.6.45")
            assert binary.ask(b"version\r\n") == b""


def test_a_port_that_the_system_picks_is_published(tmp_path):
    file = tmp_path / "ports"
    variables = {**os.environ, "MEMCACHED_PORT_FILENAME": str(file),
                 "CUCKOOD_PORT": "tcp://10.0.0.7:11211"}
    with subprocess.Popen([CUCKOOD, "-p", "-1", "-l", "127.0.0.1"], env=variables) as process:
        try:
            assert comes_true(file.exists)
            with Wire(int(file.read_text().removeprefix("TCP INET: "))) as wire:
                assert wire.stats()["pid"] == str(process.pid)
        finally:
            process.send_signal(signal.SIGTERM)


def test_metrics_may_have_their_own_address():
    port = free_port()
    with Server("--metrics-listen", f"127.0.0.2:{port}"):
        assert fetch(port, "/healthz", host="127.0.0.2") == (200, "ok\n")
        with pytest.raises(ConnectionRefusedError):
            fetch(port, "/healthz")
