"""Reads conversation files, whose format is in tests/wire/conversations/README.md."""

import re
import time
from dataclasses import dataclass, field
from pathlib import Path

VERBS = {">", "<", "~", "closed", "sleep", "conn"}
MARK = "\ue000"  # Brackets a wildcard in expanded text; wire bytes are all below U+0100.
ESCAPES = {"r": "\r", "n": "\n", "t": "\t", "s": " ", "\\": "\\"}


@dataclass(frozen=True)
class Step:
    place: str
    verb: str
    text: str


@dataclass(eq=False)
class Case:
    source: str
    name: str
    tags: list[str]
    steps: list[Step] = field(default_factory=list)


def parse(script: str, source: str) -> list[Case]:
    cases: list[Case] = []
    for number, line in enumerate(script.splitlines(), 1):
        verb, _, text = line.partition(" ")
        if verb == "case" and text.strip():
            name, *tags = text.split()
            cases.append(Case(source, name, tags))
        elif verb in VERBS and cases:
            cases[-1].steps.append(Step(f"{source}:{number}", verb, text))
        elif line and not line.startswith("#"):
            raise ValueError(f"{source}:{number}: cannot parse {line!r}")
    return cases


def load(folder: Path) -> list[Case]:
    return [
        case
        for path in sorted(folder.rglob("*.txt"))
        for case in parse(path.read_text("ascii"), str(path.relative_to(folder)))
    ]


def expand(text: str, saved: dict[str, str]) -> str:
    """Resolves escapes, repeats, times and saved numbers, and brackets wildcards with MARK."""

    def resolve(found: re.Match[str]) -> str:
        code, escape, body = found.groups()
        if body is None:
            return chr(int(code, 16)) if code else ESCAPES[escape]
        if repeat := re.fullmatch(r"(.+)\*(\d+)", body):
            return expand(repeat[1], saved) * int(repeat[2])
        if re.fullmatch(r"now[+-]\d+", body):
            return str(int(time.time()) + int(body[3:]))
        return saved.get(body, MARK + body + MARK)

    return re.sub(r"\\x([0-9a-f]{2})|\\([rnts\\])|\{([^{}]+)\}", resolve, text)


def matches(pattern: str, line: str, saved: dict[str, str]) -> bool:
    """Compares one reply line with an expanded pattern, saving any {=name} it holds."""
    at = 0
    for index, part in enumerate(pattern.split(MARK)):
        if index % 2 == 0 or part in saved:
            literal = saved[part] if index % 2 else part
            if not line.startswith(literal, at):
                return False
            at += len(literal)
            continue
        found = re.compile(r"[^\r\n]*" if part == "*" else r"[0-9]+").match(line, at)
        if not found:
            return False
        at = found.end()
        if part.startswith("="):
            if found[0] in saved.values():
                return False
            saved[part[1:]] = found[0]
        elif part not in ("*", "#"):
            low, high = map(int, part.split(".."))
            if not low <= int(found[0]) <= high:
                return False
    return at == len(line)


def show(text: str) -> str:
    """A pattern or a reply line, short enough for a failure message."""
    text = re.sub(f"{MARK}(.*?){MARK}", r"{\1}", text)
    return ascii(text) if len(text) <= 90 else f"{text[:90]!a}... ({len(text)} bytes)"
