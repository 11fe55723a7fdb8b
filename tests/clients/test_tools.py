"""The command-line tools of libmemcached and memcached."""

import re

import pytest

from support.items import seconds_left
from support.programs import output_of
from support.waiting import comes_true

MEMCACHED_TOOL = "/usr/share/memcached/scripts/memcached-tool"


@pytest.fixture
def address(server, wire):
    """Of a server that holds two items."""
    assert wire.ask(b"ms pear 5 F7 q\r\ngreen\r\nms a/b 3 T1000\r\nred\r\n") == b"HD\r\n"
    return server.address


def test_memcping_succeeds_only_while_the_server_runs(server):
    assert output_of("memcping", f"--servers={server.address}") == ""
    server.stop()
    with pytest.raises(RuntimeError, match="memcping exited with 1"):
        output_of("memcping", f"--servers={server.address}")


@pytest.mark.parametrize("options", [[], ["--binary"]], ids=["text", "binary"])
def test_memcstat_prints_the_figures(address, options):
    lines = output_of("memcstat", f"--servers={address}", *options).splitlines()
    assert {"\tversion: 1.6.45", "\tcurr_items: 2"} <= set(lines)


def test_memcdump_lists_every_key(address):
    def keys():
        return sorted(output_of("memcdump", f"--servers={address}").split())

    # memcached lists an item only once it has cooled, and this test holds for memcached too.
    assert comes_true(lambda: keys() == ["a/b", "pear"]), keys()


def test_memcached_tool_displays_a_class_with_its_item_count(address):
    _heading, row = output_of(MEMCACHED_TOOL, address, "display").splitlines()
    slab_class, _item_size, _age, _pages, count, *_ = row.split()
    assert (slab_class, count) == ("1", "2")


@pytest.mark.parametrize(
    ("mode", "figure"),
    [("stats", "curr_items +2"), ("settings", "maxconns +1024"), ("sizes", "status +disabled")],
)
def test_memcached_tool_prints_each_group_of_figures(address, mode, figure):
    assert re.search(figure, output_of(MEMCACHED_TOOL, address, mode))


def test_memcached_tool_lists_every_key(address):
    listing = output_of(MEMCACHED_TOOL, address, "keys")
    assert sorted(re.findall(r"^key=(\S+) exp=", listing, re.MULTILINE)) == ["a%2Fb", "pear"]


def test_a_dump_by_memcached_tool_restores_the_items(address, wire):
    dump = output_of(MEMCACHED_TOOL, address, "dump")
    assert wire.ask(b"flush_all\r\n") == b"OK\r\n"
    assert [wire.ask(dump.encode()), wire.line()] == [b"STORED\r\n"] * 2
    assert [wire.ask(b"mg pear f t v\r\n"), wire.line()] == [b"VA 5 f7 t-1\r\n", b"green\r\n"]
    assert 900 < seconds_left(wire, b"a/b") <= 1002
