"""What clients see of a move from memcached, in each phase."""

import os
import re
import select
import time
from contextlib import ExitStack

import pytest

from support.binary import BinaryWire, Op, Request, Status, store
from support.bulk import count_stored, set_request, store_all
from support.certificates import Authority, TlsWire
from support.differential.binary_dialect import BINARY
from support.differential.classic_dialect import CLASSIC
from support.differential.comparison import Comparison
from support.differential.meta_dialect import META
from support.items import seconds_left, value_of
from support.logins import log_in, sasl_login
from support.moving import MEMCACHED, await_fill, follower, following, move_all, order
from support.oracle import Oracle
from support.server import IS_SANITIZED, Server, memcached
from support.slow_link import SlowLink
from support.waiting import comes_true

pytestmark = pytest.mark.sanitized
in_each_phase = pytest.mark.parametrize("phase", ["back", "cut_over force 1"],
                                        ids=["following", "cut-over"])


def cas_of(wire, key):
    return int(wire.ask(b"mg %s c\r\n" % key).removeprefix(b"HD c"))


def test_nothing_is_stale_lost_or_refused_from_start_to_finish():
    oracle = Oracle(keys=30_000)
    with following("-t", "2") as (old, new), new.connect() as wire:
        with old.connect() as direct:
            oracle.fill(direct)
        with oracle.running(old.connect, new.connect):
            oracle.make_requests(1000)
        with oracle.running(new.connect):
            order(wire, "cut_over")
            await_fill(wire)
            oracle.make_requests(500)
            order(wire, "status")
            assert wire.stats()["move_other_commands"] == "0"
            order(wire, "finish")
            old.kill()
            oracle.make_requests(500)
        oracle.read_everything(wire)
    assert oracle.tally.faults == (0, 0, 0)


def test_going_back_forgets_only_what_was_written_since_the_cut_over():
    with following() as (old, new), new.connect() as wire:
        store_all(wire, b"k", range(1000), 10)
        order(wire, "cut_over force")
        wire.send(set_request(b"k0", b"new")
                  + b"delete k1\r\ntouch k2 1\r\nappend k3 0 0 1\r\nx\r\n")
        assert [wire.line() for _ in range(4)] == [b"STORED\r\n", b"DELETED\r\n", b"TOUCHED\r\n",
                                                   b"STORED\r\n"]
        await_fill(wire)
        order(wire, "back")
        assert wire.stats()["curr_items"] == "0" and old.stats()["curr_items"] == "996"
        with old.connect() as direct:
            direct.ask(set_request(b"k4", b"direct"))
        move_all(wire)
        assert count_stored(wire, b"k", range(4)) == 0 and value_of(wire, b"k4") == b"direct"
        assert wire.stats()["curr_items"] == "996"


@in_each_phase
@pytest.mark.parametrize("dialect", [CLASSIC, META, BINARY], ids=lambda dialect: dialect.name)
def test_random_sequences_get_the_replies_of_memcached(dialect, phase):
    with following() as (_, new), new.connect() as wire, memcached(program=MEMCACHED) as peer:
        order(wire, phase)
        comparison = Comparison(dialect, new.connect, peer.connect, recent_peer=False)
        for seed in range(2 if IS_SANITIZED else 8):
            assert not (difference := comparison.search(seed)), str(difference)
        order(wire, "status")
        assert wire.stats()["move_other_commands"] == wire.stats()["move_outages"] == "0"


def test_flags_lifetimes_and_tokens_carry_over():
    with following() as (old, new), new.connect() as wire:
        for key in b"pulled", b"filled":
            wire.ask(b"ms %s 1 F4294967295 T5000\r\nv\r\n" % key)
        wire.ask(b"ms lasting 0\r\n\r\n")
        tokens = {key: cas_of(wire, key) for key in (b"pulled", b"filled")}
        order(wire, "cut_over force")
        for key, token in tokens.items():
            assert wire.ask(b"mg %s f\r\n" % key) == b"HD f4294967295\r\n"
            assert 4990 < seconds_left(wire, key) <= 5000
            assert wire.ask(b"cas %s 0 0 1 %d\r\nw\r\n" % (key, token)) == b"STORED\r\n"
            await_fill(wire)
        assert seconds_left(wire, b"lasting") == -1 and value_of(wire, b"lasting") == b""
        ours = cas_of(wire, b"filled")
        order(wire, "back")
        wire.ask(set_request(b"filled", b"again"))
        assert cas_of(wire, b"filled") + 2**40 < ours < 2**53


