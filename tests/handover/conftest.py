import pytest

from support.handover import key_options


@pytest.fixture
def key(tmp_path):
    return key_options(tmp_path)
