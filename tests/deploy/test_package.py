"""The package that `./dev package` built, installed in a bare Debian and run by its systemd."""

import pytest

from support.containers import ROOT, Container, build_image, podman
from support.logins import text_login
from support.oracle import Oracle
from support.programs import output_of
from support.server import Wire
from support.waiting import comes_true

INSTALLATION = """
ARG BASE
FROM $BASE
COPY *.deb /
RUN apt-get update && apt-get install -y --no-install-recommends /*.deb && cuckood --version
RUN apt-get install -y --no-install-recommends systemd && systemctl enable cuckood
"""


@pytest.fixture(scope="module")
def installed(debian, tmp_path_factory):
    dockerfile = tmp_path_factory.mktemp("package") / "Dockerfile"
    dockerfile.write_text(INSTALLATION)
    name = build_image("localhost/cuckood-test-package", dockerfile, ROOT / "build/package", debian)
    yield name
    podman("rmi", name)


@pytest.fixture
def machine(installed):
    # systemd needs this capability to build the unit's sandbox, and would skip it silently.
    options = ["--systemd=always", "--cap-add=SYS_ADMIN", "--memory=256m"]
    with Container(installed, "/lib/systemd/systemd", options=options) as container:
        with container.serving():
            yield container


def test_service_serves_from_its_sandbox(machine, use_as_a_cache):
    use_as_a_cache()
    assert machine.run("cuckoo-cli", "get", "fruit:1").strip() == "42"
    machine.run("cuckoo-bench", "--requests=1000", "--keys=1000", "--verify")

    pid = machine.run("systemctl", "show", "--property=MainPID", "--value", "cuckood")
    status = machine.run("cat", f"/proc/{pid}/status")
    assert {"Seccomp:\t2", "NoNewPrivs:\t1", "CapBnd:\t" + "0" * 16} <= set(status.splitlines())
    assert "Uid:\t0\t" not in status
    machine.run("systemctl", "stop", "cuckood")
    assert machine.run("systemctl", "show", "--property=Result", "--value", "cuckood") == "success"


def test_service_reads_its_settings_and_sees_the_memory_limit(machine):
    machine.run("sed", "-i", "s/^OPTIONS=/&-m auto -c 512/", "/etc/default/cuckood")
    machine.run("systemctl", "restart", "cuckood")
    with machine.serving(), Wire(11211) as wire:
        assert int(wire.stats()["limit_maxbytes"]) == 224 << 20


def test_service_can_keep_the_cache_over_a_restart(machine):
    machine.run("sed", "-i", "/CUCKOOD_MEMORY_FILE/s/^#//", "/etc/default/cuckood")
    machine.run("systemctl", "restart", "cuckood")
    with machine.serving():
        machine.run("cuckoo-cli", "set", "pear", "green")
    machine.run("systemctl", "restart", "cuckood")
    with machine.serving():
        assert machine.run("cuckoo-cli", "get", "pear") == "green"


def test_service_reloads_users_that_only_its_group_can_read(machine):
    machine.run("sh", "-ec", """
        groupadd --system cuckood-secrets
        install -m 640 -g cuckood-secrets /dev/null /etc/cuckood-users
        echo app:old >/etc/cuckood-users
        echo CUCKOOD_AUTH_FILE=/etc/cuckood-users >>/etc/default/cuckood
        mkdir /etc/systemd/system/cuckood.service.d
        printf '[Service]\\nSupplementaryGroups=cuckood-secrets\\n' \\
          >/etc/systemd/system/cuckood.service.d/override.conf
        systemctl daemon-reload
        systemctl restart cuckood""")
    with machine.serving(), Wire(11211) as wire:
        machine.run("sh", "-ec", "echo app:new >/etc/cuckood-users; systemctl reload cuckood")
        assert comes_true(lambda: wire.ask(text_login(b"app new")) == b"STORED\r\n")


