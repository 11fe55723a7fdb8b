"""How the soak test judges a change in a figure."""

from soak.drift import early_and_late

WARM_UP = [9000]


def test_a_slowdown_shows():
    assert early_and_late(WARM_UP + [200] * 4 + [400] * 4 + [900] * 4) == (200, 900)


def test_one_cycle_does_not_stand_for_its_third():
    assert early_and_late(WARM_UP + [50, 400, 400] + [400] * 5 + [5000]) == (400, 400)
