"""The manifest, as a real API server judges it. There is no node, so no pod runs."""

import secrets
import subprocess
from contextlib import ExitStack

import pytest
import yaml

from support.containers import ROOT
from support.programs import output_of, running
from support.server import Server, free_port
from support.waiting import comes_true
from support.web import fetch

MANIFEST = (ROOT / "docker/kubernetes/cuckood.yaml").read_text()


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    etcd, port, token = f"http://127.0.0.1:{free_port()}", free_port(), secrets.token_hex()
    (folder / "tokens.csv").write_text(f"{token},tester,1,system:masters\n")
    output_of("openssl", "genrsa", "-out", folder / "accounts.key")

    def run(*arguments, manifest=None):
        return subprocess.run(
            ["kubectl", "--kubeconfig=/dev/null", f"--cache-dir={folder}", f"--token={token}",
             f"--server=https://127.0.0.1:{port}", "--request-timeout=20s",
             f"--certificate-authority={folder}/apiserver.crt", *arguments],
            input=manifest, text=True, capture_output=True,
        )

    def enforces_restrictions():
        label = "pod-security.kubernetes.io/enforce=restricted"
        return run("label", "--overwrite", "namespace", "default", label).returncode == 0

    with ExitStack() as stack:
        stack.enter_context(running(
            "etcd", f"--data-dir={folder}/etcd", f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}", f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
        ))
        stack.enter_context(running(
            "kube-apiserver", f"--etcd-servers={etcd}", f"--cert-dir={folder}",
            "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={port}",
            "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
            f"--token-auth-file={folder}/tokens.csv", "--service-account-issuer=test",
            f"--service-account-key-file={folder}/accounts.key",
            f"--service-account-signing-key-file={folder}/accounts.key",
        ))
        assert any(comes_true(enforces_restrictions) for _ in range(5))
        yield run


def apply(kubectl, manifest):
    strictly = ["--dry-run=server", "--validate=strict", "--warnings-as-errors"]
    return kubectl("apply", *strictly, "--filename=-", manifest=manifest)


def test_manifest_is_accepted_under_the_restricted_policy(kubectl):
    result = apply(kubectl, MANIFEST)
    assert (result.returncode, result.stderr) == (0, "")
    assert "statefulset.apps/cuckood created" in result.stdout


def test_so_is_the_one_with_a_flash_tier(kubectl):
    manifest = kubectl("kustomize", ROOT / "docker/kubernetes").stdout
    assert "ext_path" in manifest and "runAsNonRoot" in manifest
    result = apply(kubectl, manifest)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    "right, wrong, complaint",
    [("livenessProbe", "lifeProbe", "unknown field"), ("Root: true", "Root: false", "PodSecurity")],
)
def test_that_check_notices_a_mistake(kubectl, right, wrong, complaint):
    result = apply(kubectl, MANIFEST.replace(right, wrong))
    assert result.returncode != 0
    assert complaint in result.stderr


@pytest.mark.parametrize("probe", ["startupProbe", "readinessProbe", "livenessProbe"])
def test_server_with_the_pods_arguments_passes_the_probe(probe):
    stateful_set, = (each for each in yaml.safe_load_all(MANIFEST) if each["kind"] == "StatefulSet")
    container, = stateful_set["spec"]["template"]["spec"]["containers"]
    request = container[probe]["httpGet"]
    named_port, = (each for each in container["ports"] if each["name"] == request["port"])
    arguments, port = container["args"], free_port()
    arguments[arguments.index(str(named_port["containerPort"]))] = str(port)
    with Server(*arguments):
        assert fetch(port, request["path"]) == (200, "ok\n")