def test_service_runs_with_the_options_of_debians_memcached(machine):
    options = "-d -m 48 -p 11211 -u memcache -l 127.0.0.1 -P /var/run/memcached/memcached.pid"
    machine.run("sed", "-i", f"s|^OPTIONS=|&{options}|", "/etc/default/cuckood")
    machine.run("systemctl", "restart", "cuckood")
    with machine.serving(), Wire(11211) as wire:
        stats = wire.stats()
    show = ["systemctl", "show", "--value", "cuckood"]
    assert machine.run(*show, "--property=MainPID") == stats["pid"]
    assert int(stats["limit_maxbytes"]) == 48 << 20
    assert machine.run(*show, "--property=TimeoutStopUSec") == "1h"


def main_pid(machine):
    return machine.run("systemctl", "show", "--property=MainPID", "--value", "cuckood")


def set_options(machine, options):
    machine.run("sed", "-i", f"s|^OPTIONS=.*|OPTIONS={options}|", "/etc/default/cuckood")


def test_new_settings_and_a_new_package_are_applied_with_no_client_noticing(machine):
    oracle = Oracle(keys=50_000)
    with Wire(11211) as wire:
        oracle.fill(wire)
        pids = [main_pid(machine)]
        with oracle.running(lambda: Wire(11211)):
            set_options(machine, "-m 100 -l *")
            for command in "cuckood-replace", "dpkg --install /*.deb":
                machine.run("sh", "-c", command)
                pids.append(main_pid(machine))
                assert wire.stats()["pid"] == pids[-1]
                oracle.make_requests(100)

            set_options(machine, "-m nonsense")
            with pytest.raises(RuntimeError, match="the old one goes on"):
                machine.run("cuckood-replace")
            machine.run("systemctl", "reload", "cuckood")
            assert main_pid(machine) == pids[-1] and len(set(pids)) == 3
        oracle.read_everything(wire)
        assert int(wire.stats()["limit_maxbytes"]) == 100 << 20
    assert oracle.tally.faults == (0, 0, 0)

    set_options(machine, "-p 11212")
    machine.run("cuckood-replace")
    with Wire(11212) as wire:
        oracle.read_everything(wire)
    assert oracle.tally.faults == (0, 0, 0)
    with pytest.raises(ConnectionRefusedError):
        Wire(11211)
    machine.run("systemctl", "stop", "cuckood")
    assert machine.run("systemctl", "show", "--property=Result", "--value", "cuckood") == "success"


def test_lintian_finds_no_error():
    [package] = (ROOT / "build/package").glob("*.deb")
    print(output_of("lintian", "--fail-on=error", package))


def test_purging_stops_the_service_and_leaves_nothing(machine):
    machine.run("sed", "-i", "/CUCKOOD_MEMORY_FILE/s/^#//", "/etc/default/cuckood")
    machine.run("systemctl", "restart", "cuckood")
    machine.run("dpkg", "--purge", "cuckood")
    assert machine.run("find", "/etc", "/var/lib", "-name", "cuckood*") == ""
    state = ["systemctl", "show", "--property=ActiveState", "--value", "cuckood"]
    assert comes_true(lambda: machine.run(*state) == "inactive")


def test_systemd_rates_the_unit_as_hardened(machine):
    rating = machine.run("systemd-analyze", "security", "--offline=true", "--threshold=15",
                         "/lib/systemd/system/cuckood.service").splitlines()[-1]
    print(rating)
    assert " OK " in rating


@pytest.mark.parametrize(
    "program, option",
    [("cuckood", r"\-\-max\-kicks"), ("cuckoo-cli", r"\-\-ttl"),
     ("cuckoo-bench", r"\-\-sweep")],
)
def test_manual_lists_the_options(installed, program, option):
    with Container(installed, "zcat", f"/usr/share/man/man1/{program}.1.gz") as container:
        assert podman("wait", container.id) == "0"
        assert option in container.final_log()
