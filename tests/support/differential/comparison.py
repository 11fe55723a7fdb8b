"""Runs the same commands on two servers, and shrinks a sequence that tells them apart."""

import itertools
import re
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from random import Random

from support.differential import text_replies
from support.differential.commands import (
    BASE64_KEY, CURRENT_CAS, KEYS, OLDER_CAS, UNUSED_CAS, Command, Dialect
)
from support.server import Wire

ALL_KEYS = (*KEYS, BASE64_KEY)
PIPELINES_PER_SEQUENCE = 50
PIPELINE_LENGTHS = (1, 1, 1, 2, 3, 5, 16)
MAX_SHRINK_SECONDS = 15

Pipeline = Sequence[Command]
Connector = Callable[[], Wire]


class Side(ExitStack):
    """One server's part in one sequence."""

    def __init__(self, connect: Connector, dialect: Dialect) -> None:
        super().__init__()
        self.dialect = dialect
        self.wire = self.enter_context(connect())
        self.inspector = self.enter_context(connect())
        self.cas_names = {0: 0}
        self.cas_history: dict[bytes, list[int]] = defaultdict(lambda: [UNUSED_CAS, UNUSED_CAS])
        deletions = b"".join(b"md %s\r\n" % key for key in ALL_KEYS)
        text_replies.exchange(self.inspector, deletions, self._name_cas)

    def run(self, pipeline: Pipeline, inspected: Sequence[bytes] = ALL_KEYS) -> list[str]:
        """The replies, and then the TTL and CAS that each key is left with."""
        try:
            data = b"".join(map(self._encode, pipeline))
            return self.dialect.exchange(self.wire, data, self._name_cas) + self._inspect(inspected)
        except (OSError, ValueError) as error:
            return [repr(error)]

    def _encode(self, command: Command) -> bytes:
        data, encode = b"".join(map(bytes, command.requests)), self.dialect.encode_cas
        older, current = self.cas_history[command.key][-2:]
        data = data.replace(encode(CURRENT_CAS), encode(current))
        return data.replace(encode(OLDER_CAS), encode(older))

    def _inspect(self, keys: Sequence[bytes]) -> list[str]:
        # `me` is the one command that shows an item without changing it.
        self.inspector.send(b"".join(b"me %s\r\n" % key for key in keys))
        states = []
        for key in keys:
            line = self.inspector.line().decode("latin-1")
            if (found := re.search(r" cas=(\d+)", line)) is not None:
                if int(found[1]) != self.cas_history[key][-1]:
                    self.cas_history[key].append(int(found[1]))
            state = re.findall(r"(?:exp|cas)=\S+", text_replies.level(line, self._name_cas))
            states.append(f"afterwards {key.decode('latin-1')}: {' '.join(state) or line}")
        return states

    def _name_cas(self, cas: int) -> int:
        chosen_by_client = cas > UNUSED_CAS
        return cas if chosen_by_client else self.cas_names.setdefault(cas, len(self.cas_names))


@dataclass(frozen=True)
class Difference:
    pipelines: Sequence[Pipeline]
    ours: str | None
    theirs: str | None

    def __str__(self) -> str:
        lines = [
            f"  write {number}: {request!a}"
            for number, pipeline in enumerate(self.pipelines, 1)
            for command in pipeline
            for request in command.requests
        ]
        text = "\n".join([*lines, f"cuckood:   {self.ours!a}", f"memcached: {self.theirs!a}"])
        text = text.replace(str(CURRENT_CAS), "<the key's CAS before this write>")
        text = text.replace(str(OLDER_CAS), "<an older CAS of the key>")
        return re.sub(r"[xk]{40,}", lambda run: f"{{{run[0][0]}*{len(run[0])}}}", text)


@dataclass(frozen=True)
class Comparison:
    dialect: Dialect
    ours: Connector
    theirs: Connector
    recent_peer: bool

    def search(self, seed: int) -> Difference | None:
        """A short sequence that shows a difference, if this seed's sequence has one."""
        random = Random(seed)
        lengths = random.choices(PIPELINE_LENGTHS, k=PIPELINES_PER_SEQUENCE)
        found = self._compare(
            [[self.dialect.draw(random, self.recent_peer) for _ in range(n)] for n in lengths]
        )
        return self._shrink(found) if found else None

    def _compare(self, pipelines: Sequence[Pipeline]) -> Difference | None:
        with Side(self.ours, self.dialect) as ours, Side(self.theirs, self.dialect) as theirs:
            for count, pipeline in enumerate(pipelines, 1):
                for our, their in itertools.zip_longest(ours.run(pipeline), theirs.run(pipeline)):
                    if our != their:
                        return Difference(pipelines[:count], our, their)
        return None

    def _shrink(self, found: Difference) -> Difference:
        """Drops runs of commands, ever shorter, for as long as a difference remains."""
        deadline = time.monotonic() + MAX_SHRINK_SECONDS
        for run_length in (64, 16, 4, 2, 1, 1):
            start = 0
            while start < sum(map(len, found.pipelines)) and time.monotonic() < deadline:
                dropped = range(start, start + run_length)
                if smaller := self._compare(without(found.pipelines, dropped)):
                    found = smaller
                else:
                    start += run_length
        return found


def without(pipelines: Sequence[Pipeline], dropped: range) -> list[Pipeline]:
    positions = itertools.count()
    kept = ([c for c in pipeline if next(positions) not in dropped] for pipeline in pipelines)
    return [pipeline for pipeline in kept if pipeline]
