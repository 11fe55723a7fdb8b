"""How the soak test judges a change in p99."""

from benchmarks.compare.workload import Sample
from soak.drift import early_and_late_p99

WARM_UP = [Sample(9000)]
QUIET = [Sample(200)] * 4
STOLEN = [Sample(5000, stolen_share=0.2)] * 2


def test_the_probes_with_the_most_steal_time_are_left_out():
    assert early_and_late_p99(WARM_UP + QUIET * 2 + STOLEN + [Sample(250)] * 2) == (200, 250)


def test_a_slowdown_shows_beside_early_probes_that_the_host_disturbed():
    probes = WARM_UP + STOLEN + [Sample(200)] * 2 + QUIET + [Sample(900)] * 4
    assert early_and_late_p99(probes) == (200, 900)


def test_one_lucky_probe_does_not_stand_for_its_third():
    busy = [Sample(4000, stolen_share=0.05)] * 4
    assert early_and_late_p99(WARM_UP + [Sample(1000)] + busy[1:] + busy * 2) == (4000, 4000)
