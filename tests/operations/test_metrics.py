"""The metrics port, as Prometheus, a probe and a careless client meet it."""

import contextlib
import subprocess

import pytest

from support.server import CUCKOOD, TIMEOUT_SECONDS, Server, Wire, free_port
from support.waiting import comes_true
from support.web import fetch

pytestmark = pytest.mark.sanitized

MAX_CONNECTIONS = 16


def scrape(port):
    lines = fetch(port, "/metrics")[1].splitlines()
    samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return {series: float(value) for series, value in samples}


def commands(command, status):
    return f'memcached_commands_total{{command="{command}",status="{status}"}}'


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def server(port):
    with Server("--metrics-port", str(port), "-m", "32") as started:
        with started.connect() as wire:
            assert wire.ask(b"set pear 0 0 5\r\ngreen\r\n") == b"STORED\r\n"
            assert wire.ask(b"cas plum 0 0 3 1\r\nred\r\n") == b"NOT_FOUND\r\n"
            assert wire.ask(b"get pear plum fig\r\n") == b"VALUE pear 0 5\r\n"
        yield started


def test_series_show_the_figures_of_stats(server, port):
    series, stats = scrape(port), server.stats()
    assert series[commands("get", "hit")] == 1
    assert series[commands("get", "miss")] == 2
    assert series[commands("set", "hit")] == 1
    assert series[commands("cas", "miss")] == 1
    assert series["memcached_limit_bytes"] == 32 << 20
    assert series["memcached_current_bytes"] == int(stats["bytes"]) > 0
    assert series['cuckood_memory_bytes{use="index"}'] == int(stats["hash_bytes"]) > 0
    assert series[f'cuckood_build_info{{version="{stats["cuckood_version"]}"}}'] == 1


def test_page_has_every_series_of_grafanas_memcached_mixin(server, port):
    wanted = """up version uptime_seconds commands_total connections_total current_connections
        max_connections current_bytes limit_bytes current_items items_total items_evicted_total
        read_bytes_total written_bytes_total process_user_cpu_seconds_total
        process_system_cpu_seconds_total slab_items_outofmemory_total""".split()
    assert {f"memcached_{name}" for name in wanted} <= {name.split("{")[0] for name in scrape(port)}


def test_stats_reset_zeroes_counters_and_keeps_gauges(server, wire, port):
    assert scrape(port)[commands("set", "hit")] == 1
    assert wire.ask(b"stats reset\r\n") == b"RESET\r\n"
    series = scrape(port)
    assert series[commands("set", "hit")] == series[commands("get", "miss")] == 0
    assert series["memcached_current_items"] == 1


@pytest.mark.exhaustive
def test_promtool_accepts_the_page(server, port):
    page = fetch(port, "/metrics")[1]
    result = subprocess.run(
        ["promtool", "check", "metrics"], input=page, text=True, capture_output=True
    )
    assert (result.returncode, result.stderr) == (0, "")


def test_it_answers_at_the_connection_limit(port):
    with Server("--metrics-port", str(port), "-c", "2") as server, contextlib.ExitStack() as stack:

        def refuses_one_more():
            stack.enter_context(server.connect())
            series = scrape(port)
            is_full = series["memcached_current_connections"] == 2
            return is_full and series["memcached_connections_rejected_total"] > 0

        assert comes_true(refuses_one_more)
        assert fetch(port, "/healthz") == (200, "ok\n")


@pytest.mark.parametrize(
    "method, path, status",
    [("GET", "/metrics?a=b", 200), ("GET", "/", 404), ("POST", "/metrics", 405)],
)
def test_status_follows_the_request(server, port, method, path, status):
    assert fetch(port, path, method)[0] == status


def test_head_gives_the_length_and_no_body(server, port):
    with Wire(port) as wire:
        wire.send(b"HEAD /healthz HTTP/1.0\r\n\r\n")
        assert wire.reader.read().endswith(b"Content-Length: 3\r\n\r\n")


@pytest.mark.parametrize(
    "sent, status",
    [(b"stats\r\n\r\n", b"400"), (b"GET /metrics HTTP/1.1\r\nA: " + b"a" * 100_000, b"431")],
    ids=["not HTTP", "endless"],
)
def test_bad_request_is_refused(server, port, sent, status):
    with Wire(port) as wire:
        assert wire.ask(sent).split()[1] == status


def test_silent_connections_are_closed_and_shut_nobody_out(server, port):
    with contextlib.ExitStack() as stack:
        silent = [stack.enter_context(Wire(port)) for _ in range(3 * MAX_CONNECTIONS)]
        assert fetch(port, "/healthz") == (200, "ok\n")
        silent[0].socket.setblocking(False)
        assert silent[0].socket.recv(1) == b""
        assert silent[-1].line() == b""


def test_it_listens_only_where_the_cache_does(port):
    with Server("--metrics-port", str(port), listen=["-l", f"127.0.0.1,127.0.0.2:{free_port()}"]):
        assert fetch(port, "/healthz", host="127.0.0.2")[0] == 200
        with pytest.raises(ConnectionRefusedError):
            fetch(port, "/healthz", host="127.0.0.3")


@pytest.mark.parametrize(
    "given, complaint", [("{port}", "is the cache's own port"), ("http", "takes a whole number")]
)
def test_bad_port_stops_the_start(port, given, complaint):
    result = subprocess.run(
        [CUCKOOD, "-p", str(port), "--metrics-port", given.format(port=port)],
        text=True, capture_output=True, timeout=TIMEOUT_SECONDS,
    )
    assert result.returncode == 1
    assert complaint in result.stderr


def test_a_burst_of_probes_is_answered_in_full():
    port = free_port()
    with Server("--metrics-port", str(port)) as server:
        fetch(port, "/metrics")
        server.freeze()
        probes = [Wire(port) for _ in range(40)]
        for probe in probes:
            probe.send(b"GET /healthz HTTP/1.1\r\n\r\n")
        server.thaw()
        for probe in probes:
            with probe:
                assert probe.line() == b"HTTP/1.1 200 OK\r\n"
