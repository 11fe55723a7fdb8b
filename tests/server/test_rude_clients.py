"""Whatever some clients do, memory stays within the promise and the others are served."""

import resource
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from support.binary import BinaryWire, Op, Request, Status
from support.bulk import set_request, store_all
from support.packets import wait_until_read
from support.sanitizers import within_budget
from support.server import TIMEOUT_SECONDS, Server
from support.sockets import unread_bytes
from support.waiting import comes_true

pytestmark = pytest.mark.sanitized

LARGE = b"v" * 1_000_000


def promised_mib(limit, connections):
    return limit + 16 + connections * 16 / 1024


@pytest.fixture
def crowd():
    """Opens sockets that do not block, and closes them all afterwards."""
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    with ExitStack() as sockets:
        def connect(server, count):
            opened = [sockets.enter_context(socket.socket()) for _ in range(count)]
            for each in opened:
                each.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
                each.connect(("127.0.0.1", server.port))
                each.setblocking(False)
            return opened
        yield connect


def offer(client, data):
    with suppress(BlockingIOError, ConnectionError):
        client.send(data)


def assert_is_served(wire):
    assert wire.ask(set_request(b"polite", b"p" * 20_000)) == b"STORED\r\n"
    assert wire.ask(b"mg polite s\r\n") == b"HD s20000\r\n"


def test_half_sent_values_and_unread_replies_stay_within_the_limit(crowd):
    with Server("-m", "128") as server, server.connect() as polite:
        store_all(polite, b"big", range(140), len(LARGE))
        for number, reader in enumerate(crowd(server, 400)):
            offer(reader, b"".join(b"get big%d\r\n" % (20 + (number + n) % 120) for n in range(50)))
        for number, sender in enumerate(crowd(server, 400)):
            offer(sender, set_request(b"half%d" % number, LARGE)[:500_000])

        def stalled_clients_were_dropped():
            assert_is_served(polite)
            store_all(polite, b"%f" % time.monotonic(), range(1000), 1000)
            return int(polite.stats()["stalled_kicks"]) >= 100

        assert comes_true(stalled_clients_were_dropped)
        assert polite.ask(set_request(b"patient", LARGE)) == b"STORED\r\n"
        assert within_budget(server.memory_mib(), promised_mib(128, 801))


@pytest.mark.parametrize("options", [[], ["-M"]])
@pytest.mark.exhaustive
def test_clients_that_pipeline_and_never_read_stay_within_the_limit(crowd, options):
    with Server("-m", "32", *options) as server, server.connect() as polite:
        store_all(polite, b"k", range(1000), 30_000)
        polite.send(b"".join(set_request(b"f%d" % n, b"v" * 900, 0, b" noreply")
                             for n in range(3000)))
        readers = crowd(server, 300)
        for _ in range(5):
            for reader in readers:
                offer(reader, b"get k999\r\n" * 20_000)

        def every_reader_is_stuck_or_dropped():
            stuck = list(polite.stats("conns").values()).count("conn_mwrite")
            dropped = int(polite.stats()["stalled_kicks"])
            return dropped > 0 and stuck + dropped >= len(readers)

        assert comes_true(every_reader_is_stuck_or_dropped)
        assert polite.ask(b"mn\r\n") == b"MN\r\n"
        assert within_budget(server.memory_mib(), promised_mib(32, 301))


@pytest.mark.parametrize("asked, reply", [
    pytest.param(b"get" + b"".join(b" %019d" % n for n in range(5000)) + b"\r\n", b"END\r\n",
                 marks=pytest.mark.exhaustive),
    (b"replace absent 0 0 5000\r\n%s\r\n" % bytes(5000), b"NOT_STORED\r\n"),
    (b"replace absent 0 0 20000\r\n%s\r\n" % bytes(20_000), b"NOT_STORED\r\n"),
], ids=["long line", "value on the heap", "value in pages"])
def test_idle_connections_give_their_buffers_back(crowd, asked, reply):
    with Server("-m", "2", "-c", "2000") as server, server.connect() as polite:
        assert_is_served(polite)
        before = server.memory_mib("RssAnon")
        for client in crowd(server, 1000):
            client.settimeout(TIMEOUT_SECONDS)
            client.sendall(asked[:-10])  # Only an unfinished request needs a buffer.
            wait_until_read(client)
            client.sendall(asked[-10:])
            assert client.recv(100) == reply
        assert comes_true(lambda: polite.stats()["transfer_bytes"] == "0")
        assert within_budget((server.memory_mib("RssAnon") - before) * 1024 / 1000, 4)


