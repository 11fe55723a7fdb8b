"""cuckood gives the replies that memcached 1.6.45 gave."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import conversation, replay
from support.server import IS_SANITIZED

pytestmark = pytest.mark.sanitized

CASES = conversation.load(Path(__file__).parent / "conversations")
BRIEF = {"recorded/framing.txt", "further/framing.txt"}  # These ask the most of the network code.
SERVERS_AT_ONCE = 6  # Some files mostly sleep, so more than there are cores.


@pytest.fixture(scope="module")
def runs(request):
    """Plays the selected cases ahead of their tests, with one server for each file and mode.

    Each process that runs one case plays them all, so pytest-xdist needs --dist loadfile.
    """
    selected = defaultdict(list)
    for item in request.session.items:
        if item.path == request.path and "mismatch" in item.fixturenames:
            case, bytewise = item.callspec.params["case"], item.callspec.params["bytewise"]
            selected[case.source, bytewise].append(case)
    with ThreadPoolExecutor(SERVERS_AT_ONCE) as pool:
        yield {
            (source, bytewise): pool.submit(replay.play_on_new_server, cases, bytewise)
            for (source, bytewise), cases in selected.items()
        }


@pytest.fixture
def mismatch(request, case, bytewise):
    if IS_SANITIZED:  # A finding must fail the case that caused it.
        return replay.play(case, request.getfixturevalue("server"), bytewise)
    return request.getfixturevalue("runs")[case.source, bytewise].result()[case]


@pytest.mark.parametrize("bytewise", [False, True], ids=["whole", "bytewise"])
@pytest.mark.parametrize("case", [
    pytest.param(case, id=case.name, marks=[] if case.source in BRIEF else pytest.mark.exhaustive)
    for case in CASES
])
def test_replies_are_those_of_memcached(mismatch):
    if mismatch:
        pytest.fail(mismatch, pytrace=False)


def test_every_recording_is_loaded():
    assert sum(case.source.startswith("recorded/") for case in CASES) == 295


@pytest.mark.parametrize(
    ("steps", "complaint"),
    [
        ([r"> get k\r\n", r"< EN\r\n"], r"expected 'EN\r\n', got 'END\r\n'"),
        ([r"> ma n N0 J7 v\r\n", r"< VA 1\r\n{8..9}\r\n"], r"expected '{8..9}\r\n'"),
        ([r"> mg a O1\r\nmg a O1\r\n", r"< EN O{=x}\r\nEN O{=y}\r\n"], "expected 'EN O{=y}"),
        ([r"> stats\r\n", r"~ STAT absent {#}\r\n"], "the listing lacks"),
        ([r"> mn\r\n", "closed"], "expected EOF"),
        ([r"> mn\r\n"], "after the last step"),
    ],
    ids=["reply", "range", "repeated-cas", "listing", "hang-up", "stray-output"],
)
def test_the_player_notices_a_wrong_expectation(server, steps, complaint):
    [case] = conversation.parse("\n".join(["case wrong", *steps]), "x")
    assert complaint in replay.play(case, server)
