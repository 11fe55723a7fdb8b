"""libmemcached's conformance tool gives cuckood the marks that it gives memcached 1.6.45."""

import re
import subprocess

import pytest

from support.server import TIMEOUT_SECONDS

pytestmark = [pytest.mark.sanitized, pytest.mark.exhaustive]


def marks(server, protocol_option):
    """How many of its tests passed, and the names of the others."""
    report = subprocess.run(
        ["memccapable", "-h", "127.0.0.1", "-p", str(server.port), "-t", "10", protocol_option],
        capture_output=True,
        text=True,
        timeout=2 * TIMEOUT_SECONDS,
    ).stdout
    # A failure's mark goes to stderr, which leaves its name bare.
    tests = re.findall(r"((?:ascii|binary)(?: \w+)+) {2,}(\[pass\])?", report)
    failed = [name for name, mark in tests if not mark]
    return len(tests) - len(failed), failed


def test_text_protocol_passes_all_but_the_tests_that_want_surplus_words_refused(server):
    assert marks(server, "-a") == (25, ["ascii delete", "ascii delete noreply"])


def test_binary_protocol_passes_everything(server):
    assert marks(server, "-b") == (27, [])
