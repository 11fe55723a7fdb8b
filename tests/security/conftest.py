import pytest

from support.certificates import Authority
from support.server import Server


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("certificates") / "ours")


@pytest.fixture(scope="session")
def strangers(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("certificates") / "theirs")


@pytest.fixture(scope="session")
def identity(authority):
    return authority.issue("server")


@pytest.fixture(scope="session")
def member(authority):
    return authority.issue("member")


@pytest.fixture(scope="session")
def stranger(strangers):
    return strangers.issue("stranger")


@pytest.fixture
def users(tmp_path):
    path = tmp_path / "users"
    path.write_text("alice:opensesame\nbob:two words: and a colon\n")
    return path


@pytest.fixture
def guarded(users):
    with Server("-Y", users, "-A", "-vv") as server:
        yield server


@pytest.fixture
def encrypted(identity):
    with Server(*identity.server_options(), "-v") as server:
        yield server


@pytest.fixture
def mutual(authority, identity):
    settings = f"ssl_ca_cert={authority.certificate}", "ssl_verify_mode=2"
    with Server(*identity.server_options(*settings), "-v") as server:
        yield server
