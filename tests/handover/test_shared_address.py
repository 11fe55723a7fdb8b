"""Servers behind a load balancer's address, which leads to the old one, then to its successor."""

import time
from contextlib import contextmanager

import pytest

from support.bulk import set_request
from support.handover import FILLED, await_log, successor
from support.items import value_of
from support.server import Server, free_port
from support.slow_link import SlowLink
from support.waiting import comes_true

pytestmark = [pytest.mark.sanitized, pytest.mark.exhaustive]


@contextmanager
def behind_a_balancer(key, *options, is_told_to_stop=True):
    options += *key, "--handover-wait", "1h", "--shared-address", "-o", "drop_privileges"
    with Server(*key) as first, SlowLink(first.port) as balancer:
        with successor(first, *options, through=balancer.address) as old, old.connect() as wire:
            assert first.stop() == 0
            balancer.port = old.port
            wire.ask(set_request(b"k", b"v"))
            if is_told_to_stop:
                old.tell_to_end()
                await_log(old, "waiting up to")
            yield old, wire, balancer


def test_it_relays_until_the_address_leads_to_its_successor(key):
    with behind_a_balancer(key) as (old, wire, balancer):
        with successor(old, *key, through=balancer.address) as new:
            await_log(new, FILLED)
            time.sleep(1)
            with old.connect() as late:
                assert value_of(late, b"k") == b"v"
            balancer.port = new.port
            assert old.wait() == 0 and "no longer leads here" not in old.log()


@pytest.mark.parametrize("is_told", [True, False])
def test_it_stops_unsaved_when_the_address_leads_to_a_server_that_started_empty(
    key, is_told, tmp_path
):
    with (behind_a_balancer(key, "-e", str(tmp_path / "saved"), is_told_to_stop=is_told)
          as (old, wire, balancer), Server(*key) as cold):
        connections = int(wire.stats()["total_connections"])
        assert comes_true(lambda: int(wire.stats()["total_connections"]) > connections + 1)
        balancer.port = cold.port
        assert wire.line() == b"" and old.wait() == 0 and "no longer leads here" in old.log()
    assert not (tmp_path / "saved").exists()


def test_it_goes_on_relaying_to_its_successor_though_the_address_leads_there(key):
    with behind_a_balancer(key, is_told_to_stop=False) as (old, wire, balancer):
        time.sleep(1.5)
        with successor(old, *key, through=balancer.address) as new:
            balancer.port = new.port
            time.sleep(1.5)
            assert value_of(wire, b"k") == b"v"
            assert old.stop() == 0


def test_it_does_not_wait_for_a_successor_that_cannot_find_it(key):
    options = "--handover-wait", "1h", "--shared-address", "--take-over", f"127.0.0.1:{free_port()}"
    with Server(*key, *options) as alone:
        assert alone.stop() == 0 and "no longer leads here" in alone.log()
