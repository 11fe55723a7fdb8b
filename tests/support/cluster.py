"""A real Kubernetes cluster on this machine, with one node, no DNS and no registry."""

import json
import os
import secrets
import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from support.programs import output_of
from support.server import free_port
from support.waiting import comes_true

NODE_ADDRESS = "10.240.0.1"
PODS = "10.241.0.0/24"
SERVICES = "10.242.0.0/24"
# The kubelet sets these for the whole machine.
KERNEL_SETTINGS = ("vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic",
                   "kernel/panic_on_oops", "kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes")


class ApiServer(ExitStack):
    """Only the API. Its default namespace admits only restricted pods."""

    def __init__(self, folder: Path, address: str = "127.0.0.1") -> None:
        super().__init__()
        self.folder = folder
        self.config = folder / "kubeconfig"
        etcd, port, token = f"http://127.0.0.1:{free_port()}", free_port(), secrets.token_hex()
        (folder / "tokens.csv").write_text(f"{token},tester,1,system:masters\n")
        output_of("openssl", "genrsa", "-out", folder / "accounts.key")
        server = {"server": f"https://{address}:{port}", "certificate-authority": "apiserver.crt"}
        self.config.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "own",
            "clusters": [{"name": "own", "cluster": server}],
            "users": [{"name": "own", "user": {"token": token}}],
            "contexts": [{"name": "own", "context": {"cluster": "own", "user": "own"}}],
        }))
        self.config.chmod(0o600)
        os.environ["KUBECONFIG"] = str(self.config)
        self.start("etcd", "--data-dir=etcd", f"--listen-client-urls={etcd}",
                   f"--advertise-client-urls={etcd}",
                   f"--listen-peer-urls=http://127.0.0.1:{free_port()}")
        self.start("kube-apiserver", f"--etcd-servers={etcd}", "--cert-dir=.",
                   f"--bind-address={address}", f"--advertise-address={address}",
                   f"--secure-port={port}", "--endpoint-reconciler-type=none",
                   f"--service-cluster-ip-range={SERVICES}", "--token-auth-file=tokens.csv",
                   "--service-account-issuer=test", "--service-account-key-file=accounts.key",
                   "--service-account-signing-key-file=accounts.key",
                   "--kubelet-preferred-address-types=InternalIP")
        self.insist("label", "--overwrite", "namespace", "default",
                    "pod-security.kubernetes.io/enforce=restricted")

    def start(self, program: str, *arguments: str) -> None:
        log = self.enter_context((self.folder / f"{program}.log").open("w"))
        process = self.enter_context(
            subprocess.Popen([program, *arguments], cwd=self.folder, stdout=log, stderr=log))
        self.callback(process.kill)

    def kubectl(self, *words: str, manifest: str | None = None) -> subprocess.CompletedProcess[str]:
        return subprocess.run(["kubectl", f"--cache-dir={self.folder}", *words], input=manifest,
                              text=True, capture_output=True)

    def insist(self, *words: str) -> None:
        if not comes_true(lambda: self.kubectl(*words).returncode == 0, 180, 0.5):
            raise RuntimeError(f"{self.kubectl(*words).stderr}The logs are in {self.folder}")

    def list(self, kind: str) -> Any:
        return json.loads(self.kubectl("get", kind, "--output=json").stdout)["items"]


class Cluster(ApiServer):
    """It changes the network and the mounts, so this process must have namespaces of its own."""

    def __init__(self, folder: Path, image_archive: Path, image: str) -> None:
        if os.getpid() > 100 or json.loads(output_of("ip", "-json", "route")):
            raise RuntimeError("this needs namespaces of its own; run ./dev cluster")
        self._prepare_machine(folder)
        super().__init__(folder, NODE_ADDRESS)
        self._write_settings(image)
        self.start("containerd", "--config=containerd.toml")
        imports = "ctr", "--namespace=k8s.io", "images", "import", str(image_archive)
        if not comes_true(lambda: subprocess.run(imports, capture_output=True).returncode == 0):
            raise RuntimeError(f"containerd took no image; the logs are in {folder}")
        config = f"--kubeconfig={self.config}"
        self.start("kube-controller-manager", config, "--leader-elect=false")
        self.start("kube-scheduler", config, "--leader-elect=false")
        self.start("kubelet", config, "--config=kubelet.json", f"--root-dir={folder}/kubelet",
                   "--cert-dir=kubelet-pki", "--hostname-override=node",
                   f"--node-ip={NODE_ADDRESS}")
        self.start("kube-proxy", config, "--hostname-override=node", "--proxy-mode=nftables",
                   "--oom-score-adj=0", "--conntrack-max-per-core=0",
                   "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0")
        self.insist("wait", "--for=condition=Ready", "node/node", "--timeout=1s")
        self.insist("get", "serviceaccount", "default")

    @staticmethod
    def _prepare_machine(folder: Path) -> None:
        output_of("mount", "--make-rshared", "/")
        output_of("mount", "--types=tmpfs", "none", "/run")
        for setting in KERNEL_SETTINGS:
            real, stand_in = Path("/proc/sys", setting), folder / setting.replace("/", ".")
            stand_in.write_text(real.read_text())
            output_of("mount", "--bind", stand_in, real)
        for words in ("link set lo up", "link add node up type bridge",
                      f"address add {NODE_ADDRESS}/24 dev node", "route add default dev node"):
            output_of("ip", *words.split())
        Path("/proc/sys/net/ipv4/ip_forward").write_text("1")

    def _write_settings(self, sandbox_image: str) -> None:
        addresses = {"type": "host-local", "dataDir": f"{self.folder}/addresses", "subnet": PODS,
                     "routes": [{"dst": "0.0.0.0/0"}]}
        (self.folder / "cni").mkdir()
        (self.folder / "cni/pods.conflist").write_text(json.dumps(
            {"cniVersion": "1.0.0", "name": "pods",
             "plugins": [{"type": "ptp", "ipam": addresses}]}))
        (self.folder / "containerd.toml").write_text(f"""
            version = 2
            root = "{self.folder}/containerd"
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{sandbox_image}"
            restrict_oom_score_adj = true
            disable_hugetlb_controller = true
            cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "{self.folder}/cni" }}
        """)
        (self.folder / "kubelet.json").write_text(json.dumps({
            "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
            "failSwapOn": False, "cgroupsPerQOS": False, "enforceNodeAllocatable": [],
            "oomScoreAdj": 0, "imageGCHighThresholdPercent": 100,
            "evictionHard": {"memory.available": "1Mi"}, "podLogsDir": f"{self.folder}/pods",
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
        }))
