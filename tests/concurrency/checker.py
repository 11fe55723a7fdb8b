"""Decides whether one key's history is linearizable.

It is if each call can be given an instant between its start and its end, such that a cache that
ran one call at a time in that order would have given the same answers. The search keeps every
state that the key could be in, and orders a call only when its end forces that.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

MAX_NUMBER = 2**64 - 1


@dataclass(frozen=True, eq=False)
class Call:
    verb: str  # get, set, cas, incr, append, prepend, delete or delete_prefix
    argument: bytes = b""  # A value, or an amount.
    expected_cas: int = 0
    started: int = 0
    ended: int = 0
    status: str = ""  # The reply's first word, in the meta protocol.
    value: bytes | None = None
    cas: int = 0

    def __str__(self) -> str:
        return (
            f"{self.started}..{self.ended} {self.verb} {self.argument[:30]!r} C{self.expected_cas}"
            f" -> {self.status} {(self.value or b'')[:30]!r} c{self.cas}"
        )


class State(NamedTuple):
    value: bytes | None = None
    cas: int = 0  # It outlasts the value, since a key's CAS never goes back.
    is_cas_known: bool = True  # Otherwise a write has raised it, and has not told how far.


def after(state: State, call: Call) -> State | None:
    """The model of a key: its next state, or None if it would have answered otherwise."""

    def unchanged(status: str) -> State | None:
        return state if call.status == status else None

    def written(status: str, value: bytes) -> State | None:
        if call.status != status or 0 < call.cas <= state.cas:
            return None
        return State(value, call.cas) if call.cas else State(value, state.cas, False)

    def may_be(cas: int) -> bool:
        return cas == state.cas if state.is_cas_known else cas > state.cas

    if call.verb == "set":
        return written("HD", call.argument)
    if call.verb == "delete_prefix":
        return State(None, state.cas)
    if state.value is None:
        return unchanged({"get": "EN", "append": "NS", "prepend": "NS"}.get(call.verb, "NF"))
    if call.verb == "get":
        is_right = call.status == "VA" and call.value == state.value and may_be(call.cas)
        return State(call.value, call.cas) if is_right else None
    if call.verb == "delete":
        return State(None, state.cas) if call.status == "HD" else None
    if call.verb == "append":
        return written("HD", state.value + call.argument)
    if call.verb == "prepend":
        return written("HD", call.argument + state.value)
    if call.verb == "cas":
        # Nobody can hold a token that has not been told.
        is_current = state.is_cas_known and call.expected_cas == state.cas
        return written("HD", call.argument) if is_current else unchanged("EX")
    if not state.value.isdigit() or int(state.value) > MAX_NUMBER:
        return unchanged("CLIENT_ERROR")
    total = b"%d" % ((int(state.value) + int(call.argument)) & MAX_NUMBER)
    return written("VA", total) if call.value == total else None


# A state, and the running calls that have had their instant on the way to it.
Possibility = tuple[State, frozenset[Call]]


def ways_to_end(
    call: Call, running: set[Call], possibilities: set[Possibility], may_vanish: bool
) -> Iterator[Possibility]:
    seen = set(possibilities)
    unexplored = list(possibilities)
    while unexplored:
        state, done = unexplored.pop()
        if call in done:
            yield state, done - {call}
            continue
        fitting = {other: new for other in running - done if (new := after(state, other))}
        # Calls that can change nothing gain nothing by waiting, so their orders need no search.
        unchanging = {other for other, new in fitting.items() if new == state}
        if onlookers := {other for other in unchanging if other.verb != "delete_prefix"}:
            steps = {(state, done | onlookers)}
        else:
            steps = {(new, done | {other}) for other, new in fitting.items()}
            if may_vanish:
                steps.add((State(None, state.cas), done))
        unexplored += steps - seen
        seen |= steps


def violation(history: Iterable[Call], may_vanish: bool = False) -> str | None:
    """Describes the first call that no order explains. `may_vanish` allows for eviction."""
    events = [(time, is_end, call) for call in history
              for is_end, time in enumerate((call.started, call.ended))]
    running: set[Call] = set()
    possibilities: set[Possibility] = {(State(), frozenset())}
    for _, is_end, call in sorted(events, key=lambda event: event[:2]):
        if not is_end:
            running.add(call)
            continue
        # What is stored during a delete_prefix may go too.
        is_clearing = any(other.verb == "delete_prefix" for other in running)
        remaining = set(ways_to_end(call, running, possibilities, may_vanish or is_clearing))
        if call.verb == "delete_prefix":
            # Its last chance to remove the item may follow any of the calls that still run.
            remaining |= set(ways_to_end(call, running, remaining, True))
        running.remove(call)
        if not remaining:
            states = {(value and value[:30], cas) for (value, cas, _), _ in possibilities}
            others = "".join(f"\n  beside {other}" for other in running)
            return f"no order explains {call}\n  after any of {states}{others}"
        possibilities = remaining
    return None
