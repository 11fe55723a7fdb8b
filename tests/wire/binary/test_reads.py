"""Get, touch and get-and-touch, with and without the key, loud and quiet."""

import pytest

from support.binary import LONG_AGO, Op, Request, Response, Status, error, store, touch, u32
from support.items import seconds_left

pytestmark = [pytest.mark.sanitized, pytest.mark.exhaustive]

TOUCHES = [Op.TOUCH, Op.GAT, Op.GATQ, Op.GATK, Op.GATKQ]
READS = [Op.GET, Op.GETQ, Op.GETK, Op.GETKQ, *TOUCHES]


def read(opcode, key):
    return touch(opcode, key, 100) if opcode in TOUCHES else Request(opcode, key)


@pytest.mark.parametrize("opcode", READS)
def test_a_hit_has_the_flags_and_cas_and_whatever_else_the_opcode_asks_for(binary, opcode):
    cas = binary.ask(store(Op.SET, b"Hello", b"World", flags=0xDEADBEEF)).cas
    assert binary.ask(read(opcode, b"Hello")) == Response(
        opcode,
        key=b"Hello" if opcode in (Op.GETK, Op.GETKQ, Op.GATK, Op.GATKQ) else b"",
        value=b"" if opcode == Op.TOUCH else b"World",
        extras=u32(0xDEADBEEF),
        cas=cas,
    )


@pytest.mark.parametrize("opcode", [Op.GET, Op.GAT, Op.TOUCH])
def test_a_miss_says_not_found(binary, opcode):
    assert binary.ask(read(opcode, b"key")) == error(opcode, Status.NOT_FOUND)


@pytest.mark.parametrize("opcode", [Op.GETK, Op.GATK])
def test_a_miss_that_returns_the_key_has_no_text(binary, opcode):
    assert binary.ask(read(opcode, b"key")) == Response(opcode, Status.NOT_FOUND, key=b"key")


@pytest.mark.parametrize("opcode", [Op.GETQ, Op.GETKQ, Op.GATQ, Op.GATKQ])
def test_a_quiet_miss_is_silent(binary, opcode):
    assert binary.exchange(read(opcode, b"key")) == []


def test_a_get_ignores_the_cas_in_its_header(binary):
    cas = binary.ask(store(Op.SET, b"key", b"value")).cas
    assert binary.ask(Request(Op.GET, b"key", cas=cas)).value == b"value"
    assert binary.ask(Request(Op.GET, b"key", cas=cas + 1)).value == b"value"


@pytest.mark.parametrize("opcode", TOUCHES)
def test_a_touch_sets_and_removes_the_ttl(binary, wire, opcode):
    binary.ask(store(Op.SET, b"key", b"value", expiry=5000))
    binary.ask(touch(opcode, b"key", 100))
    assert 50 < seconds_left(wire, b"key") <= 100
    binary.ask(touch(opcode, b"key", 0))
    assert seconds_left(wire, b"key") == -1


@pytest.mark.parametrize("opcode", TOUCHES)
def test_a_touch_into_the_past_hits_once(binary, opcode):
    binary.ask(store(Op.SET, b"key", b"value"))
    assert binary.ask(touch(opcode, b"key", LONG_AGO)).status == Status.OK
    assert binary.value_of(b"key") is None


def test_a_multi_get_returns_its_hits_in_order_each_with_its_own_opaque(binary):
    keys = [b"key%d" % n for n in range(1000)]
    binary.exchange(*(store(Op.SETQ, key, key.upper()) for key in keys[::3]))
    hits = binary.exchange(*(Request(Op.GETKQ, key, opaque=n) for n, key in enumerate(keys)))
    assert [(hit.opaque, hit.key, hit.value) for hit in hits] == [
        (n, keys[n], keys[n].upper()) for n in range(0, 1000, 3)
    ]


def test_a_pipelined_get_shows_the_value_at_its_time(binary):
    get = Request(Op.GETQ, b"key")
    one, two = store(Op.SETQ, b"key", b"one"), store(Op.SETQ, b"key", b"two")
    hits = binary.exchange(one, get, two, get, Request(Op.DELETEQ, b"key"), get)
    assert [hit.value for hit in hits] == [b"one", b"two"]


def test_a_stale_item_is_served_without_being_claimed(binary, wire):
    assert wire.ask(b"ms key 3 q\r\nold\r\nmd key I\r\n") == b"HD\r\n"
    assert binary.value_of(b"key") == b"old"
    assert wire.ask(b"mg key h\r\n") == b"HD h1 X W\r\n"
