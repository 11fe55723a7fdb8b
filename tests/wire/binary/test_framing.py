"""Malformed packets, unknown opcodes, and input that is cut anywhere."""

import socket
from dataclasses import replace

import pytest

from support.binary import (
    HEADER, BinaryWire, Op, Request, Response, Status, count, error, store, touch, u32, u64
)
from support.items import value_of

pytestmark = pytest.mark.sanitized

NOOP = Request(Op.NOOP)

MISSHAPEN = {
    "get-without-key": Request(Op.GET),
    "get-with-extras": Request(Op.GET, b"key", extras=u32(0)),
    "get-with-value": Request(Op.GETKQ, b"key", b"value"),
    "get-with-long-key": Request(Op.GETQ, b"k" * 251),
    "set-without-key": store(Op.SET, b"", b"value"),
    "set-without-extras": Request(Op.SET, b"key", b"value"),
    "set-with-long-key": store(Op.SETQ, b"k" * 251, b"value"),
    "add-with-short-extras": Request(Op.ADDQ, b"key", b"value", u32(0)),
    "replace-with-long-extras": Request(Op.REPLACE, b"key", b"value", bytes(255)),
    "append-without-key": Request(Op.APPEND, value=b"value"),
    "prepend-with-extras": store(Op.PREPEND, b"key", b"value"),
    "delete-without-key": Request(Op.DELETE),
    "delete-with-extras": Request(Op.DELETE, b"key", extras=u32(0)),
    "delete-with-value": Request(Op.DELETEQ, b"key", b"value"),
    "increment-without-key": count(Op.INCREMENT, b""),
    "increment-with-short-extras": Request(Op.INCREMENT, b"key", extras=u64(1)),
    "decrement-with-value": replace(count(Op.DECREMENTQ, b"key"), value=b"1"),
    "touch-without-extras": Request(Op.TOUCH, b"key"),
    "gat-without-key": touch(Op.GAT, b"", 0),
    "flush-with-key": Request(Op.FLUSH, b"key"),
    "flush-with-long-extras": Request(Op.FLUSHQ, extras=u64(0)),
    "stat-with-extras": Request(Op.STAT, extras=u32(0)),
    "noop-with-value": Request(Op.NOOP, value=b"value"),
    "version-with-key": Request(Op.VERSION, b"key"),
    "quit-with-extras": Request(Op.QUITQ, extras=u32(0)),
    "body-of-4-gib": replace(store(Op.SET, b"key", b""), claimed_body_bytes=0xFFFFFFFF),
}


@pytest.mark.parametrize("name", MISSHAPEN)
@pytest.mark.exhaustive
def test_a_packet_of_the_wrong_shape_is_invalid_and_ends_the_connection(binary, name):
    request = replace(MISSHAPEN[name], opaque=7)
    refusal = replace(error(request.opcode, Status.INVALID), opaque=7)
    assert binary.last_words(NOOP, request) == [Response(Op.NOOP), refusal]


@pytest.mark.parametrize("claimed_body_bytes", [0, 10])
def test_a_body_shorter_than_its_key_and_extras_ends_the_connection(binary, claimed_body_bytes):
    request = replace(store(Op.SET, b"key", b""), claimed_body_bytes=claimed_body_bytes)
    assert binary.last_words(request) == [error(Op.SET, Status.UNKNOWN_COMMAND)]


@pytest.mark.parametrize(
    "garbage", [b"\x81" + bytes(NOOP)[1:], b"get a-key-in-plain-text\r\n"], ids=["magic", "text"]
)
def test_a_wrong_magic_byte_ends_the_connection_in_silence(binary, garbage):
    assert binary.ask(NOOP) == Response(Op.NOOP)
    assert binary.last_words(garbage) == []


def test_every_unassigned_opcode_is_unknown_and_its_value_is_skipped(binary):
    opcodes = sorted(set(range(256)) - set(Op))
    responses = binary.exchange(*(Request(opcode, value=bytes(NOOP)) for opcode in opcodes))
    assert responses == [error(opcode, Status.UNKNOWN_COMMAND) for opcode in opcodes]


def test_sasl_is_unknown_and_leaves_the_connection_usable(binary):
    login = [
        Request(Op.SASL_LIST_MECHS),
        Request(Op.SASL_AUTH, b"PLAIN", b"\0user\0password"),
        Request(Op.SASL_STEP, b"PLAIN", b"more"),
    ]
    assert binary.exchange(*login) == [error(r.opcode, Status.UNKNOWN_COMMAND) for r in login]


def test_the_data_type_and_reserved_fields_are_ignored(binary):
    packet = bytearray(bytes(NOOP))
    packet[5:8] = b"\xff\xff\xff"
    binary.send(bytes(packet))
    assert binary.receive() == Response(Op.NOOP)


def test_a_pipeline_cut_in_two_at_any_byte_gives_the_same_answers(wire):
    binary = BinaryWire(wire)
    pipeline = [
        store(Op.SETQ, b"n", b"4", flags=3),
        Request(Op.APPENDQ, b"n", b"0"),
        count(Op.INCREMENTQ, b"n", 2),
        touch(Op.GATK, b"n", 100),
        Request(Op.DELETEQ, b"n"),
    ]
    data = b"".join(map(bytes, pipeline))
    for cut in range(1, len(data)):
        binary.send(data[:cut])
        binary.send(data[cut:])
        [hit] = binary.exchange()
        assert (hit.key, hit.extras, hit.value) == (b"n", u32(3), b"42"), f"cut at {cut}"


@pytest.mark.parametrize("sent_bytes", [1, HEADER.size, HEADER.size + 9])
def test_an_unfinished_packet_does_not_hold_back_earlier_replies(binary, sent_bytes):
    data = bytes(store(Op.SET, b"key", b"value"))
    binary.send(NOOP, data[:sent_bytes])
    assert binary.receive() == Response(Op.NOOP)
    binary.send(data[sent_bytes:])
    assert binary.receive().status == Status.OK


def test_a_disconnect_inside_a_value_leaves_the_old_one(binary, wire):
    binary.ask(store(Op.SET, b"key", b"old"))
    binary.send(bytes(store(Op.SET, b"key", b"newer"))[:-1])
    binary.wire.socket.shutdown(socket.SHUT_WR)
    assert binary.receive() is None
    assert value_of(wire, b"key") == b"old"
