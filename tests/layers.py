"""Checks that includes between folders run one way. `./dev lint` runs it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A folder may include those before it in its own list. So no includes can form a cycle.
LAYERS = {
    "store": ["store/base", "store/memory", "store/codec", "store/index", "store/item",
              "store/eviction", "store/shard", "store/reclaim", "store/engine", "store/values",
              "store/scan", "store/snapshot", "store/handover", "store/compression",
              "store/flash", "store"],
    "protocol": ["protocol/tls", "protocol/model", "protocol/text", "protocol/binary", "protocol"],
    "server": ["server/os", "server/config", "server/security", "server/stats", "server/service",
               "server/moving", "server/report", "server/session", "server/net", "server/handover",
               "server/app", "server"],
    "client": ["client/library", "client/terminal", "client/traffic", "client/bench", "client/cli"],
}
# What it may include from other lists. The rest of store/ is private.
FOREIGN = {
    "server": ["store/base", "store", *LAYERS["protocol"]],
    "client": LAYERS["protocol"],
}
# Only the store's root may include these, so that each can be taken out alone.
FEATURES = ["store/compression", "store/flash"]


def mistakes(root: Path) -> Iterator[str]:
    for top, layers in LAYERS.items():
        for path in sorted((root / top).rglob("*.[ch]pp")):
            source = path.relative_to(root)
            if (folder := str(source.parent)) not in layers:
                yield f"{source}: {folder}/ has no place in tests/layers.py"
                continue
            allowed = layers[:layers.index(folder) + 1] + FOREIGN.get(top, [])
            if folder != "store":
                allowed = [each for each in allowed if each == folder or each not in FEATURES]
            for bracket, name in re.findall(r'^\s*#\s*include\s*(["<])(.+?)[">]',
                                            path.read_text(), re.MULTILINE):
                is_ours = bracket == '"' or (root / name).is_file()
                if is_ours and str(Path(name).parent) not in allowed:
                    yield f"{source}: {folder}/ may not include {name}"


if __name__ == "__main__":
    sys.exit("\n".join(mistakes(Path())) or None)
