"""How the server starts and stops, and what it makes of memcached's command lines."""

import os
import pwd
import signal
import socket
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.binary import Op
from support.server import CUCKOOD, Server, Wire, free_port
from support.waiting import comes_true

pytestmark = [pytest.mark.sanitized, pytest.mark.exhaustive]

MB = 1 << 20
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")


def run(*options, **variables):
    return subprocess.run(
        [CUCKOOD, *options], capture_output=True, text=True, timeout=20,
        env={**os.environ, **variables},
    )


@pytest.fixture
def open_folder():
    """Unlike tmp_path, a folder that another user can write to."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        yield Path(folder)


@pytest.mark.parametrize("options, expected", [
    ([], {"maxbytes": 64 * MB, "maxconns": 1024, "item_size_max": MB}),
    (["-m 8192", "--extended=modern,track_sizes", "-I 5m", "-c 16384", "-v", "-u 11211"],
     {"maxbytes": 8192 * MB, "item_size_max": 5 * MB, "maxconns": 16384, "verbosity": 1}),
    (["-m 1024", "-I 1m", "-c 1024", "-v", "--extended="], {"maxbytes": 1024 * MB}),
    (["-v", "-c", "5000", "-U", "0", "-m", "256"], {"maxconns": 5000, "udpport": 0}),
    (["-c", "2500", "-f", "1.15", "-n", "5", "-L", "-R1000", "-vv"], {"verbosity": 2}),
    (["-m", "32", "-m128", "--threads=3", "-t", "2"], {"maxbytes": 128 * MB, "num_threads": 2}),
    (["--memory-limit 2G", "-I", " 512K\r"], {"maxbytes": 2048 * MB, "item_size_max": MB // 2}),
    (["-m", "200m", "-B", "ASCII"], {"maxbytes": 200 * MB, "binding_protocol": "ascii"}),
    (["-MFXAC", "-b", "77"],
     {"evictions": "off", "flush_enabled": "no", "dump_enabled": "no", "shutdown_command": "yes",
      "cas_enabled": "no", "tcp_backlog": 77}),
    (["-o", "idle_timeout=9", "-o", " no_lru_crawler, hashpower=20,"], {"idle_timeout": 9}),
    (["-P", "", "-M", "", "-e", "", "-C", "-o", "", "-D", "-"],
     {"evictions": "off", "cas_enabled": "no", "memory_file": "NULL"}),
    (["--eviction", " S3FIFO "], {"eviction": "s3fifo"}),
    (["--shards", "3", "--max-kicks", "500"], {"shards": 3, "max_kicks": 500}),
    (["-c", "2k", "-b", "1Ki", "--max-kicks", "1.1k"],
     {"maxconns": 2000, "tcp_backlog": 1024, "max_kicks": 1100}),
    (["-o", "idle_timeout=5m,login_timeout=0.5h"], {"idle_timeout": 300, "login_timeout": 1800}),
    (["-o", "idle_timeout=1d,login_timeout=2000ms"], {"idle_timeout": 86400, "login_timeout": 2}),
    (["-m", "1.5g", "-I", "2.5m"], {"maxbytes": 1536 * MB, "item_size_max": 5 * MB // 2}),
    (["-m", "64.5", "-t", "2.0"], {"maxbytes": 129 * MB // 2, "num_threads": 2}),
    (["-c", "1e3", "-I", "2.097152e+06"], {"maxconns": 1000, "item_size_max": 2 * MB}),
    (["-c", "0x10", "-m", "0100", "-b", "0"],
     {"maxconns": 16, "maxbytes": 100 * MB, "tcp_backlog": 0}),
    (["-t 1 -c 512"], {"num_threads": 1, "maxconns": 512}),
    ([" -M  -m32\n--conn-limit=512 --threads 1 -o idle_timeout=9 -D - -vv"],
     {"evictions": "off", "maxbytes": 32 * MB, "maxconns": 512, "num_threads": 1,
      "idle_timeout": 9, "stat_key_prefix": "-", "verbosity": 2}),
    (["memcached", "-M", "true", "-vv >> /var/log/memcached 2>&1", "-C", ">>", "log", "2>&1"],
     {"evictions": "off", "verbosity": 2, "cas_enabled": "no"}),
])
def test_a_command_line_gives_its_settings(options, expected):
    with Server(*options) as server:
        settings = server.stats("settings")
    assert {name: settings[name] for name in expected} == {n: str(v) for n, v in expected.items()}


@pytest.mark.parametrize("line", [
    "-e {}", "-e{}", "--memory-file={}", "-t 1 -e {} -c 512", "-t 1 --memory-file {}"])
def test_a_path_keeps_its_spaces(tmp_path, line):
    path = tmp_path / "my  dir - 2" / "saved items"
    path.parent.mkdir()
    with Server(line.format(path)):
        pass
    assert path.exists()


def test_flash_settings_take_units_and_fractions(tmp_path):
    file = tmp_path / "flash"
    with Server("-o", f"ext_path={file}:0.0625G,ext_wbuf_size=8192k,ext_item_size=1k") as server:
        settings = server.stats("settings")
        assert (settings["ext_wbuf_size"], settings["ext_item_size"]) == (str(8 * MB), "1024")
        assert file.stat().st_size == pytest.approx(64 * MB, abs=MB)


def test_variables_hold_until_an_option_replaces_them():
    variables = {"CUCKOOD_MEMORY_LIMIT": " 32 ", "CUCKOOD_CONN_LIMIT": "50",
                 "CUCKOOD_DISABLE_EVICTIONS": "Yes", "CUCKOOD_DISABLE_CAS": "false",
                 "CUCKOOD_VERBOSE": "2", "CUCKOOD_LISTEN": "127.0.0.2", "CUCKOOD_SHARDS": "",
                 "CUCKOOD_METRICS_PORT": "tcp://10.0.0.7:9150"}
    with Server("-c", "60", environment=variables) as server:
        settings = server.stats("settings")
    assert [settings[name] for name in
            ("maxbytes", "maxconns", "evictions", "cas_enabled", "verbosity", "inter")
            ] == [str(32 * MB), "60", "off", "yes", "2", "127.0.0.1"]


@pytest.mark.parametrize("options, cause", [
    (["-m", "lots"], '-m takes a size from 2m to 64t, not "lots"'),
    (["-m", "99999999999999999999"], "-m takes"),
    (["-I", "40m"], "-I may be at most half of -m"),
    (["-t", "0"], "-t takes a whole number from 1 to 256"),
    (["-p", "70000"], "-p takes"),
    (["-p", "0"], "nothing to listen on"),
    (["-c", "x\n\x1b[2J2"], r'"x\n\x1b[2J2"'),
    (["--shards", "1024"], "--shards 1024 needs -m 256 or more"),
    (["--eviction", "fifo"], "--eviction takes adaptive, lru or s3fifo"),
    (["--max-kicks", "0"], "--max-kicks takes"),
    (["-B", "morse"], "-B takes auto, ascii or binary"),
    (["-l", "127.0.0.1:http"], "the port in -l"),
    (["-l", "[::1"], "-l takes"),
    (["--bogus"], "--bogus"),
    (["-m"], "--memory-limit"),
    (["-m", "", "-M"], '-m takes a size from 2m to 64t, not ""'),
    (["-e", "--auth-file=users"], '-e needs a value before "--auth-file=users"'),
    (["-P", "-S"], '-P needs a value before "-S"'),
    (["-f", "-F"], '-f needs a value before "-F"'),
    (["-m", "64 -vS"], '"-vS" in "64 -vS" would be ignored'),
    (["-u", "nobody --auth=users"], '"--auth=users" in'),
    (["-f", "1.1 -c 512"], '"-c" in "1.1 -c 512" would be ignored'),
    (["-o", "hashpower=20 idle_timeout=5"], "put commas between settings"),
    (["-m", "2", "g"], '"g" after "2" belongs to no option'),
    (["-M", "false"], '"false" after "-M" belongs to no option'),
    (["-o", "modern,", "idle_timeout=5"], '"idle_timeout=5" after "modern," belongs to no option'),
    (["\u2013M"], "belongs to no option"),
    (["--", "-Z"], '"-Z" in "-Z" would be ignored'),
    (['"-Y users"'], "would be ignored"),
    (["\u2013S"], "would be ignored"),
    (["auth-file=users"], "would be ignored"),
    (["-Z", "-o", "ssl_chain_cert=c.pem,", "ssl_verify_mode=2"], "put -o before it"),
    (["-Z", "-m", "64 ssl_verify_mode=2"], "put -o before it"),
    (["-Z", "-o", "idle_timeout=5 ssl_verify_mode=2"], "put -o before it"),
    (["--metrics-listen", "mtls:127.0.0.1:9150"], "plain HTTP"),
    (["-c", "1,024"], "a comma could mark thousands or a fraction"),
    (["-c", "2000.5"], "-c takes a whole number"),
    (["-c", "nan"], "-c takes a whole number"),
    (["-t", "500m"], "only k or ki may follow the number"),
    (["-p", "11k"], "nothing may follow the number"),
    (["-p", "-1x"], "-p takes"),
    (["-m", "70k"], "-m takes a size from 2m"),
    (["-I", "1048576x"], "only k, m, g or t may follow the number"),
    (["-a", "789"], "-a takes an octal number from 0 to 7777"),
    (["-b", "-1"], "-b takes a whole number from 0"),
    (["-o", "idle_timeout=1h30m"], "only ms, s, m, h or d may follow the number"),
    (["-o", "idle_timeout=500ms"], "it must come to whole seconds"),
    (["-o", "idle_timeout=-5"], "-o idle_timeout takes a time from 0s"),
    (["-o", "idle_timeout"], "-o idle_timeout takes a time from 0s"),
    (["-o", "ext_path=/absent/file:1.5G,ext_wbuf_size=1k"], "ext_wbuf_size takes 1m or more"),
    (["-U", "on"], "no UDP"),
    (["--enable-ssl="], "--enable-ssl needs a value"),
    (["-Z", "-o", "ssl_chain_crt=c.pem"], "no such setting"),
    (["-l", "proto[proxy]:127.0.0.1"], "proto[] in -l takes"),
    (["--metrics-listen", "127.0.0.1"], "--metrics-listen needs a :port"),
    (["-o", "bogus=1"], "no such setting"),
    (["-e", "/absent/file", "-o", "ext_path=/absent/./file:1g"], "different files"),
    (["-o", "modern,ext_path=/data/file:1024"], "a file and a size"),
    (["-o", "proxy_config=routes.lua"], "proxy"),
    (["-U", "11211"], "no UDP"),
    (["-s", "/no/such/folder/socket"], "No such file or directory"),
])
def test_a_bad_option_gets_one_line_and_a_failure(options, cause):
    result = run(*options)
    assert result.returncode == 1
    assert cause in result.stderr
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize("variable, value, complaint", [
    ("CUCKOOD_DISABLE_EVICTIONS", "perhaps", 'takes yes or no, not "perhaps"'),
    ("CUCKOOD_AUTH_FILE", "", "is empty"),
    ("CUCKOOD_ENABLE_SSL", " ", "is empty"),
    ("CUCKOOD_ENABLE_SSL", "tcp://x", "takes yes or no"),
    ("CUCKOOD_ENABLE_SASL", "", "is empty"),
])
def test_a_bad_variable_is_named(variable, value, complaint):
    result = run(**{variable: value})
    assert result.returncode == 1
    assert f"{variable} {complaint}" in result.stderr


def test_a_taken_port_gets_one_line_and_a_failure(server):
    result = run("-p", str(server.port))
    assert result.returncode == 1
    assert result.stderr.endswith(f"port {server.port} of loopback: Address already in use\n")
    assert result.stderr.count("\n") == 1


def test_the_version_is_ours_but_the_protocol_level_is_memcacheds(wire):
    assert run("-V").stdout == f"cuckood {wire.stats()['cuckood_version']}\n"
    assert wire.ask(b"version\r\n") == b"VERSION 1.6.45\r\n"


def test_the_debian_changelog_starts_with_this_version(wire):
    changelog = Path(__file__).parents[2] / "packaging/debian/changelog"
    assert changelog.read_text().startswith(f"cuckood ({wire.stats()['cuckood_version']})")


def test_it_listens_on_loopback_alone_and_says_so():
    with Server("-m", "32", listen=()) as server:
        assert f"tcp:127.0.0.1:{server.port}" in server.log()
        assert "32 MB" in server.log() and "no login" in server.log()
        with pytest.raises(ConnectionRefusedError):
            Wire(server.port, "127.0.0.2")


def test_ignored_options_share_one_log_line():
    with Server("-f", "1.1", "-o", "modern", "-k") as server:
        assert "ignoring -f, -k, -o modern," in server.log()


def test_listen_addresses_add_up_and_may_have_ports():
    other = free_port()
    with Server("-l", f"127.0.0.2, notls:127.0.0.3:{other},localhost") as server:
        for host, port in ("127.0.0.1", server.port), ("127.0.0.2", server.port), \
                ("127.0.0.3", other):
            with Wire(port, host) as wire:
                assert wire.ask(b"mn\r\n") == b"MN\r\n"


def test_a_wildcard_covers_the_addresses_named_beside_it():
    other, metrics = free_port(), free_port()
    with Server("-l", f"0.0.0.0,127.0.0.1:{other}", "--metrics-port", str(metrics)) as server:
        assert f"on tcp:0.0.0.0:{server.port} and tcp:127.0.0.1:{other} with" in server.log()
        assert f"/healthz on tcp:0.0.0.0:{metrics}\n" in server.log()


@pytest.mark.skipif(b"0" * 31 + b"1" not in (
    Path("/proc/net/if_inet6").read_bytes() if Path("/proc/net/if_inet6").exists() else b""),
    reason="this machine has no IPv6 loopback")
def test_it_listens_on_ipv6():
    other = free_port()
    with Server("-l", f"[::1],[::1]:{other}") as server:
        for port in server.port, other:
            with Wire(port, "::1") as wire:
                assert wire.ask(b"mn\r\n") == b"MN\r\n"


def ask_unix_socket(path):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(path))
        client.sendall(b"mn\r\n")
        return client.recv(100)


def test_a_daemon_on_a_unix_socket_replaces_a_stale_one_and_cleans_up(tmp_path):
    path, pid_file = tmp_path / "cache.sock", tmp_path / "pid"
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(path))

    assert run("-d", "-s", path, "-a", "0666", "-P", pid_file).returncode == 0
    assert comes_true(pid_file.read_text)
    pid = int(pid_file.read_text())
    try:
        assert stat.S_IMODE(path.stat().st_mode) == 0o666
        assert "Address already in use" in run("-s", path).stderr
        assert ask_unix_socket(path) == b"MN\r\n"
    finally:
        os.kill(pid, signal.SIGTERM)
    assert comes_true(lambda: not list(tmp_path.iterdir()))


def test_a_unix_socket_never_replaces_an_ordinary_file(tmp_path):
    (tmp_path / "notes").write_text("precious")
    assert run("-s", tmp_path / "notes").returncode == 1
    assert (tmp_path / "notes").read_text() == "precious"


@needs_root
def test_root_becomes_the_user_before_writing_files(open_folder):
    nobody = pwd.getpwnam("nobody").pw_uid
    with Server("-u", "nobody", "-P", str(open_folder / "pid")) as server:
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        assert f"Uid:\t{nobody}\t{nobody}\t{nobody}" in status
        assert (open_folder / "pid").stat().st_uid == nobody


@needs_root
def test_an_unknown_user_stops_the_start():
    assert 'there is no user "nemo"' in run("-p", str(free_port()), "-u", "nemo").stderr


@pytest.mark.parametrize("option, request_line, reply", [
    ("-F", b"flush_all", b"CLIENT_ERROR flush_all not allowed"),
    ("-X", b"lru_crawler metadump all", b"ERROR metadump not allowed"),
    ("-X", b"lru_crawler mgdump all", b"ERROR key dump not allowed"),
    ("-X", b"stats cachedump 1 0", b"CLIENT_ERROR stats cachedump not allowed"),
    ("-A", b"shutdown rudely", b"CLIENT_ERROR invalid shutdown mode"),
    ("-C", b"mg k c", b"HD c0"),
    ("-C", b"cas k 0 0 1 0\r\nw", b"EXISTS"),
    ("-I1k", b"set k 0 0 1000\r\n" + b"v" * 1000, b"SERVER_ERROR object too large for cache"),
])
def test_an_option_changes_what_clients_see(option, request_line, reply):
    with Server(option) as server, server.connect() as wire:
        assert wire.ask(b"set k 0 0 1\r\nv\r\n") == b"STORED\r\n"
        assert wire.ask(request_line + b"\r\n") == reply + b"\r\n"


def test_a_port_bound_to_one_protocol_does_not_speak_the_other():
    with Server("-B", "binary") as server, server.connect() as wire:
        assert wire.ask(b"version\r\n") == b""
    with Server("-B", "ascii") as server, server.connect() as wire:
        assert wire.ask(bytes([0x80, Op.VERSION]) + bytes(22) + b"\r\n") == b"ERROR\r\n"


def test_a_connection_past_the_limit_is_told_and_closed():
    with Server("-c", "2") as server:
        first = server.connect()
        assert comes_true(lambda: first.stats()["curr_connections"] == "1")
        with first, server.connect() as second, server.connect() as surplus:
            assert second.ask(b"mn\r\n") == b"MN\r\n"
            assert surplus.line() == b"ERROR Too many open connections\r\n"
            assert surplus.line() == b""
            assert int(first.stats()["rejected_connections"]) >= 1


def test_an_idle_connection_is_closed_and_a_busy_one_is_not():
    with Server("-o", "idle_timeout=1") as server, server.connect(), server.connect() as busy:
        assert comes_true(lambda: busy.stats()["idle_kicks"] == "1")
        assert comes_true(lambda: busy.stats()["curr_connections"] == "1")


def test_the_shutdown_command_exits_with_success():
    with Server("-A") as server, server.connect() as wire:
        assert wire.ask(b"shutdown\r\n") == b""
        assert server.wait() == 0


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_finishes_the_replies_owed_and_exits_with_success(server, wire, stop):
    value = b"v" * 500_000
    wire.ask(b"set k 0 0 500000\r\n" + value + b"\r\n")
    reply = b"VALUE k 0 500000\r\n" + value + b"\r\nEND\r\n"
    wire.send(b"get k\r\n" * 100)
    first = wire.reader.read(1)
    server.tell_to_end(stop)
    assert comes_true(lambda: "stopping" in server.log())

    assert first + wire.reader.read() == reply * 100
    assert server.wait() == 0


def test_a_client_that_never_reads_cannot_hold_up_the_exit(server, wire):
    wire.ask(b"set k 0 0 500000\r\n" + b"v" * 500_000 + b"\r\n")
    wire.ask(b"get k\r\n" * 100)
    assert server.stop() == 0


def test_listeners_are_among_the_connections_listed(server, wire):
    conns = wire.stats("conns")
    [number] = [name.split(":")[0] for name, value in conns.items() if value == "conn_listening"]
    assert conns[f"{number}:addr"] == f"tcp:{server.address}"
    assert f"{number}:listen_addr" not in conns


def test_arithmetic_counts_as_a_new_item_only_when_the_number_gets_longer(wire):
    wire.ask(b"set n 0 0 1\r\n8\r\n")
    totals = [(wire.ask(b"incr n 1\r\n"), wire.stats()["total_items"]) for _ in range(3)]
    assert totals == [(b"9\r\n", "1"), (b"10\r\n", "2"), (b"11\r\n", "2")]
    assert wire.stats()["get_flushed"] == "0"
