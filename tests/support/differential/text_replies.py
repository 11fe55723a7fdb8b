"""Reads classic and meta replies, and levels the explained differences in them."""

import re

from support.differential.commands import TTL_STEP_SECONDS, CasNamer
from support.server import Wire

CAS = re.compile(r"(^VALUE \S+ \d+ \d+ |^(?:HD|VA|NS|EX|NF)\b.* c|^ME .* cas=)(\d+)", re.ASCII)
# memcached 1.6.18 negates the seconds in `me`.
SECONDS_LEFT = re.compile(r"(^(?:HD|VA)\b.* t|^ME .* exp=)-?(\d\d+)")
IDLE_SECONDS = re.compile(r"(^(?:HD|VA)\b.* l)\d+")
INTERNALS = re.compile(r" (?:la|cls|size|held)=\w+")


def encode_cas(cas: int) -> bytes:
    return b"%d" % cas


def level(line: str, name_cas: CasNamer) -> str:
    def rounded(found: re.Match[str]) -> str:
        return f"{found[1]}{round(int(found[2]) / TTL_STEP_SECONDS) * TTL_STEP_SECONDS}"

    line = CAS.sub(lambda found: f"{found[1]}{name_cas(int(found[2]))}", line)
    line = SECONDS_LEFT.sub(rounded, line)
    return INTERNALS.sub("", IDLE_SECONDS.sub(r"\1", line))


def exchange(wire: Wire, pipeline: bytes, name_cas: CasNamer) -> list[str]:
    wire.send(pipeline + b"mn\r\n")
    lines: list[str] = []
    while (line := wire.line()) != b"MN\r\n":
        if not line:
            raise ConnectionError(f"the server hung up after {lines}")
        lines.append(level(line.decode("latin-1"), name_cas))
    return lines
