"""The image, run as memcached's official one is."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.certificates import Authority
from support.containers import PODMAN, Container, podman
from support.flash import count_right, keys_of, store_unhurried
from support.logins import text_login
from support.programs import output_of
from support.server import BIN, Wire
from support.waiting import comes_true
from support.web import fetch

MIB = 1 << 20
LOCKED_DOWN = ["--read-only", "--read-only-tmpfs=false", "--cap-drop=all"]
LIMITED = [*LOCKED_DOWN, "--memory=256m", "--memory-swap=256m"]


def stats_of(container, group=""):
    with container.serving(), Wire(11211) as wire:
        return wire.stats(group)


def status_of(container):
    lines = Path(f"/proc/{container.state()['Pid']}/status").read_text().splitlines()
    return {name: value.strip() for name, value in (line.split(":", 1) for line in lines)}


def is_healthy(container):
    return subprocess.run([*PODMAN, "healthcheck", "run", container.id]).returncode == 0


@pytest.mark.parametrize("kind", ["image", "minimal_image"])
def test_it_is_under_30_mb(request, kind):
    image = request.getfixturevalue(kind)
    size = int(podman("image", "inspect", "--format={{.Size}}", image))
    print(f"the image takes {size / 1e6:.1f} MB")
    assert size < 30e6


def test_it_survives_a_gigabyte_in_256_mb_and_stops_cleanly(image, use_as_a_cache):
    with Container(image, options=LIMITED) as container:
        with container.serving():
            use_as_a_cache()
            # Many small items fill the index, and large ones the socket buffers.
            for count, size in [("2500k", "200"), ("2k", "262144")]:
                output_of(
                    BIN / "cuckoo-bench", "--closed-loop", "--pipeline=32", "--connections=200",
                    "--distribution=new", "--writes=100%", "--timeout=30s", f"--key-prefix={size}:",
                    f"--requests={count}", f"--value-size={size}",
                )
            use_as_a_cache()
        stats = stats_of(container)
        print(f"{stats['bytes_read']} bytes written,", status_of(container)["VmHWM"], "at the peak")
        assert int(stats["bytes_read"]) > 1 << 30
        assert int(stats["limit_maxbytes"]) >= int(stats["bytes"]) >= 0.6 * 256 * MIB
        assert is_healthy(container)
        podman("stop", container.id)
        assert container.state()["ExitCode"] == 0
        assert "warning" not in container.final_log()


def test_lokis_command_line_serves_more_than_its_memory_from_disk(image, tmp_path):
    os.chown(tmp_path, 11211, 11211)
    # The chart's sizes need 9 GB of memory and of disk, so they are used only on request.
    megabytes, file = (8192, "9G") if os.environ.get("CUCKOOD_TEST_FULL_SIZE") else (64, "1G")
    arguments = [f"-m {megabytes}",
                 f"--extended=modern,track_sizes,ext_path=/data/file:{file},ext_wbuf_size=16",
                 "-I 5m", "-c 16384", "-v", "-u 11211"]
    limit = f"{max(256, round(1.2 * megabytes))}m"
    options = [*LOCKED_DOWN, f"--memory={limit}", f"--memory-swap={limit}",
               f"--volume={tmp_path}:/data"]
    keys = keys_of(b"chunk", max(300, 2 * megabytes))
    with Container(image, *arguments, options=options) as container, container.serving():
        with Wire(11211) as wire:
            store_unhurried(wire, keys, 1_000_000)
            # Reading evicts too, and does not wait for the disk to take those items.
            assert count_right(wire, keys, 1_000_000) > 0.99 * len(keys)
    (tmp_path / "file").unlink()


def test_health_check_fails_while_the_server_hangs(image):
    with Container(image) as container, container.serving():
        podman("kill", "--signal=STOP", container.id)
        assert not is_healthy(container)


def test_health_check_passes_with_tls_and_a_login(image, tmp_path):
    identity = Authority(tmp_path / "secrets").issue("server")
    users = tmp_path / "secrets/users"
    users.write_text("app:secret\n")
    identity.key.chmod(0o644)
    options = [*LOCKED_DOWN, f"--volume={users.parent}:{users.parent}:ro"]
    with Container(image, *identity.server_options(), f"-Y{users}", options=options) as container:
        assert comes_true(lambda: is_healthy(container))


def test_volume_carries_the_cache_over_a_restart(image, use_as_a_cache):
    options = [*LOCKED_DOWN, "--volume=/var/lib/cuckood"]
    with Container(image, "-e", "/var/lib/cuckood/cache", options=options) as container:
        with container.serving():
            use_as_a_cache()
        podman("restart", container.id)
        assert stats_of(container)["curr_items"] == "1000"


def test_defaults_are_the_official_images(image, use_as_a_cache):
    with Container(image) as container:
        with container.serving():
            use_as_a_cache("127.0.0.2")
        assert stats_of(container)["pid"] == "1"
        status = status_of(container)
        assert status["Name"] == "memcached"
        assert {*status["Uid"].split(), *status["Gid"].split()} == {"11211"}


@pytest.mark.parametrize(
    "arguments, limit, megabytes",
    [
        (["-m", "48"], "256m", 48),
        (["memcached", "-m", "48"], "256m", 48),
        (["-m 48", "--extended=modern", "-I 1m", "-c 1024", "-v", "-u 11211"], "256m", 48),
        (["-v"], "256m", 224),
        (["-m", "Auto"], "1g", 944),
        ([], "0", 64),
    ],
)
def test_memory_follows_the_arguments_and_else_the_limit(image, arguments, limit, megabytes):
    with Container(image, *arguments, options=[f"--memory={limit}"]) as container:
        assert int(stats_of(container)["limit_maxbytes"]) == megabytes * MIB
        assert "warning" not in container.final_log()


def test_memory_that_cannot_fit_is_lowered(image):
    with Container(image, "-m", "256", options=LIMITED) as container, container.serving():
        assert 230 * MIB < int(stats_of(container)["limit_maxbytes"]) < 256 * MIB
        assert "the container's limit of 256 MB has room for" in container.final_log()


def test_threads_follow_the_cpu_quota(image):
    with Container(image, options=["--cpus=0.5"]) as container:
        assert stats_of(container)["threads"] == "1"


def test_explicit_address_replaces_the_default(image):
    with Container(image, "-l", "localhost") as container, container.serving():
        with pytest.raises(ConnectionRefusedError):
            Wire(11211, "127.0.0.2")


def test_other_commands_run_and_a_missing_one_is_explained(image):
    with Container(image, "cuckoo-bench", "--version") as container:
        assert podman("wait", container.id) == "0"
    with Container(image, "bash") as container:
        assert podman("wait", container.id) == "127"
        assert "and BusyBox" in container.final_log()


def test_the_minimal_image_serves_and_has_no_shell(minimal_image, use_as_a_cache):
    with Container(minimal_image, options=LOCKED_DOWN) as container, container.serving():
        use_as_a_cache()
        assert is_healthy(container)
    with Container(minimal_image, "sh") as container:
        assert podman("wait", container.id) == "127"
        assert "no shell" in container.final_log()


def test_the_probes_and_hooks_of_charts_run_unchanged(image):
    options = [*LOCKED_DOWN, "--volume=/var/lib/cuckood"]
    with Container(image, "-e", "/var/lib/cuckood/cache", options=options) as container:
        with container.serving():
            assert container.run("pgrep", "memcached") == "1"
            assert "STAT pid 1" in container.run("sh", "-c", "echo stats | nc 127.0.0.1 11211")
        # The container may end before the hook has reported.
        subprocess.run([*PODMAN, "exec", container.id, "sh", "-c", "pkill -10 memcached"])
        assert podman("wait", container.id) == "0"
        assert "saved 0 items" in container.final_log()


@pytest.mark.parametrize("command", [[], ["/opt/bitnami/scripts/memcached/run.sh", "-t", "1"]])
def test_bitnamis_variables_are_honoured(image, command):
    variables = ["USERNAME=app", "PASSWORD=secret", "CACHE_SIZE=100", "PORT_NUMBER=11300"]
    options = [*LOCKED_DOWN, *(f"--env=MEMCACHED_{variable}" for variable in variables)]
    with Container(image, *command, options=options) as container:
        with container.serving(11300), Wire(11300) as wire:
            assert wire.ask(b"get k\r\n") == b"CLIENT_ERROR unauthenticated\r\n"
            assert wire.ask(text_login(b"app secret")) == b"STORED\r\n"
            assert int(wire.stats()["limit_maxbytes"]) == 100 * MIB
        assert is_healthy(container)


def test_a_script_can_write_the_users_and_start_the_server(image):
    script = 'echo "app@$HOSTNAME:secret" >"$MEMCACHED_SASL_PWDB"; exec memcached -S'
    options = ["--env=MEMCACHED_SASL_PWDB=/home/memcache/users"]
    with Container(image, "sh", "-euc", script, options=options) as container:
        with container.serving(), Wire(11211) as wire:
            assert wire.ask(text_login(b"app secret")) == b"STORED\r\n"


def test_a_snapshot_on_a_tmpfs_fits_in_the_containers_memory(image):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        Path(folder).chmod(0o777)
        options = [*LIMITED, f"--volume={folder}:/state"]
        with Container(image, "-e", "/state/cache", options=options) as container:
            with container.serving():
                output_of(BIN / "cuckoo-bench", "--closed-loop", "--pipeline=32", "--keys=300k",
                          "--requests=300k", "--value-size=1000")
            items = int(stats_of(container)["curr_items"])
            podman("restart", container.id)
            assert int(stats_of(container)["curr_items"]) > 0.98 * items > 150_000


def test_it_has_the_notices_of_what_it_ships(image):
    with Container(image) as container:
        notices = container.run("sh", "-c", "cat /usr/share/doc/cuckood/copyright*")
        assert "GNU GENERAL PUBLIC" in container.run("cat", "/usr/share/common-licenses/GPL-2")
    for package in ("libc6", "libseccomp2", "libssl3", "libstdc++6", "libxxhash-dev",
                    "busybox-static", "libproc2"):
        assert f"======== {package}" in notices


def test_compose_files_node_serves_json_logs_and_metrics(image, compose, use_as_a_cache):
    with Container(image, *compose["cache-1"]["command"], options=LIMITED) as container:
        with container.serving():
            use_as_a_cache()
            assert "\nmemcached_current_items 1000\n" in fetch(9150, "/metrics")[1]
        lines = container.final_log().splitlines()
        assert {json.loads(line)["level"] for line in lines} == {"info"}
