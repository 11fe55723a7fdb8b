"""The comparison with peers: how it judges, and that it runs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.compare.compression import Values
from benchmarks.compare.counts import read_profile
from benchmarks.compare.memory import MISS_RATIOS
from benchmarks.compare.report import drift_lines
from benchmarks.compare.rig import CUCKOOD, RELEASED, Rig
from benchmarks.compare.rounds import undisturbed
from benchmarks.compare.speed import CPU
from benchmarks.compare.suites import all_suites
from benchmarks.compare.traffic import MIXED
from benchmarks.compare.workload import Outcome, Sample
from support.server import BIN


def rounds(*values):
    return {number: Sample(value) for number, value in enumerate(values) if value}


def test_ratio_is_the_median_of_the_rounds_that_both_servers_finished():
    samples = {"cuckood": rounds(30, 8, 26, None), "memcached": rounds(10, 4, 10, 1)}
    outcome = Outcome(CPU[2], samples | {"Pogocache": rounds(20, None, 20, 20)})

    memcached, pogocache = outcome.ratios()

    assert (memcached.median, memcached.least, memcached.most) == (2.6, 2, 3)
    assert pogocache.median == pytest.approx(1.4)
    assert outcome.shortfalls() == ["against Pogocache"]


def test_few_misses_do_not_count_with_more_memory_or_with_failures():
    ours = Sample(0.1, peak_mib=80, failures=1)
    samples = {"cuckood": {0: ours}, "memcached": {0: Sample(0.2, peak_mib=70)}}
    shortfalls = Outcome(MISS_RATIOS[0], samples).shortfalls()
    assert shortfalls == ["requests failed", "over 1.05× memcached's memory"]


@pytest.mark.parametrize("ours, shortfalls", [(0.015, []), (0.025, ["over 0.02 above memcached"])])
def test_misses_are_judged_by_their_excess_when_memcached_has_none(ours, shortfalls):
    samples = {"cuckood": {0: Sample(ours)}, "memcached": {0: Sample(0)}}
    assert Outcome(MIXED[0], samples).shortfalls() == shortfalls


@pytest.mark.parametrize("now, drift", [
    ((97, 98, 96, 99, 97), 0.97), ((90, 90, 90, 90, 101), None), ((90, 90, 90), None),
    ((99.5,) * 5, None), ((110,) * 13 + (90,) * 2, 1.1),
])
def test_a_row_has_drifted_if_nearly_every_round_says_so(now, drift):
    samples = {"cuckood": rounds(*now), "released cuckood": rounds(*[100] * len(now))}
    assert Outcome(CPU[0], samples).drift() == drift


def test_a_row_with_too_few_rounds_is_not_said_to_be_unmoved():
    samples = {"cuckood": rounds(50, 50, 50), "released cuckood": rounds(100, 100, 100)}
    text = "".join(drift_lines([Outcome(CPU[0], samples)]))
    assert "Of 0 rows" in text and "Another 1 had too few rounds" in text


def test_a_release_is_left_out_only_of_the_suites_whose_feature_it_lacks(tmp_path):
    older = tmp_path / "cuckood"
    older.write_text("#!/bin/sh\necho --compress ext_path --disable-watch\n")
    older.chmod(0o755)

    def suites_without(program):
        rigs = [Rig(name, program, BIN / "cuckoo-bench") for name in (CUCKOOD, RELEASED)]
        suites = all_suites([], Values(tmp_path / "values", False))
        return [suite.name for suite in suites if suite.rigs_among(rigs) == rigs[:1]]

    assert suites_without(older) == ["handover", "moving"]
    assert suites_without(BIN / "cuckood") == []


def test_a_profile_gives_the_calls_to_allocators_from_everywhere():
    profile = ("events: Ir sysCount sysTime\nfn=(1) main\ncfn=(2) malloc\ncalls=3 0\n"
               "cfn=(3) free\ncalls=9 0\nfn=(3)\ncfn=(2)\ncalls=4 0\ntotals: 900 5 1\n")
    assert read_profile(profile) == {"instructions": 900, "calls": 5, "allocations": 7}


def test_a_round_that_the_host_disturbed_is_retaken_and_its_failures_kept():
    tries = iter([Sample(90, failures=2, stolen_share=0.03), Sample(100, stolen_share=0.005)])
    sample = undisturbed(lambda _: next(tries), seed=1)
    assert (sample.value, sample.set_aside, sample.failures) == (100, (90,), 2)


def test_each_try_has_its_own_seed_and_the_last_stands_if_all_are_disturbed():
    sample = undisturbed(lambda seed: Sample(seed, stolen_share=0.5), seed=1)
    assert (sample.set_aside, sample.value, sample.is_disturbed) == ((1, 1001, 2001), 3001, True)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it pins to two cores")
def test_trace_is_compared_with_memcached_and_reported(tmp_path):
    # The second half reads 100 keys again and 100 new ones.
    keys = [*range(200), *range(100, 300)]
    (tmp_path / "tiny.csv").write_text("".join(f"0,{key},20,100,0,get,0\n" for key in keys))
    command = [sys.executable, "-m", "benchmarks.compare", "traces"]

    subprocess.run(
        [*command, "--trace", tmp_path, "--out", tmp_path],
        env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])},
        check=True,
        timeout=120,
    )

    samples = json.loads((tmp_path / "results.json").read_text())["workloads"]["trace-tiny"]
    assert [each[0]["value"] for each in samples["samples"].values()] == [0.5, 0.5]
    assert "**1.00×** memcached" in (tmp_path / "results.md").read_text()
    assert "the trace tiny" in (tmp_path / "results.md").read_text()
