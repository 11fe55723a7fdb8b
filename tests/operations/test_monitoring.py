"""The dashboard and the alert rules that are shipped, with a real Prometheus."""

import contextlib
import json
import re
import subprocess
import urllib.parse
from pathlib import Path

import pytest
import yaml

from support.certificates import Authority
from support.programs import output_of, running
from support.server import BIN, Server, free_port, memcached
from support.waiting import comes_true
from support.web import fetch

ROOT = Path(__file__).parents[2]
RULES_FILE = ROOT / "monitoring/alerts.yml"
RULES = yaml.safe_load(RULES_FILE.read_text())["groups"][0]["rules"]
ALERTS = {rule["alert"]: rule for rule in RULES if "alert" in rule}
PANELS = json.loads((ROOT / "monitoring/dashboard.json").read_text())["panels"]

MINUTES = 200
GETS = 'memcached_commands_total{command="get",status="%s"}'
BUCKET = 'cuckood_service_time_seconds_bucket{le="%s"}'
CURVE = 'cuckood_predicted_hit_ratio{memory_percent="%d"}'
STALLED = 'cuckood_connections_dropped_total{reason="stalled"}'


FAILED_HANDOVERS = "cuckood_handover_failures_total"
RESTARTS = "0+60x185" + " 0+60x4" * 3


def steady(value):
    return f"{value}+0x{MINUTES}"


def rising(per_minute):
    return f"0+{per_minute}x{MINUTES}"


HEALTHY = {
    "up": steady(1),
    "cuckood_build_info": steady(1),
    "memcached_uptime_seconds": rising(60),
    BUCKET % "0.001": rising(999),
    BUCKET % "0.1": rising(1000),
    BUCKET % "+Inf": rising(1000),
    GETS % "hit": rising(900),
    GETS % "miss": rising(100),
    CURVE % 100: steady(0.9),
    CURVE % 200: steady(0.95),
    "cuckood_memory_ceiling_binds": steady(0),
    "memcached_current_connections": steady(700),
    "memcached_max_connections": steady(1024),
    "memcached_accepting_connections": steady(1),
    "memcached_connections_rejected_total": steady(5),
    "memcached_item_no_memory_total": steady(5),
    "memcached_item_too_large_total": steady(5),
    STALLED: steady(5),
    'cuckood_connections_dropped_total{reason="idle"}': rising(10),
    "cuckood_login_failures_total": rising(1),
    "cuckood_last_reload_successful": steady(1),
    "cuckood_tls_certificate_expiry_timestamp_seconds": steady(15 * 86400),
    "cuckood_handover_items_moved": steady(0),
    FAILED_HANDOVERS: steady(1),
    'cuckood_handover_phase{phase="none"}': steady(1),
    'cuckood_move_phase{phase="cut_over"}': steady(1),
    'cuckood_move_phase{phase="finished"}': steady(0),
    "cuckood_move_memcached_up": steady(1),
    "cuckood_move_other_commands": steady(0),
    "cuckood_flash_failed": steady(0),
    "cuckood_flash_dropped_total": rising(10),
    "cuckood_flash_timeouts_total": steady(5),
    "memcached_extstore_objects_written_total": rising(1000),
}

TROUBLES = [
    ("Down", {"up": "1+0x99 0+0x100", "cuckood_build_info": "1+0x99 stale"}),
    ("Down", {"up": "1+0x99 stale", "cuckood_build_info": "1+0x99 stale"}),
    ("Restarting", {"memcached_uptime_seconds": RESTARTS, FAILED_HANDOVERS: steady(0)}),
    ("HandoverFailed", {FAILED_HANDOVERS: "1+0x190 2+0x10"}),
    ("HandoverFailed", {"memcached_uptime_seconds": "0+60x190 0+60x10"}),
    ("HandoverUnfinished", {'cuckood_handover_phase{phase="none"}': "1+0x130 0+0x70"}),
    ("MemcachedInUse", {"cuckood_move_other_commands": "0+0x195 3+0x5"}),
    ("MemcachedDown", {"cuckood_move_memcached_up": "1+0x195 0+0x5"}),
    ("Slow", {BUCKET % "0.001": rising(950)}),
    ("HitRatioFell", {GETS % "miss": "0+100x160 17000+1000x39"}),
    ("WouldGainFromMemory", {CURVE % 100: steady(0.8)}),
    ("MemoryCeiling", {"cuckood_memory_ceiling_binds": steady(1)}),
    ("NearConnectionLimit", {"memcached_current_connections": steady(900)}),
    ("RefusingConnections", {"memcached_connections_rejected_total": rising(1)}),
    ("RefusingConnections", {"memcached_accepting_connections": steady(0)}),
    ("RefusingWrites", {"memcached_item_no_memory_total": rising(1)}),
    ("RefusingWrites", {"memcached_item_too_large_total": rising(1)}),
    ("DroppingClients", {STALLED: rising(1)}),
    ("LoginsFailing", {"cuckood_login_failures_total": rising(60)}),
    ("ReloadFailed", {"cuckood_last_reload_successful": steady(0)}),
    ("CertificateExpiring", {"cuckood_tls_certificate_expiry_timestamp_seconds": steady(86400)}),
    ("DiskFailed", {"cuckood_flash_failed": steady(1)}),
    ("DiskTooSlow", {"cuckood_flash_dropped_total": rising(100)}),
    ("DiskTooSlow", {"cuckood_flash_timeouts_total": rising(1)}),
]


