"""Random meta commands, mixed with a few classic ones on the same keys."""

import base64
from random import Random

from support.binary import LONG_AGO
from support.differential import classic_dialect, commands, text_replies
from support.differential.commands import BASE64_KEY, KEYS, Command, Dialect, Kind

# The flags that each command is sent with: those that memcached 1.6.18 has, then newer ones.
FLAGS = {
    "mg": ("vsfcthlukOqTNRP", "CE"),
    "ms": ("FTMCIckOqL", "NEs"),
    "md": ("CITkOq", "xFE"),
    "ma": ("DMNJCTtcvkO", "qE"),
}
MODES = {"ms": "SERAP", "ma": "I+D-"}
MISTAKES = (
    b"mg %s z\r\n",
    b"mg %s v v\r\n",
    b"mg %s q Tx\r\n",
    b"ms %s 2 MX\r\nab\r\n",
    b"ms %s 2 Fx\r\nab\r\n",
    b"ms %s 2 q\r\nabXX",
    b"ma %s D-1\r\n",
    b"ma %s MX\r\n",
    b"md %s O" + b"z" * 32 + b"\r\n",
)


class Writer:
    """Writes requests for one key."""

    def __init__(self, random: Random, key: bytes, recent_peer: bool) -> None:
        self.random = random
        self.key = key
        self.recent_peer = recent_peer

    def request(self, verb: str, *words: str, always: str = "", never: str = "") -> bytes:
        """A command line with the given words, and random flags in random order."""
        older, newer = FLAGS[verb]
        offered = older + (newer if self.recent_peer else "")
        share = self.random.choice((0.15, 0.3, 0.5))
        flags = {
            letter: self._argument(verb, letter)
            for letter in offered
            if letter in always or (letter not in never and self.random.random() < share)
        }
        if {flags.get("T"), flags.get("N")} & {-1, LONG_AGO}:
            flags = {letter: flags[letter] for letter in flags if letter not in "tR"}
        key = self.key
        if key == BASE64_KEY:
            key, flags["b"] = base64.b64encode(key), ""
            if verb == "mg":
                flags.pop("k", None)
        shuffled = self.random.sample([f"{letter}{flags[letter]}" for letter in flags], len(flags))
        return b" ".join([verb.encode(), key, *map(str.encode, [*words, *shuffled])]) + b"\r\n"

    def store(self, value: bytes, never: str = "") -> bytes:
        return self.request("ms", str(len(value)), never=never) + value + b"\r\n"

    def _argument(self, verb: str, letter: str) -> int | str:
        random = self.random
        match letter:
            case "T" | "N":
                return commands.expiry(random)
            case "R":
                return random.choice((1, 3, 7)) * commands.TTL_STEP_SECONDS // 2
            case "C":
                return commands.cas(random)
            case "E":
                return commands.UNUSED_CAS + 1 + random.getrandbits(40)
            case "F":
                return commands.client_flags(random)
            case "D":
                return commands.small_delta(random)
            case "J":
                return commands.number(random)
            case "M":
                return random.choice(MODES[verb])
            case "O":
                return random.choice(("1", "opaque", "z" * 31))
        return ""


def draw(random: Random, recent_peer: bool) -> Command:
    if random.random() < 0.15:
        command = classic_dialect.draw(random, recent_peer)
        counts = any(bytes(r).startswith((b"incr", b"decr")) for r in command.requests)
        return settled(command) if counts else command
    key = random.choice((*KEYS, BASE64_KEY))
    writer = Writer(random, key, recent_peer)
    match commands.kind(random):
        case Kind.READ if key != BASE64_KEY and random.random() < 0.1:
            requests = [b"me %s\r\n" % key]
        case Kind.READ:
            requests = [writer.request("mg", never="T")]
        case Kind.TOUCH:
            requests = [writer.request("mg", always="T")]
        case Kind.WRITE:
            requests = [writer.store(commands.value(random))]
        case Kind.OVERSIZED_WRITE:
            requests = [writer.store(commands.TOO_LARGE, never="MC")]
        case Kind.DELETE:
            requests = [writer.request("md")]
        case Kind.COUNT if random.random() < 0.2:
            fresh = b"ms %s 5\r\n%d\r\n" % (key, commands.number(random))
            requests = [fresh, writer.request("ma")]
        case Kind.COUNT:
            return settled(Command(key, [writer.request("ma", always="J", never="TE")]))
        case Kind.COUNT_AT_AN_EDGE:
            start, delta = commands.edge_count(random, recent_peer)
            requests = [
                writer.store(b"%d" % start, never="MC"),
                writer.request("ma", f"D{delta}", always="v", never="DTE"),
                b"ma %s D0 v\r\nmd %s\r\n" % (key, key),
            ]
        case Kind.FLUSH:
            requests = [b"flush_all\r\n"]
        case Kind.MISTAKE:
            requests = [random.choice(MISTAKES) % key]
    return Command(key, requests)


def settled(arithmetic: Command) -> Command:
    """Appends nothing afterwards, which clears the marks on both servers."""
    return Command(arithmetic.key, [*arithmetic.requests, b"ms %s 0 MA\r\n\r\n" % arithmetic.key])


META = Dialect("meta", draw, text_replies.encode_cas, text_replies.exchange)
