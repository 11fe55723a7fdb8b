"""The variables of Bitnami's image. None that asks for a login leaves the cache open."""

import pytest

from support.logins import admits, text_login
from support.server import CUCKOOD, Server, ServerFailed

pytestmark = [pytest.mark.sanitized, pytest.mark.exhaustive]


@pytest.fixture
def start(tmp_path):
    """Starts the server by the name that it has in the image."""
    (tmp_path / "memcached").symlink_to(CUCKOOD)

    def start(*options, program=tmp_path / "memcached", **variables):
        environment = {f"MEMCACHED_{name}": str(value) for name, value in variables.items()}
        return Server(*options, command=[program], environment=environment)

    return start


def test_they_give_their_settings_unless_the_command_line_does(start):
    with start("-t", "3", CACHE_SIZE=100, MAX_CONNECTIONS=77, THREADS=5, MAX_ITEM_SIZE=2097152,
               EXTRA_FLAGS=" -F  -o idle_timeout=9", LISTEN_ADDRESS="127.0.0.2") as server:
        settings = server.stats("settings")
    names = "maxbytes maxconns num_threads item_size_max flush_enabled idle_timeout inter".split()
    assert [settings[name] for name in names] == [
        str(100 << 20), "77", "3", "2097152", "no", "9", "127.0.0.2,127.0.0.1"]


def test_under_its_own_name_the_server_heeds_only_a_password(start):
    with start(program=CUCKOOD, CACHE_SIZE=100, USERNAME="", PASSWORD="") as server:
        assert server.stats()["limit_maxbytes"] == str(64 << 20)
    with start(program=CUCKOOD, PASSWORD="secret") as server, server.connect() as wire:
        assert wire.ask(b"get k\r\n") == b"CLIENT_ERROR unauthenticated\r\n"
        assert wire.ask(text_login(b"root secret")) == b"STORED\r\n"


def test_under_its_own_name_other_requests_for_protection_count_too(start, tmp_path, users):
    with start(program=CUCKOOD, EXTRA_FLAGS=f"-Y {users}") as server, server.connect() as wire:
        assert wire.ask(b"get k\r\n") == b"CLIENT_ERROR unauthenticated\r\n"
    (empty := tmp_path / "password").touch()
    with pytest.raises(ServerFailed, match="is empty"):
        start(program=CUCKOOD, PASSWORD_FILE=empty)


@pytest.mark.parametrize("saved", [b"a b:c", b"a b:c\n", b"\xef\xbb\xbf a b:c \r\n\r\n"])
def test_a_password_file_is_read_however_it_was_saved(start, tmp_path, users, saved):
    (file := tmp_path / "password").write_bytes(saved)
    with start("-Y", users, USERNAME="app", PASSWORD="unused", PASSWORD_FILE=file) as server:
        assert admits(server, b"app a b:c") and admits(server, b"alice opensesame")
        assert not admits(server, b"app unused")


@pytest.mark.parametrize("saved, cause", [
    (b"\n", "MEMCACHED_PASSWORD is empty"),
    (b"one\ntwo\n", "on one line"),
    ("secret".encode("utf-16"), "as UTF-8"),
    (None, "No such file"),
])
def test_a_bad_password_file_stops_the_start(start, tmp_path, saved, cause):
    if saved:
        (tmp_path / "password").write_bytes(saved)
    with pytest.raises(ServerFailed, match=cause):
        start(PASSWORD_FILE=tmp_path / "password")


@pytest.mark.parametrize("variables", [{"PASSWORD": ""}, {"PASSWORD_FILE": ""}, {"USERNAME": "app"},
                                       {"EXTRA_FLAGS": "-S"}])
def test_half_a_request_for_a_login_stops_the_start(start, variables):
    with pytest.raises(ServerFailed, match="MEMCACHED_(PASSWORD|SASL_PWDB)"):
        start(**variables)
