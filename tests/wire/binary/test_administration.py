"""No-op, version, flush, stat and quit."""

import pytest

from support.binary import (
    DO_NOT_CREATE, Op, Request, Response, Status, count, error, store, touch, u32
)

pytestmark = [pytest.mark.sanitized, pytest.mark.exhaustive]


def stats(binary, group=b""):
    *figures, last = binary.exchange(Request(Op.STAT, group, opaque=9))
    assert last == Response(Op.STAT, opaque=9)
    assert figures == [Response(Op.STAT, key=f.key, value=f.value, opaque=9) for f in figures]
    return {figure.key.decode(): figure.value.decode() for figure in figures}


def test_a_noop_echoes_its_opaque_but_not_its_cas(binary):
    response = binary.ask(Request(Op.NOOP, opaque=0x01020304, cas=5))
    assert response == Response(Op.NOOP, opaque=0x01020304)


def test_version_is_the_bare_protocol_level(binary):
    assert binary.ask(Request(Op.VERSION)) == Response(Op.VERSION, value=b"1.6.45")


@pytest.mark.parametrize("extras", [b"", u32(0)], ids=["bare", "zero-delay"])
@pytest.mark.parametrize(("opcode", "answers"), [(Op.FLUSH, [Response(Op.FLUSH)]), (Op.FLUSHQ, [])])
def test_a_flush_removes_earlier_items_and_spares_later_ones(binary, opcode, answers, extras):
    before, after = store(Op.SETQ, b"before", b"1"), store(Op.SETQ, b"after", b"2")
    assert binary.exchange(before, Request(opcode, extras=extras), after) == answers
    assert [binary.value_of(b"before"), binary.value_of(b"after")] == [None, b"2"]


def test_a_delayed_flush_removes_nothing_yet(binary):
    binary.ask(store(Op.SET, b"key", b"value"))
    assert binary.ask(Request(Op.FLUSH, extras=u32(7200))) == Response(Op.FLUSH)
    assert binary.value_of(b"key") == b"value"


@pytest.mark.parametrize("group", ["", "settings", "items", "slabs", "sizes"])
def test_stat_names_the_figures_that_the_text_protocol_names(binary, wire, group):
    binary.ask(store(Op.SET, b"key", b"value"))
    assert stats(binary, group.encode()).keys() == wire.stats(group).keys()


def test_binary_commands_are_counted_with_the_classic_ones(binary):
    cas = binary.ask(store(Op.SET, b"n", b"5")).cas
    for key in (b"n", b"absent"):
        binary.exchange(
            store(Op.SETQ, key, b"5", cas=cas),
            Request(Op.GETKQ, key),
            touch(Op.GAT, key, 0),
            count(Op.INCREMENT, key, expiry=DO_NOT_CREATE),
            count(Op.DECREMENT, key, expiry=DO_NOT_CREATE),
            Request(Op.DELETE, key),
        )
    figures = stats(binary)
    for command in ("cas", "get", "touch", "incr", "decr", "delete"):
        assert (figures[f"{command}_hits"], figures[f"{command}_misses"]) == ("1", "1"), command
    assert [figures[name] for name in ("cmd_set", "cmd_get", "cmd_touch")] == ["3", "2", "2"]


def test_stat_reset_zeroes_the_counters_and_lists_nothing(binary):
    binary.ask(Request(Op.GET, b"absent"))
    assert stats(binary)["cmd_get"] == "1"
    assert stats(binary, b"reset") == {}
    assert stats(binary)["cmd_get"] == "0"


def test_an_unknown_stat_group_is_not_found(binary):
    assert binary.ask(Request(Op.STAT, b"bogus")) == error(Op.STAT, Status.NOT_FOUND)


@pytest.mark.parametrize(("opcode", "answers"), [(Op.QUIT, [Response(Op.QUIT)]), (Op.QUITQ, [])])
def test_quit_sends_the_replies_owed_and_closes(binary, opcode, answers):
    assert binary.last_words(Request(Op.NOOP), Request(opcode)) == [Response(Op.NOOP), *answers]
