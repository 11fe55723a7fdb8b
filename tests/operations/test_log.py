"""The log, as a collector reads it."""

import json
import subprocess
from datetime import datetime, timedelta

import pytest

from support.server import CUCKOOD, TIMEOUT_SECONDS, Server, free_port

pytestmark = [pytest.mark.sanitized, pytest.mark.exhaustive]


def failure_of(*options):
    result = subprocess.run(
        [CUCKOOD, "-p", str(free_port()), *options], capture_output=True, timeout=TIMEOUT_SECONDS
    )
    assert result.returncode == 1
    return result.stderr.decode()


def test_every_line_is_a_json_object():
    with Server("-vv", environment={"CUCKOOD_LOG_FORMAT": " JSON"}) as server:
        server.stats()
    entries = [json.loads(line) for line in server.log().splitlines()]
    assert {tuple(entry) for entry in entries} == {("time", "level", "message")}
    assert {entry["level"] for entry in entries} == {"info", "trace"}
    assert server.address in entries[0]["message"]
    assert datetime.fromisoformat(entries[0]["time"]).utcoffset() == timedelta(0)


def test_outside_text_cannot_break_a_json_line():
    entry = json.loads(failure_of("--log-format", "json", "-s", b'/absent/a"\\\n\xff%v'))
    assert entry["level"] == "error"
    assert r'"/absent/a\"\\\n\x' in entry["message"]


def test_a_bad_value_is_reported_in_the_format_asked_for():
    assert json.loads(failure_of("-m", "x", "--log-format", "json"))["level"] == "error"


def test_unknown_format_stops_the_start():
    assert '--log-format takes text or json, not "xml"' in failure_of("--log-format", "xml")