def assert_firing(alerts, series, folder, neighbours=()):
    """Has promtool check that these alerts, and no others, fire at the end of the series.

    Each of `neighbours` gives the minutes in which another node of the job is up.
    """

    def of_a_node(name, instance="node"):
        metric, _, labels = name.rstrip("}").partition("{")
        return f'{metric}{{job="any",instance="{instance}",{labels}}}'

    inputs = {of_a_node(name): values for name, values in series.items()}
    for number, values in enumerate(neighbours):
        for name in "up", "cuckood_build_info":
            inputs[of_a_node(name, f"neighbour{number}")] = values
    case = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in inputs.items()],
        "promql_expr_test": [{
            "expr": 'count by (alertname) (ALERTS{alertstate="firing",instance="node"})',
            "eval_time": f"{MINUTES}m",
            "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in alerts],
        }],
    }
    file = folder / "case.yml"
    file.write_text(yaml.safe_dump({"rule_files": [str(RULES_FILE)], "tests": [case]}))
    result = subprocess.run(["promtool", "test", "rules", file], text=True, capture_output=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_healthy_node_raises_no_alert(tmp_path):
    assert_firing([], HEALTHY, tmp_path)


@pytest.mark.parametrize("alert, changes", TROUBLES, ids=[alert for alert, _ in TROUBLES])
def test_each_trouble_raises_its_alert_alone(alert, changes, tmp_path):
    assert_firing(["Cuckood" + alert], HEALTHY | changes, tmp_path)


@pytest.mark.parametrize("alerts, neighbours", [
    (["CuckoodDown"], [steady(1)]),
    ([], [steady(1), "_x103 1+0x100"]),
    ([], [steady(1), "_x95 1+0x110"]),
], ids=["lost", "replaced", "replaced in advance"])
def test_a_node_that_leaves_the_targets_is_missed_unless_replaced(alerts, neighbours, tmp_path):
    leaving = {"up": "1+0x99 stale", "cuckood_build_info": "1+0x99 stale"}
    assert_firing(alerts, leaving, tmp_path, neighbours)


def test_healthy_handovers_raise_no_alert(tmp_path):
    in_place = {"memcached_uptime_seconds": RESTARTS, FAILED_HANDOVERS: steady(0),
                "cuckood_handover_items_moved": "0+0x185 5000+0x15",
                'cuckood_handover_phase{phase="none"}': "1+0x185" + " 0 1+0x3" * 3}
    assert_firing([], HEALTHY | in_place, tmp_path)
    # In a rollout, the old pod relays beside its successor, fails a last scrape, and leaves.
    old_pod = {"up": "1+0x189 0 stale", "cuckood_build_info": "1+0x189 stale",
               'cuckood_handover_phase{phase="none"}': "1+0x187 0 0 stale"}
    assert_firing([], old_pod, tmp_path, [steady(1), "_x188 1+0x12"])


def test_a_memcached_in_trouble_raises_no_alert(tmp_path):
    series = dict(HEALTHY)
    for _, changes in TROUBLES:
        series |= changes
    assert_firing([], {name: series[name] for name in series if "cuckood" not in name}, tmp_path)


def test_every_alert_has_a_test_and_a_place_in_the_runbook():
    assert {"Cuckood" + alert for alert, _ in TROUBLES} == set(ALERTS)
    assert re.findall(r"^## (Cuckood\w+)$", (ROOT / "docs/runbook.md").read_text(), re.M) == [
        *ALERTS
    ]


def test_panels_do_not_overlap():
    cells = [
        (place["x"] + across, place["y"] + down)
        for place in (panel["gridPos"] for panel in PANELS)
        for across in range(place["w"]) for down in range(place["h"])
    ]
    assert len(cells) == len(set(cells)) and max(cells)[0] == 23


def test_every_query_finds_data_on_a_loaded_server(tmp_path):
    metrics_port, web_port = free_port(), free_port()
    job = {"job_name": "cache", "static_configs": [{"targets": [f"127.0.0.1:{metrics_port}"]}]}
    config = tmp_path / "prometheus.yml"
    config.write_text(json.dumps({
        "global": {"scrape_interval": "1s"}, "rule_files": [str(RULES_FILE)],
        "scrape_configs": [job],
    }))
    # The rules were tried on invented series, so each of those must be a real one.
    waiting = set(HEALTHY) | {
        target["expr"].replace("$instance", ".+").replace("$__rate_interval", "10s")
        for panel in PANELS for target in panel.get("targets", [])
    }

    def has_data(query):
        status, body = fetch(web_port, f"/api/v1/query?{urllib.parse.urlencode({'query': query})}")
        assert status in (200, 503), body
        found = json.loads(body)["data"]["result"] if status == 200 else []
        return found and all(sample["value"][1] != "NaN" for sample in found)

    def all_have_data():
        with contextlib.suppress(ConnectionRefusedError):
            waiting.difference_update([query for query in waiting if has_data(query)])
        return not waiting

    with contextlib.ExitStack() as stack:
        authority = Authority(tmp_path / "certificates")
        old = stack.enter_context(memcached())
        (tmp_path / "tenants").write_text("[tenants.all]")
        server = stack.enter_context(Server(
            "--metrics-port", str(metrics_port), "--compress", "--move-from", old.address,
            "-o", f"ext_path={tmp_path}/disk:64m", *authority.issue("node").server_options(),
            "--tenants", str(tmp_path / "tenants"),
        ))
        output_of(BIN / "cuckoo-cli", "-s", server.address, "--tls-ca", authority.certificate,
                  "move", "cut-over", "--force")
        stack.enter_context(running(
            BIN / "cuckoo-bench", "--server", server.address, "--rate=5k", "--keys=10k",
            "--duration=2m", "--tls-ca", authority.certificate,
        ))
        stack.enter_context(running(
            "prometheus", f"--config.file={config}", f"--storage.tsdb.path={tmp_path / 'data'}",
            f"--web.listen-address=127.0.0.1:{web_port}",
        ))
        assert comes_true(all_have_data), waiting
