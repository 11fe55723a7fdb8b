import pytest

from support.server import Server


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def wire(server):
    with server.connect() as connection:
        yield connection