def test_the_heap_that_a_crowd_used_goes_back_though_a_few_stay(crowd):
    with Server("-m", "64", "-c", "4000") as server:
        clients = crowd(server, 3000)
        for client in clients:
            offer(client, b"replace absent 0 0 5000\r\n" + bytes(4000))
            wait_until_read(client)
        without_the_values = server.memory_mib("RssAnon") - 0.75 * 3000 * 4000 / 2**20
        del clients[99::100]  # These keep the heap from shrinking at its end.
        for client in clients:
            client.close()
        assert comes_true(lambda: within_budget(server.memory_mib("RssAnon"), without_the_values))


@pytest.mark.exhaustive
def test_a_client_may_write_its_whole_pipeline_before_it_reads(wire):
    key = b"k" * 60
    wire.ask(set_request(key, b"v" * 100))
    wire.send(b"get %s\r\n" % key * 200_000)
    reply = b"VALUE %s 0 100\r\n%s\r\nEND\r\n" % (key, b"v" * 100)
    assert wire.reader.read(len(reply) * 200_000) == reply * 200_000


def test_a_client_that_writes_without_end_and_never_reads_is_dropped():
    with Server("-m", "256") as server, server.connect() as wire:
        wire.ask(set_request(b"k", b"v" * 1000))
        with pytest.raises(ConnectionError):
            for _ in range(100):
                wire.send(b"get k\r\n" * 150_000)
        assert server.stats()["stalled_kicks"] == "1"


@pytest.mark.parametrize("start", [b"", b"get ", b"set k 0 0 "])
def test_an_endless_line_is_cut_off(wire, start):
    with pytest.raises(ConnectionError):
        wire.send(start + b"x" * 100_000)
        for _ in range(100):
            wire.send(b"x" * 100_000)


@pytest.mark.parametrize("line", [b"set k 0 0 2000000000\r\n", b"ms k 2000000000\r\n"])
def test_a_length_of_two_gigabytes_is_refused_at_once_and_its_data_is_not_kept(server, wire, line):
    assert wire.ask(line) == b"SERVER_ERROR object too large for cache\r\n"
    for _ in range(100):
        wire.send(LARGE)
    with server.connect() as polite:
        assert_is_served(polite)
    assert within_budget(server.memory_mib(), 32)


def test_a_binary_body_of_two_gigabytes_ends_the_connection_at_once(wire):
    request = Request(Op.SET, b"k", extras=bytes(8), claimed_body_bytes=2_000_000_000)
    [refusal] = BinaryWire(wire).last_words(request)
    assert refusal.status == Status.INVALID


def test_after_a_half_close_every_complete_command_is_answered(wire):
    wire.send(set_request(b"k", LARGE) + b"get k\r\n" * 20 + b"get unfinished")
    wire.socket.shutdown(socket.SHUT_WR)
    reply = b"VALUE k 0 1000000\r\n" + LARGE + b"\r\nEND\r\n"
    assert wire.reader.read() == b"STORED\r\n" + reply * 20


def test_replies_before_quit_arrive_though_more_input_follows(server, wire):
    value = LARGE[:170_000]  # The server's socket can take it all, and the client's cannot.
    wire.ask(set_request(b"k", value))
    server.freeze()  # So that the rest is there when it reads quit.
    wire.send(b"get k\r\nquit\r\n" + b"get k\r\n" * 30_000)
    server.thaw()
    assert comes_true(lambda: unread_bytes(wire.socket) is None), "the server has not hung up"
    assert wire.reader.read() == b"VALUE k 0 170000\r\n" + value + b"\r\nEND\r\n"


