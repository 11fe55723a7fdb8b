"""Random requests of the binary protocol."""

from dataclasses import replace
from random import Random

from support import binary
from support.binary import DO_NOT_CREATE, LONG_AGO, BinaryWire, Op, Request
from support.differential import commands
from support.differential.commands import KEYS, CasNamer, Command, Dialect, Kind
from support.server import Wire

UNASSIGNED_OPCODES = sorted(set(range(256)) - set(Op))


def maybe_quiet(random: Random, *opcodes: Op) -> Op:
    return Op[random.choice(opcodes).name + random.choice(("", "", "Q"))]


def write(random: Random, key: bytes, value: bytes, expiry: int, cas: int) -> Request:
    if random.random() < 0.3:
        return Request(maybe_quiet(random, Op.APPEND, Op.PREPEND), key, value, cas=cas)
    opcode = maybe_quiet(random, Op.SET, Op.SET, Op.ADD, Op.REPLACE)
    return binary.store(opcode, key, value, commands.client_flags(random), expiry, cas)


def draw(random: Random, recent_peer: bool) -> Command:
    key = random.choice(KEYS)
    expiry = commands.expiry(random, past=[LONG_AGO])
    cas = commands.cas(random) if random.random() < 0.3 else 0
    count = maybe_quiet(random, Op.INCREMENT, Op.DECREMENT)
    match commands.kind(random):
        case Kind.READ:
            requests = [Request(maybe_quiet(random, Op.GET, Op.GETK), key)]
        case Kind.WRITE:
            requests = [write(random, key, commands.value(random), expiry, cas)]
        case Kind.OVERSIZED_WRITE:
            requests = [write(random, key, commands.TOO_LARGE, expiry, cas=0)]
        case Kind.TOUCH:
            opcode = random.choice((Op.TOUCH, maybe_quiet(random, Op.GAT, Op.GATK)))
            requests = [binary.touch(opcode, key, expiry)]
        case Kind.DELETE:
            requests = [Request(maybe_quiet(random, Op.DELETE), key, cas=cas)]
        case Kind.COUNT:
            delta, initial = commands.small_delta(random), commands.number(random)
            expiry = random.choice((expiry, DO_NOT_CREATE))
            requests = [binary.count(count, key, delta, initial, expiry, cas)]
        case Kind.COUNT_AT_AN_EDGE:
            start, delta = commands.edge_count(random, recent_peer)
            requests = [
                binary.store(Op.SETQ, key, b"%d" % start),
                binary.count(count, key, delta),
                binary.count(Op.INCREMENT, key, 0),
                Request(Op.DELETEQ, key),
            ]
        case Kind.FLUSH:
            requests = [Request(maybe_quiet(random, Op.FLUSH))]
        case Kind.MISTAKE:
            requests = [Request(random.choice(UNASSIGNED_OPCODES), value=commands.value(random))]
    return Command(key, [replace(request, opaque=random.getrandbits(16)) for request in requests])


def exchange(wire: Wire, pipeline: bytes, name_cas: CasNamer) -> list[str]:
    responses = BinaryWire(wire).exchange(pipeline)
    return [str(replace(response, cas=name_cas(response.cas))) for response in responses]


BINARY = Dialect("binary", draw, binary.u64, exchange)
