"""Looks at an item through the meta protocol, whichever way it was written."""

from support.server import Wire


def value_of(wire: Wire, key: bytes) -> bytes:
    size = int(wire.ask(b"mg %s v\r\n" % key).removeprefix(b"VA "))
    return wire.reader.read(size + 2).removesuffix(b"\r\n")


def seconds_left(wire: Wire, key: bytes) -> int:
    """-1 if the item never expires."""
    return int(wire.ask(b"mg %s t\r\n" % key).removeprefix(b"HD t"))
