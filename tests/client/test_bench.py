"""cuckoo-bench against real servers and broken ones. Its timing is tested in driver_test.cpp."""

import itertools
import json
import re
import signal
import subprocess
import time
from xml.etree import ElementTree

import pytest

from support.items import value_of
from support.server import BIN, Server, free_port
from support.waiting import comes_true

QUICK = "--closed-loop --connections 1 --no-preload"


def run(address, options, *more):
    command = [BIN / "cuckoo-bench", "--server", address, *options.split(), *more]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def bench(address, options, *more, status=0):
    result = run(address, options + " --json -", *more)
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout)


def greeting_then(answer):
    return lambda line: b"VERSION 1\r\n" if line.startswith(b"version") else answer(line)


def test_open_loop_sends_its_schedule_and_reports_percentiles(server, tmp_path):
    options = "--keys 1000 --rate 10000 --duration 200ms --warmup 0s --arrivals even --json"
    result = run(server.address, options, tmp_path / "out.json")

    report = json.loads((tmp_path / "out.json").read_text())
    assert (result.returncode, report["requests"], report["hit_ratio"]) == (0, 2000, 1)
    latency = [report["latency_us"][name] for name in ("p50", "p90", "p99", "p99.9", "max")]
    assert latency == sorted(latency) and latency[0] > 0
    assert re.search(rf"^{server.address} +[\d,]+ +100.0% ", result.stdout, re.M)


@pytest.mark.parametrize("protocol", ["text", "gets", "meta", "binary"])
def test_counts_agree_with_the_servers(server, protocol):
    report = bench(
        server.address,
        f"--protocol {protocol} --closed-loop --pipeline 8 --threads 3 --connections 7 --verify "
        "--requests 5000 --warmup-requests 1000 --multi-get 3 --look-aside --writes 5% "
        "--zipf 0.9 --keys 5000 --one-time 10% --value-size 0-3kB --ttl 1h-2h",
    )

    assert report["requests"] == 5000
    stats = server.stats()
    for ours, theirs in [("hits", "get_hits"), ("misses", "get_misses"), ("writes", "cmd_set")]:
        assert report["counts"][ours] + report["warmup_counts"][ours] == int(stats[theirs]) > 0


def test_a_later_run_verifies_what_was_written_and_finds_a_changed_value(server, wire):
    items = "--keys 20 --value-size 1MB --distribution sequential --requests 20 --pipeline 20"
    bench(server.address, f"{QUICK} {items} --writes 100%")
    assert wire.ask(b"append key:0000000000000007 0 0 1\r\nx\r\n") == b"STORED\r\n"

    report = bench(server.address, f"{QUICK} {items} --writes 0 --verify", status=3)

    assert (report["counts"]["hits"], report["failures"]["wrong_values"]) == (20, 1)
    assert "key:0000000000000007" in report["failures"]["first"]


def test_new_keys_stay_new_from_round_to_round(server):
    options = "--closed-loop --distribution new --writes 100% -n 500 --threads 2 --rounds 2"
    bench(server.address, options)
    assert server.stats()["curr_items"] == "1000"


@pytest.mark.parametrize("protocol", ["text", "meta", "binary"])
def test_trace_is_replayed_in_order(server, tmp_path, protocol):
    steps = ["replace", "get", "add", "add", "gets", "delete", "get", "incr", "get"]
    (tmp_path / "trace.csv").write_text("".join(f"0,k,12,30,1,{step},60\r\n" for step in steps))

    options = f"--connections 1 --verify --protocol {protocol}"
    report = bench(server.address, options, "--trace", tmp_path / "trace.csv")

    assert report["counts"] == dict(operations=9, reads=4, hits=2, misses=2, writes=4, deletes=1)


def test_max_p99_sets_the_exit_status(server):
    assert run(server.address, f"{QUICK} -n 10 --max-p99 1h").returncode == 0
    result = run(server.address, f"{QUICK} -n 10 --max-p99 1ns")
    assert result.returncode == 1
    assert "over the limit" in result.stdout


def test_sweep_steps_down_when_no_rate_keeps_the_limit(server, tmp_path):
    options = "--sweep --max-p99 1ns --rate 16k --duration 20ms --warmup 0 --keys 10 -c 1"
    report = bench(server.address, options, "--html", tmp_path / "sweep.html", status=1)
    assert {step["rate"] for step in report["servers"][0]["runs"]} == {16e3, 8e3, 4e3, 2e3, 1e3}
    assert "Latency against throughput" in (tmp_path / "sweep.html").read_text()


