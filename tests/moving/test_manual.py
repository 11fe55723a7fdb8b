"""The commands in the manual's page on moving, and what cuckoo-cli prints for them."""

import json
import os
import re
import shlex
import subprocess
from contextlib import ExitStack
from pathlib import Path

from support.bulk import count_stored, store_all
from support.moving import MEMCACHED, following
from support.server import BIN, Server, free_port, memcached
from support.waiting import comes_true

PAGE = Path(__file__).parents[2] / "docs/moving-from-memcached.md"
COMMANDS = "".join(re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.DOTALL)).splitlines()


def words_of(command, **variables):
    program, *rest = shlex.split(re.sub(r"\$(\w+)", lambda name: variables[name[1]], command))
    return [BIN / program, *rest]


def cli(servers, *words):
    addresses = ",".join(server.address for server in servers)
    return subprocess.run([BIN / "cuckoo-cli", "-s", addresses, "move", *words],
                          capture_output=True, text=True)


def test_the_steps_move_every_item():
    start, status, cut_over, back, finish = (each for each in COMMANDS if "move" in each)
    steps = status, cut_over, back, cut_over, finish
    port = free_port()
    with memcached(program=MEMCACHED) as old:
        with old.connect() as wire:
            store_all(wire, b"k", range(20_000), 100)
        command = words_of(start.removesuffix("&"), OLD=old.address, PORT=str(port))
        with Server(command=command, port=port) as new, new.connect() as wire:
            said = [subprocess.check_output(words_of(each, NEW=new.address), text=True)
                    for each in steps]
            old.kill()
            assert count_stored(wire, b"k", range(20_000)) == 20_000
    assert [text.split()[0] for text in said] == 2 * ["following", "cut"] + ["finished:"]
    assert said[0].endswith("memcached has no other clients\n") and "20,000 items moved" in said[-1]


def test_the_rehearsal_compares_the_two(tmp_path):
    record, replay = (each for each in COMMANDS if "trace.csv" in each)
    with memcached() as old, memcached() as spare, Server() as trial, old.connect() as wire:
        with subprocess.Popen(words_of(record.replace("10m", "1s"), OLD=old.address),
                              cwd=tmp_path) as recorder:
            comes_true(lambda: store_all(wire, b"k", range(10), 10) or recorder.poll() == 0)
        subprocess.run(words_of(replay, TRIAL=trial.address, SPARE=spare.address), cwd=tmp_path,
                       check=True, stdout=subprocess.DEVNULL)
    assert os.path.getsize(tmp_path / "report.html") > 1000


def test_the_cli_directs_many_nodes_and_names_those_that_refuse():
    with ExitStack() as stack:
        (busy, first), (_, second) = (stack.enter_context(following()) for _ in range(2))
        other = stack.enter_context(busy.connect())
        address = "tcp:127.0.0.1:%d" % other.socket.getsockname()[1]
        assert f"  {address}, idle for " in cli([first], "Status").stdout
        run = cli([first, second], "cut-over")
        assert run.returncode == 3 and f"{first.address}: memcached has other" in run.stderr
        phases = json.loads(cli([first, second], "status", "--json").stdout)
        assert [each["move_phase"] for each in phases.values()] == ["following", "cut_over"]
        assert "WARNING: other clients" in cli([first, second], "cut-over", "--force").stdout
        assert cli([first, second], "finish").stdout.count("finished:") == 2
        assert cli([first], "sideways").returncode == 2
