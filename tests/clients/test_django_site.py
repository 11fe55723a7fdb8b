"""A Django site that keeps its sessions in three nodes, with pymemcache's defaults."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from random import Random

import django
from django.conf import settings
from django.http import HttpResponse
from django.test import Client
from django.urls import path

from support.bulk import store_all
from support.handover import replace_in_place
from support.server import Server


def log_in(request):
    request.session["user"] = request.GET["user"]
    return HttpResponse()


def log_out(request):
    request.session.flush()
    return HttpResponse()


class Site:
    urlpatterns = [path("in", log_in), path("out", log_out),
                   path("me", lambda request: HttpResponse(request.session.get("user", "")))]


def browse_until(is_over, seed):
    """Returns the number of pages seen. A cookie that was logged out is tried again later."""
    random, browser, users, pages = Random(seed), Client(), {}, 0
    while not is_over.is_set() or pages < 100:
        browser.cookies.clear()
        if not users or random.random() < 0.1:
            browser.get("/in", {"user": f"user{pages}"})
            users[browser.cookies["sessionid"].value] = f"user{pages}"
            continue
        browser.cookies["sessionid"] = cookie = random.choice(list(users))
        assert browser.get("/me").content.decode() == users[cookie]
        pages += 1
        if random.random() < 0.05:
            browser.get("/out")
            users[cookie] = ""
    return pages


def test_its_nodes_are_upgraded_in_turn_and_it_loses_no_session(caplog):
    nodes = [Server() for _ in range(3)]
    settings.configure(
        SECRET_KEY="test", ROOT_URLCONF=Site, ALLOWED_HOSTS=["testserver"], LOGGING_CONFIG=None,
        MIDDLEWARE=["django.contrib.sessions.middleware.SessionMiddleware"],
        SESSION_ENGINE="django.contrib.sessions.backends.cache",
        CACHES={"default": {"BACKEND": "django.core.cache.backends.memcached.PyMemcacheCache",
                            "LOCATION": [node.address for node in nodes]}})
    django.setup()
    is_over = threading.Event()
    try:
        with ThreadPoolExecutor(4) as visitors, caplog.at_level(logging.WARNING):
            visits = [visitors.submit(browse_until, is_over, seed) for seed in range(4)]
            try:
                for number, node in enumerate(nodes):
                    with node.connect() as wire:
                        store_all(wire, b"page", range(150_000), 273)
                    nodes[number] = replace_in_place(node, "-m", "128")
            finally:
                is_over.set()
            print(sum(visit.result() for visit in visits), "pages")
        assert any(node.stats()["handover_keys_pulled"] != "0" for node in nodes)
        assert caplog.records == []
    finally:
        for node in nodes:
            node.stop()
