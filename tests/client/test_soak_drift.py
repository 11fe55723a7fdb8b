"""How the soak test judges a change in p99."""

from benchmarks.compare.workload import Sample
from soak.drift import early_and_late_p99

WARM_UP = [Sample(9000)]
QUIET = [Sample(200)] * 3
STOLEN = Sample(5000, stolen_share=0.2)


def test_probes_that_the_host_disturbed_are_left_out():
    assert early_and_late_p99(WARM_UP + QUIET * 2 + [STOLEN, Sample(250), STOLEN]) == (200, 250)


def test_a_slowdown_shows_beside_early_probes_that_the_host_disturbed():
    probes = WARM_UP + [STOLEN, Sample(200), STOLEN] + QUIET + [Sample(900)] * 3
    assert early_and_late_p99(probes) == (200, 900)


def test_disturbed_probes_count_if_there_are_no_others():
    assert early_and_late_p99(WARM_UP + QUIET * 2 + [STOLEN] * 3) == (200, 5000)
