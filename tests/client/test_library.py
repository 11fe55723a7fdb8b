"""The installed library, used by a project outside the checkout."""

import shutil
import subprocess
from pathlib import Path

from support.server import BIN, Server

TOUR = """\
set: true
add refused: true
replace refused: true
joined: true
get: spears 7
cas: true
stale cas: true
increment: 15
decrement: 0
too large: the server answered "SERVER_ERROR object too large for cache"
expired: true
pipelined bytes: 20000000
get_many: 1000
stats: true
prefix deleted: true
looked inside: true
watched: true
flushed: true
"""


def test_installed_library_builds_works_and_reconnects(server, tmp_path):
    prefix, source, build = tmp_path / "prefix", tmp_path / "source", tmp_path / "build"
    shutil.copytree(Path(__file__).with_name("consumer"), source)
    # A library that was built with sanitizers needs their runtime.
    settings = (BIN.parent / "CMakeCache.txt").read_text()
    sanitizers = settings.split("CUCKOOD_SANITIZE:STRING=")[1].splitlines()[0]
    flags = f"-DCMAKE_CXX_FLAGS=-fsanitize={sanitizers}" if sanitizers else "-DCMAKE_CXX_FLAGS="
    for arguments in (
        ["--install", BIN.parent, "--prefix", prefix, "--component", "client"],
        ["-G", "Ninja", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}", flags],
        ["--build", build],
    ):
        subprocess.run(["cmake", *arguments], check=True, timeout=300)

    with subprocess.Popen(
        [build / "tour", server.address], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as tour:
        assert "".join(tour.stdout.readline() for _ in TOUR.splitlines()) == TOUR
        server.stop()
        with Server(port=server.port):
            assert tour.communicate("\n", timeout=60)[0] == "reconnected: true\n"
