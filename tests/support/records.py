"""Values that are worth compressing."""

import json
import subprocess
from collections.abc import Iterator
from functools import cache
from random import Random

DISTINCT_RECORDS = 2000
WORDS = ("pending shipped returned express standard gift fragile warehouse north south coffee "
         "teapot lantern blanket notebook copper walnut linen amber granite").split()


def debian_packages() -> Iterator[bytes]:
    """What apt knows of each package, as a JSON object. Needs `apt-get update` to have run."""
    listing = subprocess.run(["apt-cache", "dumpavail"], capture_output=True, text=True, check=True)
    for paragraph in listing.stdout.strip().split("\n\n"):
        fields = (line.partition(": ") for line in paragraph.replace("\n ", " ").splitlines())
        record = {name: text for name, _, text in fields}
        if record:
            yield json.dumps(record, separators=(",", ":")).encode()


def record(shape: int, number: int, fields: int = 10) -> bytes:
    """About 35 bytes a field. Records of one shape share their field names, and others do not."""
    return _record(shape, number % DISTINCT_RECORDS, fields)


@cache
def _record(shape: int, number: int, fields: int) -> bytes:
    names, dice = Random(shape), Random(number)
    return json.dumps({
        names.randbytes(9).hex(): dice.choice([dice.choice(WORDS), dice.randrange(10**6)])
        for _ in range(fields)
    }).encode()
