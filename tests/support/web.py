"""Asks a loopback port for a page."""

import contextlib
import http.client

from support.server import TIMEOUT_SECONDS


def fetch(port: int, path: str, method: str = "GET", host: str = "127.0.0.1") -> tuple[int, str]:
    """The status and the body."""
    with contextlib.closing(http.client.HTTPConnection(host, port, TIMEOUT_SECONDS)) as connection:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()
