"""First inputs for the fuzzers, made from what the other tests send and expect.

Each fuzzer's source says how it reads an input.
"""

import re
import struct
from collections.abc import Iterator
from pathlib import Path
from random import Random

from support import conversation
from support.binary import HEADER, RESPONSE_MAGIC, Op, Request, Status
from support.differential.binary_dialect import BINARY
from support.differential.classic_dialect import CLASSIC
from support.differential.commands import Dialect
from support.differential.meta_dialect import META
from support.logins import sasl_login, text_login

TESTS = Path(__file__).parents[1]
CASES = conversation.load(TESTS / "wire/conversations")
SWITCH = b"\xfes"
GROUP = struct.Struct("<QQB")
RECORD = struct.Struct("<BBIIQBq")


def wait(seconds: int) -> bytes:
    return b"\xfew" + bytes([seconds])


def value(size: int) -> bytes:
    return b"\xfev" + (size // 4).to_bytes(2, "big")


def escaped(data: bytes) -> bytes:
    """For the session fuzzer, with long runs of one byte made short."""

    def shorten(run: re.Match[bytes]) -> bytes:
        return run[1] + b"\xfer" + (len(run[0]) - 1).to_bytes(2, "big")

    return re.sub(rb"([^\xfe])\1{31,65535}", shorten, data.replace(b"\xfe", b"\xfe\xfe"))


def bytes_of(step: conversation.Step) -> bytes:
    """With a number in place of each wildcard."""
    text = conversation.expand(step.text, {})
    return re.sub(f"{conversation.MARK}.*?{conversation.MARK}", "2", text).encode("latin-1")


def recorded_requests(wants_meta: bool) -> Iterator[bytes]:
    pauses = {"sleep": wait(4), "conn": SWITCH}
    for case in CASES:
        script = b"".join(
            escaped(bytes_of(step)) if step.verb == ">" else pauses.get(step.verb, b"")
            for step in case.steps
        )
        if bool(re.search(rb"^m[gsdane]\b", script, re.MULTILINE)) == wants_meta:
            yield b"\0" + script


def random_requests(dialect: Dialect) -> Iterator[bytes]:
    """One sequence for each choice of settings, and the same from a tenant's user."""
    for settings in range(32):
        random = Random(settings)
        commands = [dialect.draw(random, True) for _ in range(8)]
        requests = (bytes(request) for command in commands for request in command.requests)
        yield bytes([settings]) + (script := escaped(b"".join(requests)))
        login = (bytes(sasl_login(b"\0user\0secret")) if script[0] == 0x80
                 else bytes(text_login(b"user secret")))
        yield bytes([settings | 40]) + login + script


def overfilling(store: bytes, then: bytes) -> Iterator[bytes]:
    """More than the store holds, with and without eviction, a disk and compression."""
    for settings in b"\0", b"\7", b"\x40", b"\xc0":
        for size in 30_000, 200_000:
            writes = (store % key + value(size) for key in range(1_200_000 // size))
            yield settings + b"".join(writes) + then + wait(9) + then


def classic() -> Iterator[bytes]:
    yield from recorded_requests(wants_meta=False)
    yield from random_requests(CLASSIC)
    yield from overfilling(b"set %d 0 5 ", b"append 4 0 0 " + value(40_000) + b"get 0 4\r\n")
    looks = b"stats prefixes\r\nstats prefixes a:\r\nstats curve\r\nstats detail dump\r\n"
    deletions = b"delete_prefix a:1\r\ndelete_prefix a noreply\r\nget a:1:x\r\n"
    watch = b"watch fetchers mutations deletions evictions connevents\r\n"
    for seed in overfilling(b"set a:%d:x 0 0 ", looks + deletions + SWITCH + b"\r\n" + SWITCH):
        yield seed[:1] + b"stats detail on\r\n" + watch + SWITCH + seed[1:]


def meta() -> Iterator[bytes]:
    yield from recorded_requests(wants_meta=True)
    yield from random_requests(META)
    yield from overfilling(b"ms %d ", b"mg 4 v T1\r\nmd 3 x I\r\nma n N0\r\nmg m N5\r\n")


def binary() -> Iterator[bytes]:
    yield from random_requests(BINARY)
    yield from (b"\0" + bytes(Request(opcode)) for opcode in Op)
    groups = b"detail on", b"detail dump", b"prefixes a", b"curve"
    yield b"\0" + b"".join(bytes(Request(Op.STAT, group)) for group in groups)


def logins() -> Iterator[bytes]:
    for settings in b"\x20", b"\x21":
        for password in b"secret", b"wrong", b"long" * 300:
            token = b"user " + password
            yield settings + b"get k\r\nset a 0 0 %d\r\n%s\r\nget k\r\n" % (len(token), token)
            login = Request(Op.SASL_AUTH, b"PLAIN", b"\0user\0" + password)
            requests = Request(Op.SASL_LIST_MECHS), login, Request(Op.GET, b"k")
            yield settings + b"".join(map(bytes, requests))


def snapshots() -> Iterator[bytes]:
    """Laid out as in store/snapshot/format.hpp."""
    yield b"\1" + (TESTS / "server/version-1.snapshot").read_bytes()
    compressed = (TESTS / "server/version-2.snapshot").read_bytes()
    # Without its head and the frames of its one block, so that changes get past the checksum.
    yield from (settings + compressed[20:-20] for settings in (b"\x08", b"\x18"))
    yield b"\x08" + (TESTS / "server/version-2-flash.snapshot").read_bytes()[20:-20]
    deadlines = (0, 0), (1, 5000), (1, 0), (2, 1_900_000_000)
    for flush in deadlines:
        start = struct.pack("<qQBq", 1_800_000_000_000, 99, *flush)
        for is_proven in 0, 1:
            start += GROUP.pack(len(deadlines), 24, is_proven)
            for n, expiry in enumerate(deadlines):
                start += RECORD.pack(3, 5 * n, 3, n, n + 1, *expiry)
                start += b"k%d%dabc" % (is_proven, n)
        yield from (settings + start for settings in (b"\0", b"\2"))
        large = GROUP.pack(1, 70_001, 1) + RECORD.pack(1, 0, 70_000, 0, 9, 0, 0)
        yield b"\4" + start + large + b"k"


def frame(kind: int, *parts: bytes) -> bytes:
    return struct.pack("<BI", kind, sum(map(len, parts))) + b"".join(parts)


def handovers() -> Iterator[bytes]:
    """Laid out as in store/handover/format.hpp, and server/handover/tunnel.cpp and meeting.hpp."""
    def u64(*numbers: int) -> bytes:
        return struct.pack(f"<{len(numbers)}Q", *numbers)

    def item(key: bytes, size: int, standing: int, encoding: int = 0) -> bytes:
        record = RECORD.pack(len(key), 2, size, 7, 9, 1, 5000)
        return record + struct.pack("<IIB", encoding, 3, standing) + key

    start = frame(17, b"\4gone\5gone2") + frame(
        18, u64(1_800_000_000_000, 99), bytes(9), u64(5000, 3, 300), bytes(4),
        u64(1, 8192, 40, 0, 2))
    items = (frame(19, b"\1", b"some words " * 20) + frame(20, item(b"k", 3, 2) + b"abc",
             item(b"gone1", 1, 16) + b"x", item(b"z", 4, 0, 1 << 15 | 50) + b"\0\1\2\3"))
    end = frame(25, u64(1)) + frame(26, u64(1, 1), bytes(4)) + frame(27)
    entries = frame(23, bytes(range(40, 64))) + frame(24, bytes(range(70, 82)))
    for settings in 0, 4, 16, 32:
        yield bytes([settings]) + start + items + end
        yield bytes([settings | 64]) + start + frame(21, b"\0", item(b"large", 98_304, 1))
    yield b"\0" + start + frame(20, item(b"k", 1, 0, 1 << 31 | 1 << 30) + b"x") + end  # 1 GiB.
    yield b"\x0c" + frame(16, u64(4096), b"\3old") + start + entries + end
    for settings in 1, 5, 13, 17:
        yield bytes([settings]) + frame(2, u64(1), b"\5key:0\x09key:40000") + frame(
            3, u64(10**6)) * 3 + frame(4)

    def opening(number: bytes, ways: bytes) -> bytes:
        return frame(1, number, ways, b"\1" + bytes(23) + b"\1\0\0", b"\4\0here\3\0app")

    passed, relayed = b"\1\0\0\0", b"\2\0\0\0"
    yield b"\2" + opening(passed, b"\1") + frame(2, passed, b"get k\r\n") + frame(
        3, passed, b"END\r\n") + frame(4, passed)
    yield b"\2" + opening(relayed, b"\2") + frame(2, relayed, b"get k\r\n") + frame(
        5, relayed, b"\0\1\0\0") + frame(6, relayed) + frame(7, relayed)
    yield b"\3" + frame(2, struct.pack("<IQBBIQI", 1, 2, 1, 1, 5, 6, 7), b"\1\0v" * 3,
                        b"\1\0" * 3, u64(1 << 20))


def moves() -> Iterator[bytes]:
    """The link's greeting is answered first, and its list of connections last."""
    own = b"STAT 5:addr a\r\nSTAT 5:state conn_parse_cmd\r\nSTAT 5:secs_since_last_cmd 0\r\nEND\r\n"
    relayed = b"VALUE k 1 2 3\r\nab\r\nEND\r\nVA 1 c4\r\n7\r\nNF\r\nVA 0 f1 c2\r\n\r\nMN\r\n"
    pulled = b"VA 2 f1 t9 c3 h1 X W\r\nab\r\nEN\r\nVA 150 t-1\r\n%s\r\nNF\r\nMN\r\n" % bytes(150)
    for choice, answers in enumerate(6 * [relayed] + [pulled, b"STAT pid 1\r\nEND\r\nMN\r\n"]):
        yield bytes([choice]) + b"MN\r\n" + answers + own


def replies() -> Iterator[bytes]:
    lines = {bytes_of(step) for case in CASES for step in case.steps if step.verb in "<~"}
    # One of each kind for each call, since the fuzzer soon finds the variations.
    kinds = {line[:4]: line + b"END\r\n" for line in sorted(lines) if len(line) < 200}
    for call in *range(8), *range(16, 20):
        yield from (bytes([call]) + reply for reply in kinds.values())
    yield b"\x08STORED\r\nVALUE k 0 1 2\r\nv\r\nEND\r\n"
    for status in Status:
        yield b"\0" + HEADER.pack(RESPONSE_MAGIC, Op.GET, 1, 4, 0, status, 6, 0, 1) + b"flagkv"


def traces() -> Iterator[bytes]:
    header = b"\xef\xbb\xbftimestamp,key,key size,value size,client,operation,TTL\r\n# note\n"
    for verb in b"get gets set add replace delete cas append prepend incr decr".split():
        line = b'0.5,"user:1,7",24.0,310,3,%s,3600\n' % verb
        yield from (line * 2, header + line, line.replace(b",", b";"), line.replace(b",", b"\t"))
