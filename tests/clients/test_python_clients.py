"""Python's clients and Django's cache, with their default settings.

tests/wire takes pymemcache and pylibmc further.
"""

import bmemcached
import pylibmc
import pymemcache
import pytest
from django.core.cache.backends.memcached import PyLibMCCache, PyMemcacheCache

CLIENTS = {
    "pymemcache": lambda server: pymemcache.Client(("127.0.0.1", server.port)),
    "pylibmc": lambda server: pylibmc.Client([server.address]),
    "bmemcached": lambda server: bmemcached.Client([server.address]),
}


@pytest.fixture
def connect(server):
    clients = []

    def connected(name):
        clients.append(CLIENTS[name](server))
        return clients[-1]

    yield connected
    for client in clients:
        client.disconnect_all()


@pytest.fixture(params=[PyMemcacheCache, PyLibMCCache])
def django_cache(server, request):
    cache = request.param(server.address, {})
    yield cache
    cache.close()


def test_clients_share_a_counter(connect):
    clients = [connect(name) for name in CLIENTS]
    assert clients[0].set("count", b"10", noreply=False)
    assert [client.incr("count", 10) for client in clients] == [20, 30, 40]


@pytest.mark.parametrize("name", CLIENTS)
def test_a_client_reads_what_it_wrote_until_it_deletes_it(connect, name):
    client = connect(name)
    items = {f"key{n}": b"\xff\r\n%d" % n for n in range(500)}
    client.set_multi(items)
    assert client.get_multi([*items, "absent"]) == items
    client.delete_multi(list(items)[1:])
    assert client.get_multi(list(items)) == {"key0": items["key0"]}


def test_bmemcached_honours_conditions_on_writes(connect):
    client = connect("bmemcached")
    assert [client.replace("key", 1), client.add("key", 2)] == [False, True]
    assert client.add("key", 3) is False
    value, token = client.gets("key")
    assert [client.cas("key", [value], token), client.cas("key", 5, token)] == [True, False]
    assert client.get("key") == [2]


def test_bmemcached_gets_the_figures_that_the_datadog_check_needs(server, connect):
    client = connect("bmemcached")
    client.set("key", "value")
    client.get_multi(["absent", "key"])
    stats = client.stats()[server.address]
    assert [int(stats[name]) for name in ("get_hits", "cmd_get", "curr_items")] == [1, 2, 1]
    assert 0 < int(stats["bytes"]) < int(stats["limit_maxbytes"])
    assert client.stats("items")[server.address]["items:1:number"] == b"1"


def test_django_caches_objects_under_any_key(django_cache):
    items = {"caf\u00e9": {"rows": [1, 2]}, "nothing": None, "page": "x" * 200_000}
    assert django_cache.set_many(items) == []
    assert django_cache.get_many([*items, "absent"]) == items
    django_cache.clear()
    assert django_cache.get_many(items) == {}


def test_django_adds_counts_and_deletes(django_cache):
    assert [django_cache.add("count", 9), django_cache.add("count", 0)] == [True, False]
    assert [django_cache.incr("count"), django_cache.decr("count", 3)] == [10, 7]
    assert [django_cache.delete("count"), django_cache.delete("count")] == [True, False]
    with pytest.raises(ValueError):
        django_cache.incr("count")


def test_django_timeouts_of_none_zero_and_over_thirty_days_mean_what_they_say(django_cache):
    for key, timeout in {"forever": None, "not-at-all": 0, "a-year": 365 * 86400}.items():
        django_cache.set(key, 1, timeout)
    assert set(django_cache.get_many(["forever", "not-at-all", "a-year"])) == {"forever", "a-year"}
    assert django_cache.touch("forever", 0)
    assert django_cache.get("forever") is None
