"""cuckood gives the replies that memcached 1.6.45 gave."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import conversation, replay
from support.server import Server

CASES = conversation.load(Path(__file__).parent / "conversations")
SERVERS_AT_ONCE = 6  # Some files mostly sleep, so more than there are cores.


@pytest.fixture(scope="module")
def runs(request):
    """Plays the selected cases ahead of their tests, with one server for each file and mode."""
    selected = defaultdict(list)
    for item in request.session.items:
        if item.path == request.path and "runs" in item.fixturenames:
            case, bytewise = item.callspec.params["case"], item.callspec.params["bytewise"]
            selected[case.source, bytewise].append(case)
    with ThreadPoolExecutor(SERVERS_AT_ONCE) as pool:
        yield {
            (source, bytewise): pool.submit(replay.play_on_new_server, cases, bytewise)
            for (source, bytewise), cases in selected.items()
        }


@pytest.mark.parametrize("bytewise", [False, True], ids=["whole", "bytewise"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_replies_are_those_of_memcached(runs, case, bytewise):
    if mismatch := runs[case.source, bytewise].result()[case]:
        pytest.fail(mismatch, pytrace=False)


def test_every_recording_is_loaded():
    assert sum(case.source.startswith("recorded/") for case in CASES) == 295


@pytest.fixture(scope="module")
def mismatch_of():
    with Server() as server:
        yield lambda steps: replay.play(*conversation.parse(f"case wrong\n{steps}", "x"), server)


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
def test_the_player_notices_a_wrong_expectation(mismatch_of, steps, complaint):
    assert complaint in mismatch_of("\n".join(steps))
