"""The Compose file's cluster, with its settings and its load, but with no engine to run it."""

import json
import shutil
import signal
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from support.containers import ROOT, Container, build_image, is_serving, podman
from support.programs import output_of, running
from support.server import BIN, TIMEOUT_SECONDS, Server, Wire, free_port
from support.waiting import comes_true

COMPOSE = ROOT / "docker/compose"
KEYS = {b"fruit:%d" % number for number in range(3000)}


@pytest.fixture
def nodes():
    with ExitStack() as stack:
        yield {f"cache-{number}": stack.enter_context(Server()) for number in (1, 2, 3)}


@pytest.fixture
def proxy_port(nodes, tmp_path):
    port = free_port()
    settings = (COMPOSE / "nutcracker.yml").read_text()
    settings = settings.replace("0.0.0.0:22121", f"127.0.0.1:{port}")
    for name, node in nodes.items():
        settings = settings.replace(f"{name}:11211", node.address)
    (tmp_path / "nutcracker.yml").write_text(settings)
    with running(
        "/usr/sbin/nutcracker", f"--conf-file={tmp_path / 'nutcracker.yml'}", "--verbose=0",
        "--output=", "--stats-addr=127.0.0.1", f"--stats-port={free_port()}",
    ):
        assert comes_true(lambda: is_serving(port))
        yield port


def write(port, keys, version):
    with Wire(port) as wire:
        for key in keys:
            value = key + version
            assert wire.ask(b"set %s 0 0 %d\r\n%s\r\n" % (key, len(value), value)) == b"STORED\r\n"


def hits(port, version):
    """The keys that are found, each of which must have that version's value."""
    found = set()
    with Wire(port) as wire:
        for key in KEYS:
            if wire.ask(b"get %s\r\n" % key).startswith(b"VALUE"):
                assert (wire.line(), wire.line()) == (key + version + b"\r\n", b"END\r\n")
                found.add(key)
    return found


def serves_load(node):
    before = int(node.stats()["get_hits"])
    return comes_true(lambda: int(node.stats()["get_hits"]) > before + 100)


def test_lost_node_costs_only_its_own_keys(compose, nodes, proxy_port, tmp_path):
    victim = nodes["cache-2"]
    write(proxy_port, KEYS, b"/1")
    share = hits(victim.port, b"/1")
    assert 0.25 < len(share) / len(KEYS) < 0.42

    program, *options = compose["load"]["command"]
    options[options.index("twemproxy:22121")] = f"127.0.0.1:{proxy_port}"
    # The test ends the load, when it has seen enough.
    options[options.index("--duration") + 1] = "5m"
    report = tmp_path / "load.json"
    with running(BIN / program, *options, "--keys=3k", "--warmup=0s", f"--json={report}") as load:
        assert serves_load(victim)
        victim.kill()
        assert hits(proxy_port, b"/1") == KEYS - share
        write(proxy_port, KEYS - share, b"/2")

        with Server(port=victim.port) as returned:
            assert serves_load(returned)
            assert hits(proxy_port, b"/2") == KEYS - share
            write(proxy_port, share, b"/2")
            assert hits(proxy_port, b"/2") == KEYS
            load.send_signal(signal.SIGINT)
            load.wait(TIMEOUT_SECONDS)

    result = json.loads(report.read_text())
    print(f"{len(share)} of {len(KEYS)} keys lost;", result["counts"], result["failures"])
    assert result["counts"]["hits"] > 0 and result["failures"]["errors"] > 0
    assert result["failures"]["wrong_values"] == 0


def test_the_file_for_two_copies_gives_the_proxy_its_routes_and_its_nodes():
    file = ROOT / "docker/compose-two-copies/compose.yaml"
    services = yaml.safe_load(output_of("docker-compose", "--file", file, "config"))["services"]
    proxy = services.pop("proxy")
    source, target, _ = proxy["volumes"][0].split(":")
    assert Path(source).exists() and proxy["command"][-1] == f"proxy_config={target}"
    assert set(proxy["environment"].values()) == {f"{name}:11211" for name in services}


def mounted(service, root):
    """Copies the service's files to where its container would see them, under root."""
    for volume in service["volumes"]:
        source, target, _ = volume.split(":")
        copy = root / target.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, copy)
    return root


def test_grafana_is_given_prometheus_and_the_dashboard(compose, tmp_path):
    root = mounted(compose["grafana"], tmp_path)

    def provisioned(kind):
        return yaml.safe_load((root / f"etc/grafana/provisioning/{kind}/cuckood.yml").read_text())

    assert provisioned("datasources")["datasources"][0]["url"] == "http://prometheus:9090"
    folder = provisioned("dashboards")["providers"][0]["options"]["path"]
    dashboard, = (root / folder.lstrip("/")).iterdir()
    assert json.loads(dashboard.read_text())["uid"] == "cuckood"


def test_prometheus_is_told_of_every_node_and_of_the_alerts(compose, tmp_path):
    config = mounted(compose["prometheus"], tmp_path) / "etc/prometheus/prometheus.yml"
    assert "1 rule files found" in output_of("promtool", "check", "config", config)
    job, = yaml.safe_load((COMPOSE / "prometheus.yml").read_text())["scrape_configs"]
    nodes = {name: service["command"] for name, service in compose.items() if "cache" in name}
    assert job["static_configs"][0]["targets"] == [
        f"{name}:{command[command.index('--metrics-port') + 1]}" for name, command in nodes.items()
    ]


def test_containers_serve_through_the_proxy(compose, debian, image, use_as_a_cache):
    """They share the proxy's loopback, on which each node gets an address."""
    addresses = {f"cache-{number}": f"127.0.0.{number}" for number in (1, 2, 3)}
    service = compose["twemproxy"]
    options = [f"--volume={volume}" for volume in service["volumes"]]
    options += [f"--add-host={name}:{address}" for name, address in addresses.items()]
    dockerfile = COMPOSE / service["build"]["dockerfile"]
    with ExitStack() as stack:
        proxy_image = build_image("localhost/cuckood-test-proxy", dockerfile, COMPOSE, debian)
        stack.callback(podman, "rmi", proxy_image)
        proxy = stack.enter_context(Container(proxy_image, options=options))
        for name, address in addresses.items():
            stack.enter_context(Container(
                image, *compose[name]["command"], "-l", address,
                options=[f"--network=container:{proxy.id}"],
            ))
        with proxy.serving(22121):
            assert comes_true(lambda: all(is_serving(host=each) for each in addresses.values()))
            use_as_a_cache(port=22121)
            for address in addresses.values():
                with Wire(11211, address) as wire:
                    assert int(wire.stats()["curr_items"]) > 200
