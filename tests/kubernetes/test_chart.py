"""The chart as Helm renders it, and as a real API server judges it. No pod runs."""

import re

import pytest
import yaml

from support.chart import CHART, helm, of_kind, render
from support.cluster import ApiServer
from support.containers import ROOT

EVERYTHING = {
    "threads": 2, "compress": True, "extraArgs": ["-v"], "moveFrom": ["a", "b:1", "c"],
    "flash": {"sizeGB": 10, "storageClassName": "ssd"}, "auth": {"users": {"app": "a: b"}},
    "tls": {"existingSecret": "certificate", "requireClientCertificates": True},
    "imagePullSecrets": [{"name": "registry"}], "podLabels": {"team": "web"},
    "podAnnotations": {"a": "b"}, "priorityClassName": "high", "nodeSelector": {"disk": "ssd"},
    "tolerations": [{"operator": "Exists"}], "resources": {"limits": {"cpu": 2, "memory": "2Gi"}},
    "networkPolicy": {"enabled": True}, "tenants": '[tenants.all]\r\nusers = ["app"]  # "é"\n',
}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with ApiServer(tmp_path_factory.mktemp("kubernetes")) as server:
        yield server


def try_out(api, objects):
    return api.kubectl("apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors",
                       "--filename=-", manifest=yaml.safe_dump_all(objects))


def pod_of(objects):
    return of_kind(objects, "Deployment")[0]["spec"]["template"]


def test_it_passes_lint_and_has_the_servers_version():
    assert helm("lint", "--strict", CHART).returncode == 0
    version = re.search(r"cuckood VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert pod_of(render())["spec"]["containers"][0]["image"] == f"cuckood:{version}"


def test_changed_tenants_reach_new_pods_as_they_were_written():
    objects = render(**EVERYTHING)
    assert of_kind(objects, "ConfigMap")[0]["data"] == {"tenants.toml": EVERYTHING["tenants"]}
    assert pod_of(objects) != pod_of(render(**{**EVERYTHING, "tenants": "[tenants.other]"}))


def test_the_readme_describes_every_value():
    readme = (CHART / "README.md").read_text()
    for name, value in yaml.safe_load((CHART / "values.yaml").read_text()).items():
        parts = value if isinstance(value, dict) and name != "resources" else {}
        assert f"`{name}" in readme and all(f".{part}`" in readme for part in parts), name


@pytest.mark.parametrize("release, values", [
    ("cache", {}), ("1." + "x" * 50, EVERYTHING), ("cache", {"resources": None}),
    ("cache", {"resources": {"requests": {"memory": "2Gi"}}, "networkPolicy": {"enabled": True}}),
])
def test_it_is_accepted_under_the_restricted_policy(api, release, values):
    result = try_out(api, render(release, **values))
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.count("deployment.apps/") == result.stdout.count("service/") == 3


def test_that_check_notices_a_pod_that_is_not_restricted(api):
    objects = render()
    pod_of(objects)["spec"]["securityContext"]["runAsNonRoot"] = False
    assert "PodSecurity" in try_out(api, objects).stderr


@pytest.mark.parametrize("values, complaint", [
    ({"nodes": 0}, "/nodes"),
    ({"replicas": 3}, "replicas"),
    ({"memoryMB": "1Gi"}, "/memoryMB"),
    ({"auth": {"users": {"app": "two\nlines"}}}, "/auth/users/app"),
    ({"moveFrom": ["only-one"]}, "one memcached for each"),
    ({"tls": {"requireClientCertificates": True}}, "needs tls.existingSecret"),
    ({"memoryMB": 64, "maxItemSize": "33M"}, "at most half"),
    ({"podLabels": {"cuckood/node": "0"}}, "podLabels cannot"),
    ({"extraArgs": ["-e", "/tmp/snapshot"]}, "extraArgs cannot have -e"),
])
def test_a_bad_value_is_refused_by_name(values, complaint):
    with pytest.raises(ValueError, match=complaint):
        render(**values)


def test_with_a_secret_of_ones_own_it_renders_the_same_each_time():
    values = {"handover": {"existingSecret": "own"}}
    assert render(**values) == render(**values) and not of_kind(render(**values), "Secret")


def test_a_number_is_a_tag_and_a_large_node_has_time_to_send_its_items():
    pod = pod_of(render(image={"tag": 20261231}, memoryMB=65536, flash={"sizeGB": 500}))["spec"]
    assert pod["containers"][0]["image"] == "cuckood:20261231"
    assert pod["terminationGracePeriodSeconds"] == 120 + 10 * 564


def test_long_release_names_stay_apart():
    one, other = (of_kind(render("x" * 50 + end), "Deployment")[0]["metadata"] for end in "ab")
    assert one["name"] != other["name"]


def test_adding_a_node_changes_no_other():
    assert of_kind(render(nodes=4), "Deployment")[:3] == of_kind(render(), "Deployment")


def test_the_monitor_finds_every_pod_and_the_rules_are_the_shipped_ones():
    objects = render(serviceMonitor={"enabled": True}, prometheusRule={"enabled": True})
    wanted = of_kind(objects, "ServiceMonitor")[0]["spec"]["selector"]["matchLabels"].items()
    service, = (each for each in of_kind(objects, "Service")
                if wanted <= each["metadata"]["labels"].items())
    assert service["spec"]["selector"].items() < pod_of(objects)["metadata"]["labels"].items()
    rules = yaml.safe_load((ROOT / "monitoring/alerts.yml").read_text())
    assert of_kind(objects, "PrometheusRule")[0]["spec"] == rules
