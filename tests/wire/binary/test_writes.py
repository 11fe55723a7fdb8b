"""Set, add, replace, append, prepend and delete, loud and quiet, with and without a CAS."""

import time

import pytest

from support.binary import LONG_AGO, BinaryWire, Op, Request, Response, Status, error, store, u32
from support.items import seconds_left

pytestmark = [pytest.mark.sanitized, pytest.mark.exhaustive]

JOINS = [Op.APPEND, Op.APPENDQ, Op.PREPEND, Op.PREPENDQ]
DELETES = [Op.DELETE, Op.DELETEQ]
TOO_LARGE = b"x" * (1 << 20)

# What each opcode leaves of the value "old" when it is given "new".
RESULTS = {
    Op.SET: b"new",
    Op.ADD: b"new",
    Op.REPLACE: b"new",
    Op.APPEND: b"oldnew",
    Op.PREPEND: b"newold",
    Op.DELETE: None,
}


def quiet(opcode):
    return Op[opcode.name + "Q"]


def both_forms(*opcodes):
    return [*opcodes, *map(quiet, opcodes)]


def write(opcode, value=b"new", cas=0):
    if opcode in DELETES:
        return Request(opcode, b"key", cas=cas)
    if opcode in JOINS:
        return Request(opcode, b"key", value, cas=cas)
    return store(opcode, b"key", value, cas=cas)


@pytest.fixture
def old_cas(binary):
    """Stores "old" under "key"."""
    return binary.ask(store(Op.SET, b"key", b"old", flags=7, expiry=100)).cas


@pytest.mark.parametrize("opcode", [Op.SET, Op.ADD])
def test_a_new_item_is_answered_with_its_cas_and_nothing_else(binary, opcode):
    response = binary.ask(write(opcode))
    assert response == Response(opcode, cas=binary.ask(Request(Op.GET, b"key")).cas)
    assert response.cas != 0


@pytest.mark.parametrize("opcode", [Op.SETQ, Op.ADDQ])
def test_a_quiet_write_creates_an_item_in_silence(binary, opcode):
    assert binary.exchange(write(opcode)) == []
    assert binary.value_of(b"key") == b"new"


@pytest.mark.parametrize("opcode", [Op.SET, Op.REPLACE, Op.APPEND, Op.PREPEND])
def test_a_rewrite_is_answered_with_a_higher_cas(binary, old_cas, opcode):
    response = binary.ask(write(opcode))
    item = binary.ask(Request(Op.GET, b"key"))
    assert response == Response(opcode, cas=item.cas)
    assert item.cas > old_cas
    assert item.value == RESULTS[opcode]


@pytest.mark.parametrize("opcode", [opcode for opcode in RESULTS if opcode != Op.ADD])
def test_a_quiet_rewrite_is_silent(binary, old_cas, opcode):
    assert binary.exchange(write(quiet(opcode))) == []
    assert binary.value_of(b"key") == RESULTS[opcode]


def test_a_delete_is_answered_without_a_cas(binary, old_cas):
    assert binary.ask(write(Op.DELETE)) == Response(Op.DELETE)
    assert binary.value_of(b"key") is None


@pytest.mark.parametrize("opcode", both_forms(Op.ADD))
def test_adding_a_present_key_says_that_it_exists(binary, old_cas, opcode):
    assert binary.ask(write(opcode)) == error(opcode, Status.EXISTS)
    assert binary.value_of(b"key") == b"old"


@pytest.mark.parametrize("opcode", both_forms(Op.REPLACE, Op.DELETE))
def test_replacing_or_deleting_an_absent_key_says_not_found(binary, opcode):
    assert binary.ask(write(opcode)) == error(opcode, Status.NOT_FOUND)
    assert binary.value_of(b"key") is None


@pytest.mark.parametrize("cas", [0, 1])
@pytest.mark.parametrize("opcode", JOINS)
def test_joining_to_an_absent_key_says_not_stored(binary, opcode, cas):
    assert binary.ask(write(opcode, cas=cas)) == error(opcode, Status.NOT_STORED)


