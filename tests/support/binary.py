"""The packets of memcached's binary protocol, and a connection that exchanges them."""

import struct
from dataclasses import dataclass
from enum import IntEnum

from support import packets
from support.server import Wire

HEADER = struct.Struct("!BBHBBHIIQ")
REQUEST_MAGIC = 0x80
RESPONSE_MAGIC = 0x81
DO_NOT_CREATE = 0xFFFFFFFF  # As the expiry of an increment or a decrement.
LONG_AGO = 2592001  # The first expiry that is a Unix time.


class Op(IntEnum):
    GET = 0x00
    SET = 0x01
    ADD = 0x02
    REPLACE = 0x03
    DELETE = 0x04
    INCREMENT = 0x05
    DECREMENT = 0x06
    QUIT = 0x07
    FLUSH = 0x08
    GETQ = 0x09
    NOOP = 0x0A
    VERSION = 0x0B
    GETK = 0x0C
    GETKQ = 0x0D
    APPEND = 0x0E
    PREPEND = 0x0F
    STAT = 0x10
    SETQ = 0x11
    ADDQ = 0x12
    REPLACEQ = 0x13
    DELETEQ = 0x14
    INCREMENTQ = 0x15
    DECREMENTQ = 0x16
    QUITQ = 0x17
    FLUSHQ = 0x18
    APPENDQ = 0x19
    PREPENDQ = 0x1A
    TOUCH = 0x1C
    GAT = 0x1D
    GATQ = 0x1E
    SASL_LIST_MECHS = 0x20
    SASL_AUTH = 0x21
    SASL_STEP = 0x22
    GATK = 0x23
    GATKQ = 0x24


class Status(IntEnum):
    OK = 0x00
    NOT_FOUND = 0x01
    EXISTS = 0x02
    TOO_LARGE = 0x03
    INVALID = 0x04
    NOT_STORED = 0x05
    NOT_NUMERIC = 0x06
    AUTH_ERROR = 0x20
    UNKNOWN_COMMAND = 0x81


ERROR_TEXTS = {
    Status.NOT_FOUND: b"Not found",
    Status.EXISTS: b"Data exists for key.",
    Status.TOO_LARGE: b"Too large.",
    Status.INVALID: b"Invalid arguments",
    Status.NOT_STORED: b"Not stored.",
    Status.NOT_NUMERIC: b"Non-numeric server-side value for incr or decr",
    Status.AUTH_ERROR: b"Auth failure.",
    Status.UNKNOWN_COMMAND: b"Unknown command",
}


@dataclass(frozen=True)
class Request:
    opcode: int
    key: bytes = b""
    value: bytes = b""
    extras: bytes = b""
    cas: int = 0
    opaque: int = 0
    claimed_body_bytes: int | None = None  # For a header that lies.

    def __bytes__(self) -> bytes:
        body = self.extras + self.key + self.value
        size = len(body) if self.claimed_body_bytes is None else self.claimed_body_bytes
        fields = (len(self.key), len(self.extras), 0, 0, size, self.opaque, self.cas)
        return HEADER.pack(REQUEST_MAGIC, self.opcode, *fields) + body


@dataclass(frozen=True)
class Response:
    opcode: int
    status: int = Status.OK
    key: bytes = b""
    value: bytes = b""
    extras: bytes = b""
    cas: int = 0
    opaque: int = 0


def error(opcode: int, status: Status) -> Response:
    return Response(opcode, status, value=ERROR_TEXTS[status])


def u32(number: int) -> bytes:
    return number.to_bytes(4, "big")


def u64(number: int) -> bytes:
    return number.to_bytes(8, "big")


def store(
    opcode: Op, key: bytes, value: bytes, flags: int = 0, expiry: int = 0, cas: int = 0
) -> Request:
    return Request(opcode, key, value, u32(flags) + u32(expiry), cas)


def count(
    opcode: Op, key: bytes, delta: int = 1, initial: int = 0, expiry: int = 0, cas: int = 0
) -> Request:
    return Request(opcode, key, extras=u64(delta) + u64(initial) + u32(expiry), cas=cas)


def touch(opcode: Op, key: bytes, expiry: int) -> Request:
    return Request(opcode, key, extras=u32(expiry))


class BinaryWire:
    """Speaks the binary protocol on a connection that it borrows."""

    LAST = Request(Op.NOOP, opaque=0xE0F0E0F0)

    def __init__(self, wire: Wire, bytewise: bool = False) -> None:
        self.wire = wire
        self.bytewise = bytewise

    def send(self, *requests: Request | bytes) -> None:
        packets.send(self.wire, b"".join(map(bytes, requests)), self.bytewise)

    def receive(self) -> Response | None:
        """The next response, or None once the server has hung up."""
        try:
            header = self.wire.reader.read(HEADER.size)
        except ConnectionError:
            return None
        if not header:
            return None
        magic, opcode, key_size, extra_size, kind, status, size, opaque, cas = HEADER.unpack(header)
        if (magic, kind) != (RESPONSE_MAGIC, 0):
            raise ValueError(f"not a response header: {header!r}")
        extras, key = self.wire.reader.read(extra_size), self.wire.reader.read(key_size)
        value = self.wire.reader.read(size - extra_size - key_size)
        return Response(opcode, status, key, value, extras, cas, opaque)

    def exchange(self, *requests: Request | bytes) -> list[Response]:
        """Every response to a pipeline. A no-op marks its end, so silence takes no waiting."""
        self.send(*requests, self.LAST)
        responses: list[Response] = []
        while (response := self.receive()) != Response(Op.NOOP, opaque=self.LAST.opaque):
            if response is None:
                raise ConnectionError(f"the server hung up after {responses}")
            responses.append(response)
        return responses

    def ask(self, request: Request) -> Response:
        """The one response to a request."""
        [response] = self.exchange(request)
        return response

    def value_of(self, key: bytes) -> bytes | None:
        hits = self.exchange(Request(Op.GETQ, key))
        return hits[0].value if hits else None

    def last_words(self, *requests: Request | bytes) -> list[Response]:
        """Every response up to the hang-up that the requests must cause."""
        self.send(*requests)
        return list(iter(self.receive, None))
