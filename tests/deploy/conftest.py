import contextlib
import os

import pytest
import yaml
from pymemcache.client.base import Client

from support.containers import ROOT, bare_debian, build_image, podman
from support.programs import output_of
from support.server import TIMEOUT_SECONDS

DOCKERFILE = ROOT / "docker/Dockerfile"


@pytest.fixture(scope="session")
def debian():
    return bare_debian()


@pytest.fixture(scope="session")
def image(request):
    """Built from the real Dockerfile, unless CUCKOOD_TEST_IMAGE names one that is ready."""
    if ready := os.environ.get("CUCKOOD_TEST_IMAGE"):
        yield ready
        return
    base = request.getfixturevalue("debian")
    # With layers, so that the minimal image need not be compiled again.
    name = build_image("localhost/cuckood-test", DOCKERFILE, ROOT, base, "--layers")
    yield name
    podman("rmi", name)


@pytest.fixture(scope="session")
def minimal_image(image, debian):
    name = build_image(f"{image}-minimal", DOCKERFILE, ROOT, debian, "--layers", "--target=minimal")
    yield name
    podman("rmi", name)


@pytest.fixture
def use_as_a_cache():
    """The main job, done by a real client."""

    def use(host="127.0.0.1", port=11211):
        client = Client((host, port), default_noreply=False, timeout=TIMEOUT_SECONDS)
        with contextlib.closing(client):
            items = {f"fruit:{number}": b"%d" % number * 50 for number in range(1000)}
            assert client.set_many(items) == []
            assert client.get_many([*items, "absent"]) == items
            _, cas = client.gets("fruit:1")
            assert client.cas("fruit:1", b"41", cas)
            assert client.incr("fruit:1", 1) == 42

    return use


@pytest.fixture(scope="session")
def compose():
    """The services of the Compose file, once docker-compose has accepted it."""
    file = ROOT / "docker/compose/compose.yaml"
    settled = output_of("docker-compose", "--file", file, "--profile", "load", "config")
    return yaml.safe_load(settled)["services"]
