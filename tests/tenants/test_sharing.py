"""Tenants of a running server: what they see, what they cannot take, and changes to them."""

import json
import signal
from contextlib import ExitStack

import pytest

from support.bulk import count_stored, store_all
from support.flash import count_right, keys_of, store_unhurried
from support.handover import FILLED, await_log, replace_in_place, successor
from support.moving import follower, order
from support.programs import output_of
from support.server import BIN, Server, free_port
from support.tenants import DENIED, WEB_AND_LOGS, connect_as, tenant_options
from support.waiting import comes_true
from support.web import fetch

SESSIONS = range(5000)
WITH_CARTS = WEB_AND_LOGS + """
[tenants.carts]
prefixes = ["session:"]
reserve = "40%"
users = ["reports"]
"""
WITH_CARTS = WITH_CARTS.replace(', "session:"', "")


def flood(server):
    with connect_as(server, "loki") as loki:
        store_all(loki, b"chunk", range(300), 200_000)
        store_all(loki, b"line", range(100_000), 200)


def test_a_tenant_keeps_its_items_through_a_flood_and_a_flush_and_sees_only_its_own(tmp_path):
    metrics_port = free_port()
    options = "-m", "16", "--metrics-port", str(metrics_port), *tenant_options(tmp_path)
    with Server(*options) as server, connect_as(server, "web") as web:
        store_all(web, b"session:", SESSIONS, 1000)
        flood(server)
        with connect_as(server, "loki") as loki:
            assert int(loki.stats()["evictions"]) > 0
            assert loki.ask(b"flush_all\r\n") == b"OK\r\n"
            assert loki.stats()["curr_items"] == "0"
        assert count_stored(web, b"session:", range(5010), reads=True) == 5000

        own = web.stats("tenants")
        assert {name.split(":")[0] for name in own} == {"web"}
        expected = {"curr_items": "5000", "get_hits": "5000", "get_misses": "10", "evictions": "0"}
        assert {name: own[f"web:{name}"] for name in expected} == expected
        assert web.stats().items() >= expected.items()

        _, page = fetch(metrics_port, "/metrics")
        assert 'cuckood_tenant_items{tenant="web"} 5000\n' in page
        assert 'cuckood_tenant_items{tenant="logs"} 0\n' in page
        (tmp_path / "password").write_text("secret")
        cli = [BIN / "cuckoo-cli", "-s", server.address, "--password-file", tmp_path / "password"]
        assert json.loads(output_of(*cli, "--user", "ops", "tenants", "--json"))["web"][
            "curr_items"] == 5000
        table = output_of(*cli, "--user", "web", "tenants")
        assert "5,000" in table and "logs" not in table


def test_open_connections_and_watchers_follow_a_reload(tmp_path):
    with Server("-m", "16", *tenant_options(tmp_path)) as server, ExitStack() as stack:
        web, reports, watcher = (stack.enter_context(connect_as(server, user))
                                 for user in ("web", "reports", "web"))
        store_all(web, b"session:", SESSIONS, 1000)
        assert watcher.ask(b"watch mutations\r\n") == b"OK\r\n"
        assert reports.ask(b"delete session:0\r\n") == DENIED

        (tmp_path / "tenants").write_text(WITH_CARTS)
        server.process.send_signal(signal.SIGHUP)
        assert comes_true(lambda: reports.stats("tenants").get("carts:curr_items") == "5000")
        assert web.ask(b"get session:0\r\n") == b"END\r\n"
        assert reports.ask(b"touch session:0 0\r\n") == b"TOUCHED\r\n"
        assert web.ask(b"set :1:page 0 0 1\r\nv\r\n") == b"STORED\r\n"
        assert b"page" in watcher.line()
        flood(server)
        assert count_stored(reports, b"session:", SESSIONS) == len(SESSIONS)


def test_one_tenant_cannot_take_every_connection(tmp_path):
    with Server("-c", "40", *tenant_options(tmp_path)) as server, ExitStack() as stack:
        taken = 0
        with pytest.raises(PermissionError, match="kept for other tenants"):
            for taken in range(41):
                stack.enter_context(connect_as(server, "loki"))
        assert 30 <= taken < 40
        for user in "web", "web", "reports", "ops", "ops":
            assert stack.enter_context(connect_as(server, user)).ask(b"mn\r\n") == b"MN\r\n"


