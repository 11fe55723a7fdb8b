"""The file of tenants as people save it, and as they get it wrong."""

import signal
import subprocess

import pytest

from support.server import CUCKOOD, IS_SANITIZED, Server
from support.tenants import DENIED, WEB_AND_LOGS, connect_as, tenant_options
from support.waiting import comes_true


def changed(old, new):
    assert old in WEB_AND_LOGS
    return WEB_AND_LOGS.replace(old, new)


@pytest.mark.parametrize("text", [
    changed("\n", "\r\n"), "\ufeff" + WEB_AND_LOGS, changed(" = ", "\t=\t"), WEB_AND_LOGS.rstrip(),
    changed("\n", "  # a note\n\n\t"), changed("40%", "40 %"), changed("40%", " 40.0% "),
    changed('"40%"', "'25.6 MB'"), changed("reserve", "Reserve"), changed('["web"]', '"web"'),
    changed('"session:"]', '\n  "session:",\n]'),
])
def test_it_means_the_same_however_it_is_saved(tmp_path, text):
    with Server(*tenant_options(tmp_path, text)) as server, connect_as(server, "web") as web:
        assert web.stats("tenants")["web:reserve_bytes"] == str(int(0.4 * 2**26))
        assert web.ask(b"set session:1 0 0 1\r\nv\r\n") == b"STORED\r\n"
        assert web.ask(b"set chunk 0 0 1\r\nv\r\n") == DENIED


MISTAKES = [
    (WEB_AND_LOGS + 'reserve = "61%"', "line 11: the reserves so far come to 101% of -m 64"),
    (changed('"40%"', '"65m"'), "line 5: the reserves so far come to 101.56%"),
    (WEB_AND_LOGS + 'prefixes = [":1:"]', 'line 11: the prefix ":1:" already belongs to web'),
    (changed("reports", "report"), 'line 7: "report" is not among the users'),
    (changed("ops", "root"), 'line 1: "root" is not among the users'),
    (changed("prefixes", "prefix"), 'line 4: a tenant has prefixes, reserve, users and readers, '),
    (changed("tenants.web", "tenant.web"), "line 3: expected admins = [...] or [tenants.NAME]"),
    (WEB_AND_LOGS + 'admins = ["ops"]', "line 11: admins must come before"),
    (WEB_AND_LOGS + "[tenants.more]", "line 11: logs and more both have no prefixes"),
    (WEB_AND_LOGS + "[tenants.web]", "line 11: this is not TOML"),
    (changed("tenants.web", 'tenants."a\\u001bb"'), "line 3: a tenant's name takes"),
    *((changed('"40%"', reserve), "line 5: reserve takes")
      for reserve in ["40", "0.4", '"40"', '"-1%"', '"nan%"', '"4,5%"', '"lots"', "true", '""']),
    (changed('"40%"', "40%"), "line 5: this is not TOML"),
    (changed('"40%"', "“40%”"), "line 5: this is not TOML"),
    (changed('"session:"', '"session:*"'), "line 4: \"session:*\" is a prefix and not a pattern"),
    (changed('"session:"', '" session:"'), "has a space"),
    (changed('[":1:", "session:"]', '":1:, session:"'), 'line 4: the prefix ":1:, session:" has a'),
    (changed('"session:"', '""'), "line 4: a prefix has 1 to 250 bytes"),
    (changed('"session:"', "7"), "line 4: prefixes takes a list of strings"),
    ("", "it has no [tenants.NAME] section"),
    ("".join(f'[tenants.t{n}]\nprefixes = ["{n}:"]\n' for n in range(128)), "at most 127 tenants"),
    (f"[tenants.a]\nprefixes = {[str(n) for n in range(1025)]}", "at most 1024 prefixes"),
    ("a = " + "[" * 5000, "line 1: this is not TOML"),
]


@pytest.mark.parametrize("text, complaint", MISTAKES, ids=range(len(MISTAKES)))
def test_a_mistake_stops_the_start_with_its_line_and_cause(tmp_path, text, complaint):
    run = subprocess.run([CUCKOOD, "-p", "-1", *tenant_options(tmp_path, text)],
                         capture_output=True, text=True, timeout=60)
    assert run.returncode != 0 and complaint in run.stderr and "\x1b" not in run.stderr


def test_a_bad_file_leaves_the_old_one_in_force(tmp_path):
    with Server(*tenant_options(tmp_path)) as server, connect_as(server, "ops") as ops:
        before = ops.stats("tenants")
        (tmp_path / "tenants").write_bytes(WEB_AND_LOGS.encode("utf-16"))
        server.process.send_signal(signal.SIGHUP)
        assert comes_true(lambda: ops.stats()["last_reload_ok"] == "0")
        assert "keeping the old tenants" in server.log() and "UTF-8" in server.log()
        for text, complaint in MISTAKES[:5]:
            (tmp_path / "tenants").write_text(text)
            assert ops.ask(b"refresh_certs\r\n").startswith(b"SERVER_ERROR kept the old")
            assert complaint in server.log()
        assert ops.stats("tenants") == before


def test_a_user_who_is_removed_loses_its_rights_though_the_tenants_still_name_it(tmp_path):
    with Server(*tenant_options(tmp_path)) as server, connect_as(server, "web") as web:
        (tmp_path / "users").write_text("ops:secret\n")
        server.process.send_signal(signal.SIGHUP)
        assert comes_true(lambda: web.ask(b"delete session:1\r\n") == DENIED)


def test_reloads_leave_no_memory_behind(tmp_path):
    with Server(*tenant_options(tmp_path)) as server, connect_as(server, "ops") as ops:
        figures = []
        for reload in range(30):
            prefixes = [f"{reload}:{number:030}:"[::-1] for number in range(900)]
            (tmp_path / "tenants").write_text(WEB_AND_LOGS + f"prefixes = {prefixes}")
            assert ops.ask(b"refresh_certs\r\n") == b"OK\r\n"
            figures.append((int(ops.stats()["other_bytes"]), server.memory_mib("VmRSS")))
        assert figures[-1][0] == figures[10][0]
        assert IS_SANITIZED or figures[-1][1] < figures[10][1] + 3


def test_without_logins_it_only_divides_the_memory(tmp_path):
    with Server(*tenant_options(tmp_path)[2:]) as server, server.connect() as wire:
        for key in b"session:1", b"chunk":
            assert wire.ask(b"set %s 0 0 1\r\nv\r\n" % key) == b"STORED\r\n"
        figures = wire.stats("tenants")
        assert figures["web:curr_items"] == figures["logs:curr_items"] == "1"
        assert "every client reaches every key" in server.log()