def test_memcacheds_meta_state_is_left_alone_and_carries_over():
    with following() as (old, new), new.connect() as wire:
        for key in b"unread", b"read", b"stale", b"claimed":
            wire.ask(set_request(key, b"v"))
        wire.send(b"mg read\r\nmd stale I\r\nmd claimed I\r\nmg claimed\r\n")
        assert [wire.line() for _ in range(4)][-1] == b"HD X W\r\n"
        order(wire, "cut_over force")
        await_fill(wire)
        for then in "back", "status":
            wire.send(b"mg unread h\r\nmg read h\r\nmg stale\r\nmg claimed\r\n")
            assert wire.reader.read(30) == b"HD h0\r\nHD h1\r\nHD X W\r\nHD Z X\r\n"
            order(wire, then)


def test_a_delayed_flush_carries_over_and_a_later_one_reaches_memcached():
    with following() as (old, new), new.connect() as wire:
        wire.ask(set_request(b"k", b"v"))
        assert wire.ask(b"flush_all 4\r\n") == b"OK\r\n"
        order(wire, "cut_over force")
        assert value_of(wire, b"k") == b"v"
        assert comes_true(lambda: wire.ask(b"mg k\r\n") == b"EN\r\n")
    with following() as (old, new), new.connect() as wire:
        store_all(wire, b"k", range(1000), 10)
        order(wire, "cut_over force 1")
        assert wire.ask(b"flush_all\r\n") == b"OK\r\n"
        for then in "back", "status":
            assert count_stored(wire, b"k", range(1000)) == 0
            order(wire, then)


@in_each_phase
def test_a_pipeline_waits_for_one_round_trip(phase):
    keys = [b"k%d" % n for n in range(1000)]
    with memcached(program=MEMCACHED) as old, SlowLink(old.port) as link:
        with follower(old, through=link.address) as new, new.connect() as wire:
            store_all(wire, b"k", range(1000), 1)
            order(wire, phase)
            link.is_up.clear()
            wire.send(b"get %s\r\nset k1 0 0 1\r\nw\r\nmn\r\nmg k1 v\r\n" % b" ".join(keys))
            asked = "move_commands_relayed" if phase == "back" else "move_keys_pulled"
            is_all_asked = comes_true(
                lambda: int(new.stats()[asked]) >= (2002 if phase == "back" else 999), pause=0)
            link.is_up.set()
            assert is_all_asked and len(list(iter(wire.line, b"END\r\n"))) == 2000
            assert wire.reader.read(21) == b"STORED\r\nMN\r\nVA 1\r\nw\r\n"


@pytest.mark.parametrize("phases", [("back", "cut_over force"), ("cut_over force", "back")])
def test_a_large_value_that_arrives_across_a_change_of_phase_is_not_lost(phases):
    value = os.urandom(900_000)
    with following() as (old, new), new.connect() as wire, new.connect() as writer:
        wire.ask(set_request(b"k", b"old"))
        order(wire, phases[0])
        writer.send(b"ms k 900000\r\n" + value[:500_000])
        assert comes_true(lambda: int(wire.stats()["bytes_read"]) > 500_000)
        order(wire, phases[1])
        assert writer.ask(value[500_000:] + b"\r\n") == b"HD\r\n" and value_of(wire, b"k") == value
        order(wire, "back")
        assert wire.ask(b"mg k s\r\n") in (b"EN\r\n", b"HD s900000\r\n")


@in_each_phase
def test_a_value_that_is_too_large_leaves_no_old_one(phase):
    with following("-I", "2k") as (_, new), new.connect() as wire:
        wire.ask(set_request(b"k", b"old"))
        order(wire, phase)
        assert wire.ask(set_request(b"k", b"v" * 50_000)).startswith(b"SERVER_ERROR object too")
        order(wire, "back")
        assert wire.ask(b"mg k\r\n") == b"EN\r\n"


