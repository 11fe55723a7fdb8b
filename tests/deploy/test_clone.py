"""What a newcomer does: clone the last commit and type ./dev run, on a bare Debian."""

import time

from support.containers import BUILD_TIMEOUT_SECONDS, ROOT, Container, is_serving, podman
from support.programs import output_of
from support.server import free_port

# The repository may belong to the user who ran sudo.
CLONE = ["git", "clone", "--upload-pack=git -c safe.directory='*' upload-pack"]


def test_dev_run_installs_builds_and_serves(debian, use_as_a_cache, tmp_path):
    output_of(*CLONE, ROOT.as_uri(), tmp_path / "cuckood")
    port = free_port()
    options = ["--network=host", f"--volume={tmp_path / 'cuckood'}:/cuckood"]
    with Container(debian, "/cuckood/dev", "run", "-p", str(port), options=options) as container:
        deadline = time.monotonic() + BUILD_TIMEOUT_SECONDS
        while container.state()["Running"] and time.monotonic() < deadline and not is_serving(port):
            time.sleep(2)
        use_as_a_cache(port=port)
        assert "libgtest" not in container.run("dpkg-query", "--show")
        assert "policy-rc.d" not in container.run("ls", "/usr/sbin")
        podman("stop", container.id)
        assert container.state()["ExitCode"] == 0
