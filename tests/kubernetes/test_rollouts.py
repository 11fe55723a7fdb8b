"""The chart on a real kubelet, with clients that know every answer. `./dev cluster` runs this."""

import base64
import json
import os
import signal
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import pytest

from support.bulk import count_stored, store_all
from support.certificates import Authority
from support.chart import CHART, helm
from support.cluster import Cluster
from support.logins import log_in
from support.oracle import Oracle
from support.server import Wire
from support.waiting import comes_true

IMAGE = {"repository": "localhost/cuckood", "tag": "latest", "pullPolicy": "Never"}
KEYS = 100_000


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), Path(os.environ["CUCKOOD_TEST_IMAGES"]),
                 "localhost/cuckood-sandbox:latest") as made:
        yield made


def run_helm(*words, **values):
    run = helm(*words, values=values or None)
    assert run.returncode == 0, run.stderr
    return run.stdout


def pods_of(cluster):
    return {pod["metadata"]["name"]: pod for pod in cluster.list("pods")}


def await_pods(cluster, count, gone=()):
    """Returns the names of those that are there."""
    def is_settled():
        pods = pods_of(cluster)
        statuses = [each for pod in pods.values()
                    for each in pod["status"].get("containerStatuses", [])]
        return (len(pods) == len(statuses) == count and not pods.keys() & set(gone)
                and all(each["ready"] for each in statuses))

    assert comes_true(is_settled, 120, 0.5), cluster.kubectl("describe", "pods").stdout
    return sorted(pods_of(cluster))


def addresses_of(cluster):
    return [each["spec"]["clusterIP"] for each in cluster.list("services")
            if "selector" in each["spec"]]


def answers(connect):
    try:
        connect().close()
    except OSError:
        return False
    return True


@pytest.fixture(scope="module")
def fleet(cluster):
    notes = run_helm("install", "cache", CHART, image=IMAGE)
    assert "cache-cuckood-0.default.svc.cluster.local:11211,cache-cuckood-1." in notes
    await_pods(cluster, 3)
    nodes = [(partial(Wire, 11211, address), Oracle(KEYS)) for address in addresses_of(cluster)]
    for connect, oracle in nodes:
        assert comes_true(partial(answers, connect))
        with connect() as wire:
            oracle.fill(wire)
        oracle.reconnects = True
    return nodes


@contextmanager
def under_load(fleet):
    with ExitStack() as stack:
        for connect, oracle in fleet:
            oracle.tally = type(oracle.tally)()
            oracle.seconds_between_requests = 0.002
            stack.enter_context(oracle.running(connect))
        yield
        for _, oracle in fleet:
            oracle.make_requests(200)
    for connect, oracle in fleet:
        with connect() as wire:
            oracle.read_everything(wire)
        print(oracle.tally)


def faults_of(fleet):
    return [oracle.tally.faults for _, oracle in fleet]


def megabytes_of(fleet):
    with ExitStack() as stack:
        wires = [stack.enter_context(connect()) for connect, _ in fleet]
        return {int(wire.stats("settings")["maxbytes"]) >> 20 for wire in wires}


def test_an_upgrade_and_a_rollback_keep_everything(cluster, fleet):
    key = cluster.list("secrets")[0]["data"]["key"]
    for megabytes, change in [
        (256, partial(run_helm, "upgrade", "cache", CHART, image=IMAGE, memoryMB=256)),
        (1024, partial(run_helm, "rollback", "cache")),
    ]:
        before = pods_of(cluster)
        with under_load(fleet):
            change()
            await_pods(cluster, 3, gone=before)
        assert faults_of(fleet) == 3 * [(0, 0, 0)] and megabytes_of(fleet) == {megabytes}
    assert cluster.list("secrets")[0]["data"]["key"] == key


def test_a_pod_that_is_deleted_or_evicted_hands_over(cluster, fleet):
    deleted, evicted, _ = await_pods(cluster, 3)
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": evicted}}
    with under_load(fleet):
        assert cluster.kubectl("create", "--filename=-", "--raw",
                               f"/api/v1/namespaces/default/pods/{evicted}/eviction",
                               manifest=json.dumps(eviction)).returncode == 0
        cluster.insist("delete", "pod", deleted, "--wait=false")
        await_pods(cluster, 3, gone=[deleted, evicted])
    assert faults_of(fleet) == 3 * [(0, 0, 0)]


def test_a_rollout_with_a_bad_option_leaves_the_old_pods_serving(cluster, fleet):
    before = await_pods(cluster, 3)
    with under_load(fleet):
        run_helm("upgrade", "cache", CHART, image=IMAGE, extraArgs=["--pears"])
        assert comes_true(lambda: '"exitCode": 1' in json.dumps(pods_of(cluster)), 60, 0.5)
        run_helm("rollback", "cache")
        assert await_pods(cluster, 3) == before
    assert faults_of(fleet) == 3 * [(0, 0, 0)]


def test_pods_that_are_killed_outright_come_back_cold_and_never_stale(cluster, fleet):
    killed, forced, _ = await_pods(cluster, 3)
    with under_load(fleet):
        process, = (each for each in Path("/proc").glob("[0-9]*/cmdline")
                    if b"--shared-address" in each.read_bytes()
                    and f"HOSTNAME={killed}\0".encode() in each.with_name("environ").read_bytes())
        os.kill(int(process.parent.name), signal.SIGKILL)
        cluster.insist("delete", "pod", forced, "--force", "--grace-period=0")
        assert comes_true(lambda: '"restartCount": 1' in json.dumps(pods_of(cluster)[killed]),
                          60, 0.5)
        await_pods(cluster, 3, gone=[forced])
    (stale, lost, _), (also_stale, _, _), untouched = faults_of(fleet)
    assert stale == also_stale == 0 and lost > KEYS / 2 and untouched == (0, 0, 0)


def test_a_restart_keeps_the_items_on_flash_behind_tls_and_a_login(cluster, tmp_path):
    authority = Authority(tmp_path / "tls")
    own = authority.issue("server")
    files = {"tls.crt": own.certificate, "tls.key": own.key, "ca.crt": authority.certificate}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "tls"}, "data": {
        name: base64.b64encode(path.read_bytes()).decode() for name, path in files.items()}}
    assert cluster.kubectl("create", "--filename=-", manifest=json.dumps(secret)).returncode == 0
    others = len(pods_of(cluster))
    run_helm("install", "full", CHART, image=IMAGE, nodes=1, memoryMB=64, compress=True,
             flash={"sizeGB": 1}, auth={"users": {"alice": "opensesame"}},
             tls={"existingSecret": "tls", "requireClientCertificates": True})
    before = await_pods(cluster, others + 1)[-1]
    context = authority.trusted_by(authority.issue("client"))

    def connect():
        wire = Wire(11211, addresses_of(cluster)[-1])
        wire.reader.close()
        wire.socket = context.wrap_socket(wire.socket, server_hostname="localhost")
        wire.reader = wire.socket.makefile("rb")
        return log_in(wire)

    assert comes_true(partial(answers, connect))
    with connect() as wire:
        store_all(wire, b"k", range(20_000), 10_000, value=os.urandom(10_000))
        held = count_stored(wire, b"k", range(20_000))
    cluster.insist("rollout", "restart", "deployment/full-cuckood-0")
    await_pods(cluster, others + 1, gone=[before])
    with connect() as wire:
        assert count_stored(wire, b"k", range(20_000)) == held > 15_000
