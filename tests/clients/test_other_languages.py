"""Clients in PHP, Ruby, JavaScript, Java and Perl, with their default settings.

Each has a driver that takes the same tour and prints `step: outcome` lines. It starts by reading
a value written with the meta protocol, and ends by leaving one.
"""

from pathlib import Path

import pytest

from support.items import seconds_left, value_of
from support.programs import output_of

DRIVERS = Path(__file__).parent / "drivers"
PHP = ["php", DRIVERS / "memcached.php"]
JAVA = ["java", "-cp", "/usr/share/java/spymemcached.jar", DRIVERS / "Spymemcached.java"]

TOUR = {
    "version": "1.6.45",
    "greeting": "hello",
    "miss": "true",
    "add": "true",
    "add again": "false",
    "replace": "true",
    "cas": "true",
    "cas again": "false",
    "touch": "true",
    "multi-get": "1,2",
    "increment": "100",
    "decrement": "42",
    "delete": "true",
    "delete again": "false",
    "large value": "true",
    "stats": "1.6.45",
}
OLD_API = ["version", "cas", "cas again"]

# The command, what follows the host and port, and the steps for which the client has no call.
CLIENTS = {
    "php": (PHP, [], []),
    "php-binary": (PHP, ["binary"], []),
    "dalli": (["ruby", DRIVERS / "dalli.rb"], [], []),
    "memjs": (["node", DRIVERS / "memjs.js"], [], OLD_API),
    "spymemcached": (JAVA, [], []),
    "spymemcached-binary": (JAVA, ["binary"], []),
    "cache-memcached": (["perl", DRIVERS / "cache_memcached.pl"], [], [*OLD_API, "touch"]),
}


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_completes_the_tour(server, wire, client):
    command, options, lacking = CLIENTS[client]
    assert wire.ask(b"ms greeting 5\r\nhello\r\n") == b"HD\r\n"

    printed = output_of(*command, "127.0.0.1", str(server.port), *options)

    assert printed.splitlines() == [f"{step}: {TOUR[step]}" for step in TOUR if step not in lacking]
    assert 900 < seconds_left(wire, b"word") <= 1000
    assert value_of(wire, b"farewell") == b"goodbye"


def visit(server, session, *options):
    return int(output_of("php", DRIVERS / "session.php", server.address, session, *options))


def test_php_sessions_last_from_request_to_request_until_destroyed(server):
    assert [visit(server, "alice"), visit(server, "bob"), visit(server, "alice")] == [1, 1, 2]
    assert [visit(server, "alice", "destroy"), visit(server, "alice")] == [3, 1]


def test_a_php_session_cannot_start_while_another_request_holds_its_lock(server, wire):
    assert wire.ask(b"ms memc.sess.key.lock.alice 1\r\n1\r\n") == b"HD\r\n"
    with pytest.raises(RuntimeError, match="Unable to clear session lock record"):
        visit(server, "alice")
