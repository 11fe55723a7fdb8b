"""Random commands of the classic text protocol."""

from random import Random

from support.differential import commands, text_replies
from support.differential.commands import KEYS, Command, Dialect, Kind

MISTAKES = (
    b"bogus %s\r\n",
    b"GET %s\r\n",
    b"incr %s -1\r\n",
    b"decr %s 18446744073709551616\r\n",
    b"touch %s soon\r\n",
    b"gat soon %s\r\n",
    b"set %s 0 0 -1\r\n",
    b"set %s 0 0 2\r\nabXX",
    b"append %s 0 0 2 noreply\r\nabXX",
)
MISTAKES_THAT_1_6_18_ANSWERS_DIFFERENTLY = (
    b" get %s\r\n",
    b"incr %s\r\n",
    b"set %s 0 0\r\n",
    b"set %s x 0 2\r\nab\r\n",
    b"add %s 0 x 2 noreply\r\nab\r\n",
    b"cas %s 0 0 2\r\nab\r\n",
    b"delete %s surplus words\r\n",
)


def line(random: Random, *words: bytes | int, may_be_silent: bool = True) -> bytes:
    spelled = [b"%d" % word if isinstance(word, int) else word for word in words]
    if may_be_silent and random.random() < 0.2:
        spelled.append(b"noreply")
    gap = random.choice([b" "] * 9 + [b"  "])
    return gap.join(spelled) + random.choice([b"\r\n"] * 8 + [b" \r\n", b"\n"])


def store(random: Random, key: bytes, verb: bytes, value: bytes) -> bytes:
    cas = [commands.cas(random)] if verb == b"cas" else []
    flags, expiry = commands.client_flags(random), commands.expiry(random)
    return line(random, verb, key, flags, expiry, len(value), *cas) + value + b"\r\n"


def read(random: Random, key: bytes) -> bytes:
    verb = random.choice((b"get", b"gets", b"gat", b"gats"))
    expiry = [commands.expiry(random)] if verb.startswith(b"gat") else []
    others = random.choices((*KEYS, b"absent"), k=random.choice((0, 0, 1, 5)))
    return line(random, verb, *expiry, key, *others, may_be_silent=False)


def draw(random: Random, recent_peer: bool) -> Command:
    key = random.choice(KEYS)
    write = random.choice((b"set", b"set", b"add", b"replace", b"append", b"prepend", b"cas"))
    count = random.choice((b"incr", b"decr"))
    mistakes = MISTAKES + (MISTAKES_THAT_1_6_18_ANSWERS_DIFFERENTLY if recent_peer else ())
    match commands.kind(random):
        case Kind.READ:
            requests = [read(random, key)]
        case Kind.WRITE:
            requests = [store(random, key, write, commands.value(random))]
        case Kind.OVERSIZED_WRITE:
            requests = [store(random, key, write, commands.TOO_LARGE)]
        case Kind.TOUCH:
            requests = [line(random, b"touch", key, commands.expiry(random))]
        case Kind.DELETE:
            requests = [line(random, b"delete", key)]
        case Kind.COUNT:
            requests = [line(random, count, key, commands.small_delta(random))]
        case Kind.COUNT_AT_AN_EDGE:
            start, delta = commands.edge_count(random, recent_peer)
            requests = [
                store(random, key, b"set", b"%d" % start),
                line(random, count, key, delta),
                b"incr %s 0\r\ndelete %s\r\n" % (key, key),
            ]
        case Kind.FLUSH:
            requests = [line(random, b"flush_all")]
        case Kind.MISTAKE:
            requests = [random.choice(mistakes) % key]
    return Command(key, requests)


CLASSIC = Dialect("classic", draw, text_replies.encode_cas, text_replies.exchange)