@pytest.mark.parametrize("opcode", RESULTS)
def test_a_matching_cas_lets_any_write_through_even_an_add(binary, old_cas, opcode):
    assert binary.ask(write(opcode, cas=old_cas)).status == Status.OK
    assert binary.value_of(b"key") == RESULTS[opcode]


@pytest.mark.parametrize("opcode", both_forms(*RESULTS))
def test_another_cas_stops_any_write(binary, old_cas, opcode):
    assert binary.ask(write(opcode, cas=old_cas + 1)) == error(opcode, Status.EXISTS)
    assert binary.value_of(b"key") == b"old"


@pytest.mark.parametrize("opcode", both_forms(Op.SET, Op.ADD, Op.REPLACE, Op.DELETE))
def test_a_cas_for_an_absent_key_says_not_found(binary, opcode):
    assert binary.ask(write(opcode, cas=1)) == error(opcode, Status.NOT_FOUND)


@pytest.mark.parametrize("opcode", [Op.APPEND, Op.PREPEND])
def test_joining_keeps_the_flags_and_the_ttl(binary, old_cas, wire, opcode):
    binary.ask(write(opcode))
    assert binary.ask(Request(Op.GET, b"key")).extras == u32(7)
    assert 50 < seconds_left(wire, b"key") <= 100


def test_an_expiry_over_thirty_days_is_a_unix_time(binary, wire):
    binary.ask(store(Op.SET, b"relative", b"", expiry=LONG_AGO - 1))
    binary.ask(store(Op.SET, b"absolute", b"", expiry=int(time.time()) + 1000))
    assert binary.ask(store(Op.ADD, b"past", b"", expiry=LONG_AGO)).status == Status.OK
    assert LONG_AGO - 50 < seconds_left(wire, b"relative") < LONG_AGO
    assert 950 < seconds_left(wire, b"absolute") <= 1002
    assert binary.value_of(b"past") is None


@pytest.mark.parametrize("expiry", [0x80000000, 0xFFFFFFFF])
def test_an_expiry_is_unsigned(binary, expiry):
    binary.ask(store(Op.SET, b"key", b"value", expiry=expiry))
    assert binary.value_of(b"key") == b"value"


@pytest.mark.parametrize("key", [b"a b\r\n\x00\xff", b"k" * 250], ids=["any-byte", "longest"])
@pytest.mark.parametrize("size", [0, 1, 20_000, 1_000_000])
def test_keys_and_values_may_hold_any_byte(binary, key, size):
    value = (bytes(range(256)) * 4000)[:size]
    binary.ask(store(Op.SET, key, value))
    hit = binary.ask(Request(Op.GETK, key))
    assert (hit.key, hit.value) == (key, value)


@pytest.mark.parametrize("opcode", both_forms(Op.SET, Op.ADD, Op.REPLACE, Op.APPEND, Op.PREPEND))
def test_a_value_too_large_is_skipped_and_only_a_set_loses_the_old_one(binary, old_cas, opcode):
    assert binary.ask(write(opcode, TOO_LARGE)) == error(opcode, Status.TOO_LARGE)
    assert binary.value_of(b"key") == (None if opcode in (Op.SET, Op.SETQ) else b"old")


def test_a_join_that_would_be_too_large_is_not_stored(binary):
    half = b"x" * 600_000
    binary.ask(write(Op.SET, half))
    assert binary.ask(write(Op.APPEND, half)) == error(Op.APPEND, Status.NOT_STORED)
    assert binary.value_of(b"key") == half


@pytest.mark.parametrize("opcode", [Op.APPEND, Op.PREPEND])
def test_joining_nothing_to_a_large_value_is_answered(wire, opcode):
    binary, value = BinaryWire(wire), b"v" * 900_000
    assert binary.ask(store(Op.SET, b"key", value)).status == Status.OK
    binary.send(Request(opcode, b"key"))  # With no request after it.
    assert binary.receive().status == Status.OK
    assert binary.value_of(b"key") == value