@in_each_phase
def test_keys_that_only_the_binary_protocol_can_name(phase):
    spaced, too_long = b"a key\r\n\0", b" " * 187
    with following() as (old, new), new.connect() as control, new.connect() as wire:
        with old.connect() as direct:
            assert BinaryWire(direct).ask(store(Op.SET, spaced, b"old")).status == Status.OK
        order(control, phase)
        binary = BinaryWire(wire)
        assert binary.ask(Request(Op.APPEND, spaced, b"er")).status == Status.OK
        assert binary.ask(store(Op.SET, too_long, b"v")).status == Status.INVALID
        assert binary.value_of(spaced) == b"older"


def test_no_line_can_put_the_shared_link_out_of_step():
    smuggled = b"mn\r\nmn\r\nflush_all"
    flags = b" c k s O1 F1 T1 I N0 MS v f h l t u L P"
    with following() as (old, new), new.connect() as wire:
        wire.ask(set_request(b"k", b"v"))
        for line in b"set a\0b 0 0 17", b"ms a 17" + flags, b"ms a 17 P" + b"x" * 1500:
            assert wire.ask(b"%s\r\n%s\r\n" % (line, smuggled)).startswith(b"CLIENT_ERROR the key")
        assert wire.ask(b"set a 0 99999999999 17\r\n%s\r\n" % smuggled) == b"STORED\r\n"
        assert value_of(wire, b"k") == b"v" and wire.stats()["move_outages"] == "0"


def test_replies_that_are_not_read_stay_within_the_memory_limit():
    with following("-m", "16") as (_, new), new.connect() as wire, new.connect() as deaf:
        wire.ask(set_request(b"large", bytes(900_000)))
        wire.send(b"get%s\r\n" % (b" large" * 30))
        for _ in range(30):
            assert wire.line().startswith(b"VALUE") and wire.reader.read(900_002)
        assert wire.line() == b"END\r\n"
        assert deaf.ask(b"get%s\r\n" % (b" large" * 200)).startswith(b"VALUE")
        # This reply comes from memcached behind all those.
        assert wire.ask(b"mg large s\r\n") == b"HD s900000\r\n"
        assert IS_SANITIZED or new.memory_mib() < 16 + 16


@pytest.mark.skipif(IS_SANITIZED, reason="the figure would mean nothing")
def test_many_clients_that_do_not_read_cost_no_more_than_their_allowance():
    clients = 300
    # With -L all of -m is resident, so that nothing kept beside it can hide in the unused part.
    with following("-m", "256", "-L") as (_, new), new.connect() as wire, ExitStack() as stack:
        wire.ask(set_request(b"large", bytes(60_000)))
        for _ in range(clients):
            deaf = stack.enter_context(new.connect())
            assert deaf.ask(b"get%s\r\n" % (b" large" * 10)).startswith(b"VALUE")
        assert wire.ask(b"mg large s\r\n") == b"HD s60000\r\n"
        assert new.memory_mib() < 256 + 16 + clients * 16 / 1024


def test_a_slow_reader_loses_its_replies_so_that_others_get_theirs():
    with following("-m", "16") as (_, new), new.connect() as wire, new.connect() as slow:
        wire.ask(set_request(b"large", bytes(900_000)))
        slow.ask(b"get%s\r\n" % (b" large" * 200))
        wire.send(b"mg large s\r\n")
        taken = 0
        while not select.select([wire.socket], [], [], 0.02)[0]:
            taken += len(slow.reader.read(100_000))
        assert wire.line() == b"HD s900000\r\n" and taken < 30_000_000


def test_a_slow_reader_that_holds_up_nobody_keeps_its_replies():
    with following("-m", "16") as (_, new), new.connect() as wire:
        wire.ask(set_request(b"large", bytes(900_000)))
        wire.send(b"get%s\r\n" % (b" large" * 40))
        for _ in range(40):
            assert wire.line().startswith(b"VALUE") and wire.reader.read(900_002)
            time.sleep(0.05)
        assert wire.line() == b"END\r\n"


