"""Calls as each dialect sends them. Their outcomes are put in the words of the meta protocol."""

import time
from dataclasses import replace

from concurrency.checker import Call
from support import binary
from support.binary import BinaryWire, Op, Request, Status
from support.server import Wire


class Meta:
    """A write tells the CAS that it gave the item."""

    def __init__(self, wire: Wire) -> None:
        self.wire = wire

    def request(self, key: bytes, call: Call) -> bytes:
        if call.verb == "get":
            return b"mg %s v c\r\n" % key
        if call.verb == "delete":
            return b"md %s\r\n" % key
        if call.verb == "incr":
            return b"ma %s D%s v c\r\n" % (key, call.argument)
        modes = {"set": b"MS", "append": b"MA", "prepend": b"MP", "cas": b"C%d" % call.expected_cas}
        mode = modes[call.verb]
        return b"ms %s %d %s c\r\n%s\r\n" % (key, len(call.argument), mode, call.argument)

    def outcome(self, call: Call) -> Call:
        status, *words = self.wire.line().decode().split()
        value = self.wire.reader.read(int(words[0]) + 2)[:-2] if status == "VA" else None
        cas = int(words[-1][1:]) if status in ("VA", "HD") and words else 0
        return replace(call, status=status, value=value, cas=cas)

    def answered(self, call: Call, started: int) -> Call:
        outcome = self.outcome(call)
        return replace(outcome, started=started, ended=time.monotonic_ns())

    def clear(self, group: int | None) -> Call:
        """Deletes that group of keys, or all."""
        started = time.monotonic_ns()
        reply = self.wire.ask(b"flush_all\r\n" if group is None
                              else b"delete_prefix %d:\r\n" % group)
        assert reply == b"OK\r\n", reply
        return Call("delete_prefix", started=started, ended=time.monotonic_ns())


class Classic(Meta):
    """Only a read tells a CAS."""

    STATUSES = {"STORED": "HD", "DELETED": "HD", "NOT_STORED": "NS", "EXISTS": "EX",
                "NOT_FOUND": "NF", "END": "EN", "CLIENT_ERROR": "CLIENT_ERROR"}

    def request(self, key: bytes, call: Call) -> bytes:
        if call.verb in ("get", "delete"):
            return b"%s %s\r\n" % (b"gets" if call.verb == "get" else b"delete", key)
        if call.verb == "incr":
            return b"incr %s %s\r\n" % (key, call.argument)
        token = b" %d" % call.expected_cas if call.verb == "cas" else b""
        return b"%s %s 0 0 %d%s\r\n%s\r\n" % (call.verb.encode(), key, len(call.argument), token,
                                              call.argument)

    def outcome(self, call: Call) -> Call:
        first, *words = self.wire.line().decode().split()
        if first.isdigit():
            return replace(call, status="VA", value=first.encode())
        if first != "VALUE":
            return replace(call, status=self.STATUSES[first])
        value = self.wire.reader.read(int(words[2]) + len(b"\r\nEND\r\n"))[:int(words[2])]
        return replace(call, status="VA", value=value, cas=int(words[3]))


class Binary(Meta):
    def request(self, key: bytes, call: Call) -> bytes:
        if call.verb == "incr":
            return bytes(binary.count(Op.INCREMENT, key, int(call.argument),
                                      expiry=binary.DO_NOT_CREATE))
        if call.verb in ("set", "cas"):
            return bytes(binary.store(Op.SET, key, call.argument, cas=call.expected_cas))
        return bytes(Request(Op[call.verb.upper()], key, call.argument))

    def outcome(self, call: Call) -> Call:
        response = BinaryWire(self.wire).receive()
        assert response is not None, "the server hung up"
        if response.status != Status.OK:
            statuses: dict[int, str] = {
                Status.NOT_FOUND: "EN" if call.verb == "get" else "NF", Status.EXISTS: "EX",
                Status.NOT_STORED: "NS", Status.NOT_NUMERIC: "CLIENT_ERROR"}
            return replace(call, status=statuses[response.status])
        value = {"get": response.value,
                 "incr": b"%d" % int.from_bytes(response.value[:8], "big")}.get(call.verb)
        return replace(call, status="HD" if value is None else "VA", value=value, cas=response.cas)

    def clear(self, group: int | None) -> Call:
        """It has no way to delete less than all."""
        started = time.monotonic_ns()
        assert BinaryWire(self.wire).ask(Request(Op.FLUSH)).status == Status.OK
        return Call("delete_prefix", started=started, ended=time.monotonic_ns())
