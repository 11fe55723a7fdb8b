"""An item written in one dialect reads back in the others, with its flags and its CAS."""

import itertools
import re

import pytest

from support.binary import BinaryWire, Op, Request, Status, store

VALUE = b"line\r\n\x00\xff"
FLAGS = 0xDEADBEEF


def write(server, dialect, cas=None):
    """Says whether the item was stored."""
    with server.connect() as wire:
        if dialect == "binary":
            request = store(Op.SET, b"key", VALUE, FLAGS, cas=cas or 0)
            return BinaryWire(wire).ask(request).status == Status.OK
        if dialect == "meta":
            line = f"ms key {len(VALUE)} F{FLAGS}" + (f" C{cas}" if cas else "")
        else:
            line = f"{'cas' if cas else 'set'} key {FLAGS} 0 {len(VALUE)} {cas or ''}"
        return wire.ask(b"%s\r\n%s\r\n" % (line.encode(), VALUE)) in (b"HD\r\n", b"STORED\r\n")


def read(server, dialect):
    """The item's value, flags and CAS."""
    with server.connect() as wire:
        if dialect == "binary":
            hit = BinaryWire(wire).ask(Request(Op.GET, b"key"))
            return hit.value, int.from_bytes(hit.extras, "big"), hit.cas
        if dialect == "meta":
            size, flags, cas = map(int, re.findall(rb"\d+", wire.ask(b"mg key v f c\r\n")))
        else:
            flags, size, cas = map(int, re.findall(rb"\d+", wire.ask(b"gets key\r\n")))
        return wire.reader.read(size), flags, cas


@pytest.mark.parametrize(
    ("writer", "reader"), list(itertools.permutations(["classic", "meta", "binary"], 2))
)
def test_an_item_and_its_cas_cross_between_dialects(server, writer, reader):
    assert write(server, writer)
    value, flags, cas = read(server, reader)
    assert (value, flags) == (VALUE, FLAGS)
    assert [write(server, writer, cas), write(server, reader, cas)] == [True, False]


def test_a_binary_key_that_text_cannot_spell_is_reached_through_base64(server, wire):
    with server.connect() as other:
        BinaryWire(other).ask(store(Op.SET, b"a b\n", b"value"))
    assert [wire.ask(b"mg YSBiCg== b v\r\n"), wire.line()] == [b"VA 5\r\n", b"value\r\n"]
