import tempfile
from pathlib import Path

import pytest

from support.sanitizers import variables_to_report_in
from support.server import IS_SANITIZED, Server


@pytest.fixture(autouse=True)
def no_sanitizer_findings():
    """Covers every process that the test starts, however it is started and however it ends."""
    if not IS_SANITIZED:
        yield
        return
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        folder = Path(name)
        folder.chmod(0o1777)  # A server may become another user.
        for variable, value in variables_to_report_in(folder).items():
            patch.setenv(variable, value)
        yield
        if reports := [report.read_text(errors="replace") for report in folder.iterdir()]:
            pytest.fail("\n".join(reports), pytrace=False)


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def wire(server):
    with server.connect() as connection:
        yield connection
