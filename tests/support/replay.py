"""Plays conversations against a server."""

import re
import time
from collections.abc import Sequence
from contextlib import ExitStack

from support import packets
from support.conversation import Case, Step, expand, matches, parse, show
from support.server import Server, Wire

REPLY_TIMEOUT_SECONDS = 5
MAX_TIMEOUTS = 3  # After these the server counts as mute, so that it cannot stall the run.
TIMED_OUT = "timed out"
[FLUSH] = parse("case flush\n> flush_all\\r\\n\n< OK\\r\\n", "the flush before the case")


class Mismatch(Exception):
    """The server did something other than what the case expects."""


def read_line(wire: Wire, wanted: str) -> str:
    """The next line with its terminator, or "" once the server has hung up."""
    try:
        return wire.line().decode("latin-1")
    except ConnectionError:
        return ""
    except TimeoutError:
        raise Mismatch(f"expected {wanted}, {TIMED_OUT}") from None


def unexpected(wanted: str, line: str) -> Mismatch:
    return Mismatch(f"expected {wanted}, got {show(line) if line else 'EOF'}")


def read_listing(wire: Wire) -> list[str]:
    lines = []
    while (line := read_line(wire, "a listing")) not in ("END\r\n", "EN\r\n"):
        if not line or line.startswith(("ERROR", "CLIENT_ERROR", "SERVER_ERROR")):
            raise unexpected("a listing", line)
        lines.append(line)
    return [*lines, line]


class Playback(ExitStack):
    """The connections and saved numbers of one case."""

    def __init__(self, server: Server, bytewise: bool) -> None:
        super().__init__()
        self.server = server
        self.bytewise = bytewise
        self.wires: dict[str, Wire] = {}
        self.current = "a"
        self.saved: dict[str, str] = {}
        self.listing: list[str] = []
        self.previous_verb = ""

    def take(self, step: Step) -> None:
        if step.verb == "conn":
            if self.current in self.wires:
                packets.wait_until_handled(self.server, self.wires[self.current].socket)
            self.current = step.text
        wire, text = self._current_wire(), expand(step.text, self.saved)
        match step.verb:
            case ">":
                packets.send(wire, text.encode("latin-1"), self.bytewise)
            case "<":
                self._expect(wire, text)
            case "~":
                if self.previous_verb != "~":
                    self.listing = read_listing(wire)
                if not any(matches(text, line, self.saved) for line in self.listing):
                    raise Mismatch(f"the listing lacks {show(text)}")
            case "sleep":
                time.sleep(float(text))
            case "closed":
                if line := read_line(self.wires.pop(self.current), "EOF"):
                    raise unexpected("EOF", line)
        self.previous_verb = step.verb

    def probe(self) -> None:
        """Exposes stray output and unfinished reads on every open connection."""
        for wire in self.wires.values():
            packets.send(wire, b"version\r\n", bytewise=False)
            self._expect(wire, expand(r"VERSION {*}\r\n", self.saved))

    def _current_wire(self) -> Wire:
        if self.current not in self.wires:
            self.wires[self.current] = self.enter_context(self.server.connect())
            self.wires[self.current].socket.settimeout(REPLY_TIMEOUT_SECONDS)
        return self.wires[self.current]

    def _expect(self, wire: Wire, expected: str) -> None:
        for pattern in re.findall(r"[^\n]*\n|[^\n]+", expected):
            line = read_line(wire, show(pattern))
            if not matches(pattern, line, self.saved):
                raise unexpected(show(pattern), line)


def play(case: Case, server: Server, bytewise: bool = False) -> str | None:
    """Describes the first mismatch of a case, if it has one."""
    place = case.name
    with Playback(server, bytewise and "whole-only" not in case.tags) as playback:
        try:
            for step in case.steps:
                place = step.place
                playback.take(step)
            place += " (after the last step)"
            if "open-ended" not in case.tags:
                playback.probe()
        except (Mismatch, OSError) as error:
            return f"{place}: {error}"
    return None


def play_on_new_server(cases: Sequence[Case], bytewise: bool) -> dict[Case, str | None]:
    """The first mismatch of each case, played in turn with a flush before it."""
    mismatches: dict[Case, str | None] = dict.fromkeys(cases, "not played: the server is mute")
    timeouts = 0
    with Server() as server:
        for case in cases:
            mismatch = play(FLUSH, server) or play(case, server, bytewise)
            if mismatch and server.process.poll() is not None:
                mismatch += f"\nthe server exited with {server.process.returncode}:\n{server.log()}"
            mismatches[case] = mismatch
            timeouts += (mismatch or "").endswith(TIMED_OUT)
            if timeouts == MAX_TIMEOUTS:
                break
    return mismatches