def test_a_storm_of_resets_in_mid_request_and_mid_reply_leaves_nothing_behind():
    # The workers may fall behind by the whole storm, so -c must have room for it.
    with Server("-c", "2048") as server, server.connect() as wire:
        wire.ask(set_request(b"k", LARGE))
        requests = [set_request(b"k", b"w" * 900_000)[:100_000], b"get k\r\n" * 20, b"get", b""]
        for number in range(1200):
            with socket.create_connection(("127.0.0.1", server.port)) as client:
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                offer(client, requests[number % len(requests)])

        server.stats()  # Connections are accepted in order, so none of the storm is still to come.
        assert comes_true(lambda: wire.stats()["curr_connections"] == "1")
        assert wire.stats()["transfer_bytes"] == "0"
        assert wire.ask(b"get k\r\n") + wire.line() == b"VALUE k 0 1000000\r\n" + LARGE + b"\r\n"


def test_a_storm_of_connections_past_the_limit_spares_those_that_are_open(crowd):
    with Server("-m", "2", "-c", "100") as server, server.connect() as polite:
        assert_is_served(polite)
        before = server.memory_mib()
        storm = []
        for _ in range(20):
            storm += crowd(server, 100)
            assert_is_served(polite)
        assert comes_true(lambda: int(polite.stats()["rejected_connections"]) >= 2000 - 99)
        assert within_budget(server.memory_mib() - before, 2 + 100 * 16 / 1024)
        for client in storm:
            client.close()
        assert comes_true(lambda: polite.stats()["curr_connections"] == "1")
        with server.connect() as newcomer:
            assert_is_served(newcomer)


def test_out_of_descriptors_it_tells_the_rest_and_recovers(crowd):
    with Server("-t", "1") as server, server.connect() as polite:
        polite.stats()
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (40, 40))
        clients = crowd(server, 60)
        with server.connect() as surplus:
            assert surplus.line() == b"ERROR Too many open connections\r\n"
        for client in clients:
            client.close()
        assert comes_true(lambda: polite.stats()["curr_connections"] == "1")
        with server.connect() as newcomer:
            assert_is_served(newcomer)


def test_with_no_descriptor_even_for_that_it_waits_without_spinning(crowd):
    with Server("-t", "1") as server, server.connect() as polite:
        polite.stats()
        hard_limit = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)[1]
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (3, hard_limit))
        crowd(server, 5)
        assert comes_true(lambda: polite.stats()["accepting_conns"] == "0")

        def cpu_seconds():
            stats = polite.stats()
            return float(stats["rusage_user"]) + float(stats["rusage_system"])

        before = cpu_seconds()
        time.sleep(1)
        assert within_budget(cpu_seconds() - before, 0.1)
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
        with server.connect() as newcomer:
            assert_is_served(newcomer)
        assert server.log().count("cannot accept") <= 3


@pytest.mark.parametrize("first_bytes", [1000, 200_000])
def test_a_large_value_overtakes_a_hundred_that_trickle(crowd, first_bytes):
    value = LARGE[:900_000]
    with Server("-m", "64") as server, server.connect() as healthy:
        tricklers = crowd(server, 100)
        for number, trickler in enumerate(tricklers):
            offer(trickler, set_request(b"slow%d" % number, value)[:first_bytes])
        with ThreadPoolExecutor(1) as background:
            stored = background.submit(healthy.ask, set_request(b"fast", value))
            # Quick enough never to stall, and too slow for any of them to finish meanwhile.
            for _ in range(300):
                for trickler in tricklers:
                    offer(trickler, value[:2000])
                if stored.done():
                    break
                time.sleep(0.05)
            assert stored.done() and stored.result() == b"STORED\r\n"
        assert healthy.stats()["cmd_set"] == "1"
        assert within_budget(server.memory_mib(), promised_mib(64, 101))
