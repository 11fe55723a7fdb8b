import pytest

from support.binary import BinaryWire
from support.server import IS_SANITIZED, Server


# A leak shows only when the server exits, and must fail the test that caused it.
@pytest.fixture(scope="function" if IS_SANITIZED else "module")
def shared_server():
    with Server() as running:
        yield running


@pytest.fixture
def server(shared_server):
    """Emptied, not restarted: there are hundreds of these tests."""
    with shared_server.connect() as wire:
        assert wire.ask(b"flush_all\r\n") == b"OK\r\n"
        assert wire.ask(b"stats reset\r\n") == b"RESET\r\n"
    return shared_server


@pytest.fixture(params=[False, True], ids=["whole", "bytewise"])
def binary(server, request):
    with server.connect() as wire:
        yield BinaryWire(wire, bytewise=request.param)