@pytest.mark.parametrize("trouble", ["replies", "uploads"])
def test_one_tenants_stalled_transfers_cost_another_no_item(tmp_path, trouble):
    with Server("-m", "32", *tenant_options(tmp_path)) as server, ExitStack() as stack:
        web, ops = (stack.enter_context(connect_as(server, user)) for user in ("web", "ops"))
        store_all(web, b"session:", range(12_000), 1000)
        for number in range(60 if trouble == "replies" else 400):
            loki = stack.enter_context(connect_as(server, "loki"))
            if trouble == "replies":
                store_all(loki, b"chunk", [number], 1_000_000)
                loki.send(b"get chunk%d\r\n" % number * 6)
            else:
                loki.send(b"set chunk%d 0 0 60000\r\n" % number + b"v" * 50_000)
        store_all(web, b":1:page", range(1), 500_000)
        assert comes_true(lambda: ops.stats()["stalled_kicks"] != "0")
        assert count_stored(web, b"session:", range(12_000)) == 12_000


def test_a_tenant_past_its_part_for_transfers_keeps_its_readers_while_there_is_room(tmp_path):
    size = 7_000_000
    options = tenant_options(tmp_path)
    with Server("-m", "64", "-I", "8m", *options) as server, ExitStack() as stack:
        writer, *readers = (stack.enter_context(connect_as(server, "loki")) for _ in range(5))
        store_all(writer, b"chunk", range(4), size)
        for number, reader in enumerate(readers):
            assert reader.ask(b"mg chunk%d v\r\n" % number) == b"VA %d\r\n" % size
            assert writer.ask(b"md chunk%d\r\n" % number) == b"HD\r\n"
        assert [len(reader.reader.read(size)) for reader in readers] == [size] * 4


@pytest.mark.parametrize("how", ["restart", "in place", "elsewhere"])
def test_items_and_rights_carry_over_to_a_smaller_server_with_another_file(tmp_path, how):
    snapshot = ["-e", str(tmp_path / "snapshot")] if how == "restart" else []
    options = "-m", "16", *snapshot, *tenant_options(tmp_path, WITH_CARTS, "other")
    with Server(*snapshot, *tenant_options(tmp_path)) as old, connect_as(old, "web") as web:
        store_all(web, b"session:", SESSIONS, 1000)
        with connect_as(old, "loki") as loki:
            store_all(loki, b"line", range(100_000), 300)
            count_stored(loki, b"line", range(100_000), reads=True)
        if how == "restart":
            old.stop()
        new = (Server(*options) if how == "restart" else replace_in_place(old, *options)
               if how == "in place" else successor(old, *options))
        with new, connect_as(new, "reports") as reports:
            if how != "restart":
                assert web.ask(b"delete session:0\r\n") == DENIED
                await_log(new, FILLED)
            assert count_stored(reports, b"session:", SESSIONS) == len(SESSIONS)


@pytest.mark.parametrize("flushes_first", [True, False])
def test_a_flush_covers_the_items_on_disk_and_those_still_to_be_handed_over(tmp_path,
                                                                            flushes_first):
    options = "-m", "16", "-o", f"ext_path={tmp_path / 'flash'}:256m", *tenant_options(tmp_path)
    sessions, lines = keys_of(b"session:", 4000), keys_of(b"line", 8000)
    with Server(*options) as old, connect_as(old, "ops") as ops, connect_as(old, "loki") as loki:
        store_unhurried(ops, lines + sessions, 3000)
        assert int(ops.stats()["extstore_objects_used"]) > 4000
        if flushes_first:
            assert loki.ask(b"flush_all\r\n") == b"OK\r\n"
        with successor(old, *options, in_place=True):
            if not flushes_first:
                assert loki.ask(b"flush_all\r\n") == b"OK\r\n"
            assert count_right(ops, lines, 3000) == 0
            assert count_right(ops, sessions, 3000) > 3000
            old.wait()


def test_nothing_forbidden_reaches_a_memcached_that_is_being_moved_from(tmp_path):
    with Server() as source, source.connect() as direct:
        store_all(direct, b"session:", range(1), 10)
        with follower(source, *tenant_options(tmp_path)) as server, ExitStack() as stack:
            loki, ops = (stack.enter_context(connect_as(server, user)) for user in ("loki", "ops"))
            for step in "status", "cut_over force":
                order(ops, step)
                assert loki.ask(b"set line 0 0 1\r\nv\r\n") == b"STORED\r\n"
                assert loki.ask(b"get session:0 other\r\n") == b"END\r\n"
                assert loki.ask(b"delete session:0\r\n") == DENIED
                assert b"move from memcached" in loki.ask(b"flush_all\r\n")
                assert count_stored(direct, b"session:", range(1)) == 1
