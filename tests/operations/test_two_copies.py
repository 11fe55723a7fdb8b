"""The recipe for two copies. CUCKOOD_TEST_MEMCACHED must name a memcached that has its proxy."""

import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.bulk import set_request
from support.items import value_of
from support.moving import MEMCACHED
from support.oracle import Oracle
from support.server import Server
from support.waiting import comes_true

ROUTES = Path(__file__).parents[2] / "docker/compose-two-copies/two-copies.lua"
pytestmark = pytest.mark.skipif(b"proxy_config" not in subprocess.check_output([MEMCACHED, "-h"]),
                                reason="this memcached was built without its proxy")


@pytest.fixture
def site():
    with ExitStack() as stack:
        copies = [stack.enter_context(Server()) for _ in range(2)]
        proxy = stack.enter_context(Server(
            "-u", "root", "-o", f"proxy_config={ROUTES}", command=[MEMCACHED],
            environment={"FIRST": copies[0].address, "SECOND": copies[1].address}))
        yield proxy, copies


@pytest.mark.parametrize("victim", [0, 1])
def test_killing_a_node_under_load_loses_no_key_and_its_return_brings_back_none(site, victim):
    proxy, copies = site
    oracle = Oracle(keys=5000)
    with proxy.connect() as wire:
        oracle.fill(wire)
        with oracle.running(proxy.connect):
            oracle.make_requests(1000)
            copies[victim].kill()
            oracle.make_requests(1000)
            with Server(port=copies[victim].port) as returned:
                assert comes_true(lambda: int(returned.stats()["curr_items"]) > 100)
        oracle.read_everything(wire)
    assert oracle.tally.faults == (0, 0, 0)


def test_conditional_writes_leave_no_old_value_in_the_other_copy(site):
    proxy, (first, _) = site
    with proxy.connect() as wire:
        assert wire.ask(b"add added 7 0 1\r\na\r\n") == b"STORED\r\n"
        assert wire.ask(b"add added 0 0 1\r\nb\r\n") == b"NOT_STORED\r\n"
        for key, line in (b"classic", b"cas classic 0 0 1 %d"), (b"meta", b"ms meta 1 C%d"):
            wire.ask(set_request(key, b"1"))
            cas = int(wire.ask(b"mg %s c\r\n" % key).removeprefix(b"HD c"))
            assert wire.ask(line % cas + b"\r\n2\r\n") in (b"STORED\r\n", b"HD\r\n")
        assert wire.ask(b"incr classic 1\r\n") == b"3\r\n"
        first.kill()
        assert value_of(wire, b"added") == b"a" and wire.ask(b"mg added f\r\n") == b"HD f7\r\n"
        assert value_of(wire, b"classic") == b"3" and wire.ask(b"mg meta\r\n") == b"EN\r\n"


def test_a_node_that_returns_empty_grants_no_lock_twice(site):
    proxy, (first, _) = site
    with proxy.connect() as wire:
        wire.ask(set_request(b"lock", b"mine"))
        first.kill()
        with Server(port=first.port) as returned:
            assert comes_true(lambda: wire.ask(set_request(b"k", b"v"))
                              and returned.stats()["curr_items"] == "1")
            assert wire.ask(b"add lock 0 0 1\r\nx\r\n") == b"NOT_STORED\r\n"
            assert wire.ask(b"ms lock 1 ME\r\nx\r\n") == b"NS\r\n"
            assert value_of(wire, b"lock") == b"mine"