def test_named_servers_share_one_self_contained_page(server, tmp_path):
    with Server() as other:
        options = f"--server <b>'&={other.address} --keys 10 --requests 200 --rounds 2"
        report = bench(f"first={server.address}", options, "--html", tmp_path / "page.html")

    rounds = {each["server"]: [r["requests"] for r in each["runs"]] for each in report["servers"]}
    assert rounds == {"first": [200, 200], "<b>'&": [200, 200]}
    page = (tmp_path / "page.html").read_text()
    assert not re.search(r"<b>|<script|src=|href=|\bnan\b|\binf\b", page)
    plots = [ElementTree.fromstring(svg) for svg in re.findall(r"<svg.*?</svg>", page, re.S)]
    assert len(plots) == 5
    assert all("<b>'&" in "".join(plot.itertext()) for plot in plots)


def test_a_run_rides_through_a_restart_of_one_node_and_reports_it(server, tmp_path):
    def is_under_load(node):
        return comes_true(lambda: int(node.stats()["cmd_get"]) > 300)

    with Server() as other:
        options = f"-s {server.address},{other.address} -r 2k -d 1m --warmup 0 -k 500 --multi-get 2"
        command = [BIN / "cuckoo-bench", *options.split(), "--json=-", "--html", tmp_path / "page"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as running:
            assert is_under_load(other) and 200 < int(other.stats()["curr_items"]) < 300
            other.kill()
            time.sleep(0.3)
            with Server(port=other.port) as again:
                assert is_under_load(again)
                running.send_signal(signal.SIGINT)
                output, words = running.communicate(timeout=60)

    report = json.loads(output)
    [outage] = report["outages"]
    assert outage["node"] == other.address and outage["ended"] and outage["seconds"] > 0.2
    timeline = report["servers"][0]["timeline"]
    assert timeline[0]["requests_failed"] == 0 < max(each["requests_failed"] for each in timeline)
    assert words.splitlines()[-1] == b"FAIL: %s had an outage." % other.address.encode()
    assert (tmp_path / "page").read_text().count(f"<title>{other.address} was down") == 4


def test_a_server_that_stays_away_ends_the_run(impostor):
    replies = iter([b"VERSION 1\r\n", b"END\r\n"])
    result = run(impostor(lambda _: next(replies, None)), f"{QUICK} -n 9 -w 0 --max-outage 100ms")
    assert result.returncode == 3 and "to the end" in result.stdout


def test_verify_catches_a_server_that_keeps_an_old_value(impostor):
    lines = []

    def answer(line):
        lines.append(line)
        if line.startswith(b"get"):
            first = b"".join(lines).split(b" 16\r\n", 1)[1][:16]
            return b"VALUE key:0 0 16\r\n%s\r\nEND\r\n" % first
        return b"STORED\r\n" if line.endswith(b"\r\n") and not line.startswith(b"set") else b""

    options = "--closed-loop -c1 --keys 1 --key-size 5 --value-size 16 -w 50% -n 40 --verify"
    result = run(impostor(greeting_then(answer)), options)
    assert result.returncode == 3 and 'stale value for "key:0"' in result.stdout


def test_sizes_follow_their_weights(server):
    bench(server.address, "--closed-loop -n 1 --keys 5k", "--value-size", " 100:90, 10k:10")
    assert int(server.stats()["bytes"]) / 5000 == pytest.approx(40 + 90 + 1000, rel=0.1)


@pytest.mark.parametrize(("memory", "status"), [("16", 0), ("2", 1)])
def test_a_pattern_shows_whether_written_items_wait_for_their_reads(memory, status):
    with Server("-m", memory) as server:
        options = "--pattern Burst --min-hit-ratio 99%" + " --cache-size 16m" * status
        report = bench(server.address, options, status=status)
    assert report["counts"]["reads"] == 4704 and (report["verdict"] == "fail") == bool(status)


def test_the_report_says_what_was_measured_and_has_plain_numbers(server, tmp_path):
    result = run(server.address, f"{QUICK} -n 100 --json - --html", tmp_path / "page")
    report, page = json.loads(result.stdout), (tmp_path / "page").read_text()
    assert not re.search(r"\dE-?\d", result.stdout)
    assert report["nodes"][0]["version"].startswith("cuckood 0.")
    for fact in report["date"], report["nodes"][0]["version"], report["conclusion"], "-n 100":
        assert fact in page


def test_interrupt_still_reports(server):
    command = [BIN / "cuckoo-bench", "-s", server.address, *"-d 1m --warmup 0 -k 10".split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as running:
        assert comes_true(lambda: server.stats()["cmd_get"] != "0")
        running.send_signal(signal.SIGINT)
        assert "stopped early: interrupted" in running.communicate(timeout=60)[0]
    assert running.returncode == 3


def test_refusals_are_counted(server):
    report = bench(server.address, f"{QUICK} -n 3 --writes 100% --value-size 2MB", status=3)
    assert (report["requests"], report["failures"]["errors"]) == (0, 3)


def test_dropped_connections_are_counted_and_replaced(impostor):
    replies = itertools.cycle([b"END\r\n"] * 9 + [None])
    address = impostor(greeting_then(lambda _: next(replies)))
    report = bench(address, f"{QUICK} -n 50 --writes 0", status=3)
    failures = report["failures"]
    assert (report["requests"], failures["disconnects"], failures["lost"]) == (45, 5, 5)


@pytest.mark.parametrize(
    "answer, timeout, complaint",
    [
        (lambda _: b"", "100ms", "timed out"),
        (lambda _: b"HTTP/1.1 400\r\n", "20s", 'unexpected reply "HTTP/1.1 400"'),
        (greeting_then(lambda _: b""), "500ms", "stopped early: no reply within 500 ms"),
        (greeting_then(lambda _: b"\x1b[2J\r\n"), "20s", 'early: unexpected reply "\\x1b[2J"'),
    ],
)
def test_silence_or_nonsense_ends_the_run_with_the_reason(impostor, answer, timeout, complaint):
    result = run(impostor(answer), f"{QUICK} -n 1M --writes 0 --timeout {timeout}")
    assert result.returncode == 3
    assert complaint in result.stdout + result.stderr


@pytest.mark.parametrize(
    "options, status, complaint",
    [
        ("", 3, "cannot connect: Connection refused"),
        ("--rate fast", 2, '--rate: "fast" is not a count'),
        ("--closed-loop --rate 5", 2, "--closed-loop cannot be used with --rate"),
        ("--max-p99 1", 2, "give a unit"),
        ("--sweep", 2, "--sweep needs a limit"),
        ("--value-size 9-3", 2, "ends below its start"),
        ("--key-size 5", 2, "must be at least 9"),
        ("--json /nowhere/out.json", 2, "cannot write"),
        ("--trace /nowhere.csv", 2, "/nowhere.csv: No such file"),
        ("--trace /dev/zero", 2, "/dev/zero: line 1: longer than"),
    ],
)
def test_mistakes_are_explained(options, status, complaint):
    result = run(f"127.0.0.1:{free_port()}", options)
    assert result.returncode == status
    assert complaint in result.stderr


@pytest.mark.parametrize("saved", [
    b"pear\nplum tart\n", b"pear\r\nplum tart", b"\xef\xbb\xbfpear\r\n\r\n  \r\nplum tart\r\n\r\n",
    b"pear\rplum tart\r",
], ids=["clean", "CRLF", "marked-with-blank-lines", "CR"])
def test_values_come_from_the_lines_of_a_file(server, wire, tmp_path, saved):
    (tmp_path / "values").write_bytes(saved)
    options = "--closed-loop --keys 10 --key-size 5 --requests 100 --verify"
    assert bench(server.address, options, "--values", tmp_path / "values")["hit_ratio"] == 1
    assert {value_of(wire, b"key:%d" % n) for n in range(10)} == {b"pear", b"plum tart"}


def test_values_come_from_the_files_of_a_folder_and_are_verified(server, wire, tmp_path):
    (tmp_path / "only").write_bytes(b"two\r\nlines\n")
    (tmp_path / ".DS_Store").write_bytes(b"hidden")
    options = "--closed-loop --keys 1 --key-size 5 --requests 9 --writes 0 --verify"
    options += f" --values {tmp_path}"
    assert "1 given values" in run(server.address, options).stdout
    bench(server.address, options)
    assert value_of(wire, b"key:0") == b"two\r\nlines\n"
    (tmp_path / "only").write_bytes(b"two\r\nlimes\n")
    assert bench(server.address, options, "--no-preload", status=3)["failures"]["total"]


@pytest.mark.parametrize(("saved", "cause"), [
    (None, "No such file"), (b"\n\n", "no values"), ("pear\n".encode("utf-16"), "UTF-16"),
    (b"\x1f\x8b\x08\0", "compressed"),
])
def test_an_unusable_file_of_values_is_refused_with_the_cause(server, tmp_path, saved, cause):
    if saved:
        (tmp_path / "values").write_bytes(saved)
    result = run(server.address, "--values", tmp_path / "values")
    assert result.returncode == 2 and cause in result.stderr


def test_an_outage_may_last_from_one_round_into_the_next():
    with Server() as first:
        command = [BIN / "cuckoo-bench", "-s", first.address, "--json=-",
                   *"-r 1k -d 500ms --rounds 2 --warmup 0 --no-preload".split()]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as running:
            assert comes_true(lambda: first.stats()["cmd_get"] != "0")
            first.kill()
            time.sleep(1)
            with Server(port=first.port) as again:
                report = json.loads(running.communicate(timeout=60)[0])
                assert int(again.stats()["cmd_get"]) > 100
    assert report["cut_short"] is None and len(report["outages"]) == 1


@pytest.mark.parametrize("words", [QUICK + " --requests 10", "--help"])
def test_a_report_that_cannot_be_printed_is_a_failure(server, words):
    with open("/dev/full", "w") as full:
        command = [BIN / "cuckoo-bench", "-s", server.address, *words.split()]
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 3 and "standard output" in result.stderr
