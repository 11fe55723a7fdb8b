"""nginx's memcached module serves pages straight from the cache."""

import pytest

from support.programs import running
from support.server import free_port
from support.waiting import comes_true
from support.web import fetch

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
def nginx_port(server, tmp_path):
    port = free_port()
    (tmp_path / "nginx.conf").write_text(CONFIGURATION % (port, server.address))
    with running("/usr/sbin/nginx", "-p", tmp_path, "-c", "nginx.conf"):
        assert comes_true((tmp_path / "nginx.pid").exists)  # Written once it listens.
        yield port


@pytest.mark.parametrize("path", ["/index.html", "/a%20b"])
def test_a_cached_page_is_served(wire, nginx_port, path):
    page = "<p>END\r\n</p>" * 20_000
    assert wire.ask(f"ms {path} {len(page)}\r\n{page}\r\n".encode()) == b"HD\r\n"
    assert fetch(nginx_port, path) == (200, page)


def test_a_miss_is_not_found(nginx_port):
    status, _ = fetch(nginx_port, "/absent")
    assert status == 404
