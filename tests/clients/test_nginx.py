"""nginx's memcached module serves pages straight from the cache."""

import subprocess
from contextlib import closing
from http.client import HTTPConnection

import pytest

from support.programs import comes_true
from support.server import TIMEOUT_SECONDS, free_port

CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path .;
    fastcgi_temp_path .;
    proxy_temp_path .;
    scgi_temp_path .;
    uwsgi_temp_path .;
    server {
        listen 127.0.0.1:%d;
        location / {
            set $memcached_key $uri;
            memcached_pass %s;
        }
    }
}
"""


@pytest.fixture
def fetch(server, tmp_path):
    port = free_port()
    (tmp_path / "nginx.conf").write_text(CONFIGURATION % (port, server.address))

    def status_and_body(path):
        with closing(HTTPConnection("127.0.0.1", port, TIMEOUT_SECONDS)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read()

    with subprocess.Popen(["/usr/sbin/nginx", "-p", tmp_path, "-c", "nginx.conf"]) as nginx:
        try:
            assert comes_true((tmp_path / "nginx.pid").exists)  # Written once it listens.
            yield status_and_body
        finally:
            nginx.kill()


@pytest.mark.parametrize("path", ["/index.html", "/a%20b"])
def test_a_cached_page_is_served(wire, fetch, path):
    page = b"<p>END\r\n</p>" * 20_000
    assert wire.ask(b"ms %s %d\r\n%s\r\n" % (path.encode(), len(page), page)) == b"HD\r\n"
    assert fetch(path) == (200, page)


def test_a_miss_is_not_found(fetch):
    status, _ = fetch("/absent")
    assert status == 404
