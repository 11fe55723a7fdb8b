"""The real server, while libfaketime steps the wall clock that it sees."""

from pathlib import Path

import pytest

from support.bulk import set_request
from support.server import Server
from support.waiting import comes_true

HOUR = 3600


@pytest.fixture
def offset_file(tmp_path):
    (tmp_path / "offset").write_text("+0")
    return tmp_path / "offset"


@pytest.fixture
def server(offset_file):
    [library] = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    environment = {
        "LD_PRELOAD": str(library),
        "FAKETIME_TIMESTAMP_FILE": str(offset_file),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }
    with Server("-o", "idle_timeout=600", environment=environment) as running:
        yield running


@pytest.mark.parametrize("step", [HOUR, -HOUR])
def test_a_step_moves_dates_and_nothing_else(wire, offset_file, step):
    def seconds_left(key):
        reply = wire.ask(b"mg %s t\r\n" % key)
        return None if reply == b"EN\r\n" else int(reply.removeprefix(b"HD t"))

    start = int(wire.stats()["time"])
    for key, ttl in (b"brief", 1), (b"lifetime", 1800), (b"date", start + 1800):
        assert wire.ask(set_request(key, b"v", ttl)) == b"STORED\r\n"

    offset_file.with_suffix(".new").write_text(f"{step:+}")
    offset_file.with_suffix(".new").replace(offset_file)

    # The background sweep still runs, and the connection has not been taken for idle.
    assert comes_true(lambda: wire.stats()["reclaimed"] != "0")
    assert comes_true(lambda: seconds_left(b"brief") is None)
    stats = wire.stats()
    assert int(stats["time"]) == pytest.approx(start + step, abs=300)
    assert int(stats["uptime"]) < 300
    assert seconds_left(b"lifetime") == pytest.approx(1800, abs=300)
    assert seconds_left(b"date") == (None if step > 0 else pytest.approx(1800 + HOUR, abs=300))