def test_a_smaller_server_fills_until_it_is_full_and_says_what_did_not_fit():
    with following("-m", "8") as (_, new), new.connect() as wire:
        store_all(wire, b"k", range(40_000), 500)
        move_all(wire)
        stats = wire.stats()
        assert 10_000 < int(stats["curr_items"]) < 20_000 < int(stats["move_items_dropped"])
        assert IS_SANITIZED or new.memory_mib() < 8 + 16


@pytest.mark.exhaustive
def test_items_in_extstore_move_to_flash_though_their_keys_do_not_fit_at_once(tmp_path):
    its_flash = f"ext_page_size=8,ext_path={tmp_path}/old:256m,ext_item_size=100,ext_item_age=0"
    prefix = b"k" * 200
    with following("-m", "12", "-I", "64k", "-o", f"ext_path={tmp_path}/new:128m",
                   its_options=["-o", its_flash]) as (old, new), new.connect() as wire:
        store_all(wire, prefix, range(30_000), 1000)
        assert comes_true(lambda: int(old.stats()["extstore_objects_written"]) > 10_000)
        move_all(wire)
        assert int(old.stats()["get_extstore"]) > 10_000
        assert count_stored(wire, prefix, range(30_000)) == 30_000


def test_it_works_with_logins_tls_and_compression_on_both_sides(tmp_path):
    authority = Authority(tmp_path / "tls")
    ours = authority.issue("client")
    (tmp_path / "users").write_text("alice:opensesame\n")
    (tmp_path / "login").write_bytes(b"\xef\xbb\xbf# ours\r\n alice : opensesame \r\n")
    checks = f"ssl_ca_cert={authority.certificate}", "ssl_verify_mode=2"
    both = "-Y", str(tmp_path / "users"), *authority.issue("server").server_options(*checks)
    options = ("--move-login", tmp_path / "login", "--move-tls-ca", authority.certificate,
               "--move-tls-cert", ours.certificate, "--move-tls-key", ours.key, "--compress",
               "-o", "drop_privileges")
    large = os.urandom(500_000)
    with following(*both, *options, its_options=both) as (_, new), ExitStack() as stack:
        wire, other = (stack.enter_context(TlsWire(new.port, authority.trusted_by(ours)))
                       for _ in range(2))
        assert wire.ask(b"move cut_over\r\n").startswith(b"CLIENT_ERROR unauth")
        binary = BinaryWire(other)
        assert binary.ask(sasl_login()).status == binary.ask(store(Op.SET, b"k", large)).status == 0
        store_all(log_in(wire), b"k", range(5000), 100)
        move_all(wire)
        assert count_stored(wire, b"k", range(5000)) == 5000 and binary.value_of(b"k") == large
        assert re.search(r'move cut_over force from \S+, user "alice"', new.log())


def test_a_memcached_whose_crawler_is_off_lists_its_keys_too():
    with following(its_options=["-o", "no_modern", "-C"]) as (_, new), new.connect() as wire:
        store_all(wire, b"k", range(1000), 10)
        move_all(wire)
        assert count_stored(wire, b"k", range(1000)) == 1000 and cas_of(wire, b"k1") != 0


def test_an_earlier_cuckood_can_be_moved_from_too():
    with Server() as old, follower(old) as new, new.connect() as wire:
        store_all(wire, b"k", range(1000), 10)
        move_all(wire)
        assert count_stored(wire, b"k", range(1000)) == 1000


def test_the_fill_keeps_to_its_rate_until_that_is_changed():
    with following() as (_, new), new.connect() as wire:
        store_all(wire, b"k", range(20_000), 10)
        began = time.monotonic()
        order(wire, "cut_over force 500")
        assert comes_true(lambda: int(wire.stats()["move_items_moved"]) > 200)
        assert int(wire.stats()["move_items_moved"]) < 500 * (time.monotonic() - began) + 50
        assert wire.ask(b"move finish\r\n") == b"SERVER_ERROR the fill has not ended\r\n"
        assert wire.ask(b"lru_crawler metadump all\r\n").startswith(b"SERVER_ERROR not possible")
        order(wire, "cut_over")
        await_fill(wire)
