"""Increment and decrement."""

import pytest

from support.binary import (
    DO_NOT_CREATE, Op, Request, Response, Status, count, error, store, u32, u64
)
from support.items import seconds_left

pytestmark = [pytest.mark.sanitized, pytest.mark.exhaustive]

LOUD = [Op.INCREMENT, Op.DECREMENT]
ALL = [*LOUD, Op.INCREMENTQ, Op.DECREMENTQ]
LARGEST = 2**64 - 1


@pytest.mark.parametrize("opcode", LOUD)
def test_an_absent_counter_starts_at_its_initial_value_without_the_delta(binary, wire, opcode):
    response = binary.ask(count(opcode, b"n", delta=5, initial=42, expiry=100))
    item = binary.ask(Request(Op.GET, b"n"))
    assert response == Response(opcode, value=u64(42), cas=item.cas)
    assert (item.value, item.extras) == (b"42", u32(0))
    assert 50 < seconds_left(wire, b"n") <= 100


@pytest.mark.parametrize("opcode", ALL)
def test_an_expiry_of_all_ones_forbids_creation(binary, opcode):
    assert binary.ask(count(opcode, b"n", expiry=DO_NOT_CREATE)) == error(opcode, Status.NOT_FOUND)
    assert binary.value_of(b"n") is None


@pytest.mark.parametrize(
    ("opcode", "start", "delta", "result"),
    [
        (Op.INCREMENT, 99, 1, 100),
        (Op.INCREMENT, 1, 2**63, 2**63 + 1),
        (Op.INCREMENT, LARGEST, 2, 1),
        (Op.DECREMENT, 100, 1, 99),
        (Op.DECREMENT, 3, LARGEST, 0),
    ],
)
def test_counting_wraps_upwards_and_stops_at_zero(binary, opcode, start, delta, result):
    old_cas = binary.ask(store(Op.SET, b"n", b"%d" % start)).cas
    response = binary.ask(count(opcode, b"n", delta, expiry=DO_NOT_CREATE))
    item = binary.ask(Request(Op.GET, b"n"))
    assert response == Response(opcode, value=u64(result), cas=item.cas)
    assert item.cas > old_cas
    assert int(item.value) == result


def test_counting_keeps_the_flags_and_the_ttl(binary, wire):
    binary.ask(store(Op.SET, b"n", b"9", flags=7, expiry=100))
    binary.ask(count(Op.INCREMENT, b"n", expiry=5000))
    assert binary.ask(Request(Op.GET, b"n")).extras == u32(7)
    assert 50 < seconds_left(wire, b"n") <= 100


def test_quiet_creation_and_counting_are_silent(binary):
    up, down = count(Op.INCREMENTQ, b"n", 7, initial=10), count(Op.DECREMENTQ, b"n", 2)
    assert binary.exchange(up, up, down) == []
    assert binary.value_of(b"n") == b"15"


@pytest.mark.parametrize("value", [b"", b"text", b"-1", b"%d" % (LARGEST + 1)])
@pytest.mark.parametrize("opcode", ALL)
def test_a_value_that_is_no_number_is_left_alone(binary, opcode, value):
    binary.ask(store(Op.SET, b"n", value))
    assert binary.ask(count(opcode, b"n")) == error(opcode, Status.NOT_NUMERIC)
    assert binary.value_of(b"n") == value


@pytest.mark.parametrize("opcode", LOUD)
def test_a_cas_guards_counting_but_not_creation(binary, opcode):
    cas = binary.ask(count(opcode, b"n", initial=5, cas=12345)).cas
    assert binary.ask(count(opcode, b"n", 0, cas=cas)).value == u64(5)
    assert binary.ask(count(opcode, b"n", 0, cas=cas)) == error(opcode, Status.EXISTS)
