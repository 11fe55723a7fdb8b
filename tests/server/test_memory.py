"""The memory limit, as the operating system sees it."""

import os
import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from threading import Barrier

import pytest

from support.bulk import count_stored, set_request, store_all
from support.items import value_of
from support.packets import wait_until_read
from support.server import CUCKOOD, TIMEOUT_SECONDS, Server, free_port
from support.waiting import comes_true

MB = 1_000_000
ALLOWANCE_MIB = 16
OUT_OF_MEMORY = b"SERVER_ERROR out of memory storing object\r\n"


def flood_until_tables_settle(wire, size):
    """A table that shrinks in the background frees memory, which only later writes can fill."""
    def settled_resizes():
        assert comes_true(lambda: wire.stats()["cuckoo_resizes_active"] == "0")
        return wire.stats()["cuckoo_resizes"]

    def flood(name, megabytes):
        store_all(wire, b"%d:%d:" % (size, name), range(megabytes * MB // (size + 40)), size)

    flood(0, 90)
    for name in range(1, 10):
        before = settled_resizes()
        flood(name, 20)
        if settled_resizes() == before:
            return
    pytest.fail("the tables keep resizing")


def test_the_limit_holds_while_sizes_shift_both_ways():
    with Server("-m", "64") as server, server.connect() as wire:
        for size in 10, 1_000_000, 300, 20_000, 10:
            flood_until_tables_settle(wire, size)
            # Idle small items stay beside a flood of larger ones, and so do their tables.
            figures = wire.stats()
            assert int(figures["bytes"]) + int(figures["hash_bytes"]) > 60 * MB
        assert server.memory_mib() <= 64 + ALLOWANCE_MIB


def test_large_pages_are_taken_at_the_start_and_follow_the_limit():
    with Server("-m", "256", "-L") as server, server.connect() as wire:
        assert 250 <= server.memory_mib("VmRSS") <= 256 + ALLOWANCE_MIB
        store_all(wire, b"k", range(1000), 10_000)
        assert wire.ask(b"cache_memlimit 64\r\n") == b"OK\r\n"
        assert 62 <= server.memory_mib("VmRSS") <= 64 + ALLOWANCE_MIB
        assert count_stored(wire, b"k", range(1000)) == 1000


def test_large_pages_are_taken_again_when_a_lowered_limit_is_raised():
    with Server("-m", "128", "-L") as server, server.connect() as wire:
        store_all(wire, b"k", range(15_000), 10_000)
        assert wire.ask(b"cache_memlimit 32\r\n") == b"OK\r\n"
        assert comes_true(lambda: server.memory_mib("VmRSS") <= 32 + ALLOWANCE_MIB)
        assert wire.ask(b"cache_memlimit 192\r\n") == b"OK\r\n"
        assert comes_true(lambda: server.memory_mib("VmRSS") >= 188)
        assert server.memory_mib() <= 192 + ALLOWANCE_MIB


@pytest.mark.parametrize("options", [(), ("-o", "drop_privileges")])
def test_a_stop_does_not_wait_until_large_pages_have_been_taken(options):
    def have_a_stop_waiting():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        os.kill(os.getpid(), signal.SIGTERM)
        signal.alarm(int(TIMEOUT_SECONDS))  # In case it never stops.

    server = subprocess.Popen([CUCKOOD, "-p", str(free_port()), "-m", "2048", "-L", *options],
                              preexec_fn=have_a_stop_waiting)
    _, server.returncode, usage = os.wait4(server.pid, 0)
    assert server.returncode == 0 and usage.ru_maxrss < 1024 * 1024


def test_each_worker_past_sixteen_adds_at_most_384_kib():
    def peak_kib(workers):
        with Server("-m", "16", "-t", str(workers)) as server:
            for _ in range(workers):  # They take connections in turn.
                with server.connect() as wire:
                    store_all(wire, b"k", range(200), 5000)
                    wire.send(b"get" + b" k199" * 100 + b"\r\n")
                    while wire.line() != b"END\r\n":
                        pass
            return server.memory_mib() * 1024

    sixteen = peak_kib(16)
    assert sixteen <= (16 + ALLOWANCE_MIB) * 1024
    assert (peak_kib(144) - sixteen) / 128 <= 384


def test_a_full_cache_that_may_not_evict_serves_many_late_readers():
    with Server("-M", "-t", "2") as server, server.connect() as wire:
        assert OUT_OF_MEMORY in [wire.ask(set_request(b"k%d" % n, bytes(10_000)))
                                 for n in range(7000)]
        readers = [server.connect() for _ in range(200)]
        expected = (b"VALUE k0 0 10000\r\n" + bytes(10_000) + b"\r\n") * 600 + b"END\r\n"
        # Starting the threads can take long enough for the last readers to count as stalled.
        all_started, all_asked = Barrier(len(readers)), Barrier(len(readers))

        def gets_its_reply(reader):
            all_started.wait(TIMEOUT_SECONDS)
            reader.send(b"get" + b" k0" * 600 + b"\r\n")
            all_asked.wait(TIMEOUT_SECONDS)
            return reader.reader.read(len(expected)) == expected

        with ThreadPoolExecutor(len(readers)) as threads:
            assert all(threads.map(gets_its_reply, readers))
        assert server.memory_mib() <= 64 + ALLOWANCE_MIB


def test_a_server_that_holds_little_uses_little():
    with Server("-m", "16384") as server, server.connect() as wire:
        store_all(wire, b"k", range(1000), 100)
        assert server.memory_mib() <= 24


@pytest.mark.skipif(not Path("/sys/kernel/mm/transparent_hugepage").exists(),
                    reason="this kernel has no huge pages")
def test_huge_pages_end_at_the_limit():
    with Server("-m", "64") as server:
        mappings = Path(f"/proc/{server.process.pid}/smaps").read_text().split("\nSize:")[1:]
    assert [int(each.split()[0]) for each in mappings if " hg" in each] == [64 * 1024]


def test_unread_items_survive_while_others_expire_or_are_overwritten():
    with Server("-m", "64") as server, server.connect() as wire:
        store_all(wire, b"kept", range(20_000), 1000)
        for size in 200, 90_000, 3000:
            store_all(wire, b"%d:" % size, range(24 * MB // size), size, ttl=1)
            time.sleep(1.3)
        for size in 2400, 1700, 2100, 1500, 2300, 1900, 2200:
            store_all(wire, b"changing", range(10_000), size)
        assert count_stored(wire, b"kept", range(20_000)) >= 19_800


def test_many_clients_store_large_values_in_a_cache_full_of_small_ones():
    # Together far more than the allowance, but too little for anyone to be made to wait.
    values = {b"large%d" % number: random.randbytes(500_000) for number in range(56)}
    with Server("-m", "64") as server, server.connect() as wire, ExitStack() as stack:
        store_all(wire, b"small", range(1_000_000), 50)
        assert int(wire.stats()["evictions"]) > 0
        clients = [stack.enter_context(server.connect()) for _ in values]
        for client, (key, value) in zip(clients, values.items()):
            client.send(set_request(key, value).removesuffix(b"\r\n"))
            wait_until_read(client.socket)
        assert int(wire.stats()["transfer_bytes"]) >= 27 * MB

        assert {client.ask(b"\r\n") for client in clients} == {b"STORED\r\n"}
        assert [key for key in values if value_of(wire, key) != values[key]] == []
        assert server.memory_mib() <= 64 + ALLOWANCE_MIB


def test_a_value_of_half_the_memory_is_stored_in_a_full_cache():
    with Server("-m", "64", "-I", "32m") as server, server.connect() as wire:
        store_all(wire, b"small", range(1_200_000), 20)
        assert int(wire.stats()["evictions"]) > 0
        # The first must push out small items, and the others a huge one.
        for key in b"first", b"second", b"third":
            value = random.randbytes(33_000_000)
            assert wire.ask(set_request(key, value)) == b"STORED\r\n"
            is_whole = value_of(wire, key) == value  # Too long for pytest to show a difference.
            assert is_whole, key
        assert server.memory_mib() <= 64 + ALLOWANCE_MIB


@pytest.mark.parametrize("verb", [b"append", b"prepend"])
def test_many_clients_join_bytes_to_one_huge_value_within_the_limit(verb):
    clients, joins, size = 32, 4, 30 * MB
    with Server("-m", "64", "-I", "32m", "-t", "16") as server, server.connect() as wire:
        def join_bytes(_):
            with server.connect() as joiner:
                return [joiner.ask(verb + b" k 0 0 1\r\n+\r\n") for _ in range(joins)]

        with ThreadPoolExecutor(clients) as threads:
            assert wire.ask(set_request(b"k", bytes(size))) == b"STORED\r\n"
            assert sum(threads.map(join_bytes, range(clients)), []).count(b"STORED\r\n") == 128
            assert wire.ask(b"mg k v\r\n") == b"VA %d\r\n" % (size + 128)
            assert wire.reader.read(size + 130).replace(b"\0", b"") == b"+" * 128 + b"\r\n"

            replies = threads.map(join_bytes, range(clients))
            for _ in range(10):
                assert wire.ask(set_request(b"k", bytes(size))) == b"STORED\r\n"
            assert set(sum(replies, [])) <= {b"STORED\r\n", b"NOT_STORED\r\n", OUT_OF_MEMORY}
        assert server.memory_mib() <= 64 + ALLOWANCE_MIB


def test_without_eviction_a_full_cache_refuses_and_keeps_everything():
    with Server("-m", "16", "-M") as server, server.connect() as wire:
        replies = [wire.ask(set_request(b"k%d" % n, b"v" * 2000)) for n in range(10_000)]
        stored = replies.count(b"STORED\r\n")
        assert replies.count(OUT_OF_MEMORY) == 10_000 - stored
        assert 7500 < stored == count_stored(wire, b"k", range(10_000))


def test_expired_items_go_with_nobody_reading_them(wire):
    store_all(wire, b"k", range(100_000), 100, ttl=1)
    assert comes_true(lambda: wire.stats()["bytes"] == "0")
    assert wire.stats()["reclaimed"] == "100000"


def test_lowering_the_limit_gives_memory_back_and_raising_it_makes_room():
    with Server("-m", "128") as server, server.connect() as wire:
        store_all(wire, b"k", range(150_000), 1000)
        assert wire.ask(b"cache_memlimit 32\r\n") == b"OK\r\n"
        assert comes_true(lambda: server.memory_mib("VmRSS") <= 32 + ALLOWANCE_MIB)
        assert int(wire.stats()["curr_items"]) > 20_000

        assert wire.ask(b"cache_memlimit 256\r\n") == b"OK\r\n"
        store_all(wire, b"k", range(200_000), 1000)
        assert count_stored(wire, b"k", range(200_000)) == 200_000


def test_an_idle_server_hardly_wakes(server, wire):
    def wakes():
        statuses = Path(f"/proc/{server.process.pid}/task").glob("*/status")
        return sum(int(line.split()[1]) for status in statuses
                   for line in status.read_text().splitlines() if "ctxt_switches" in line)

    def is_quiet_for_a_while():
        before, started = wakes(), time.monotonic()
        time.sleep(2)
        return wakes() - before <= 10 * (time.monotonic() - started)

    store_all(wire, b"k", range(100_000), 1000, ttl=1000)
    # On a busy host, the background work that those writes left is slow to finish.
    assert comes_true(is_quiet_for_a_while)
