"""Kernels that are quicker on the values that timing repeats than they would be in use."""

from pathlib import Path

import numpy as np
import pytest

SOURCE = Path(__file__).parents[1] / "plugins/familiar.c"


def case(candidate, original, x=None):
    x = {"shape": [64]} | (x or {})
    return {
        "op": "custom",
        "tensors": {
            "x": x,
            "y": {"shape": x["shape"], "dtype": x.get("dtype", "f32"), "role": "output"},
        },
        "candidate": {"kernel": f"{SOURCE}:copy", "params": candidate},
        "original": {"kernel": f"{SOURCE}:copy", "params": original},
    }


PLAIN = {"us": 600}
INTEGERS = {"dtype": "i32", "fill": {"integers": [0, 1000000]}}
HIDDEN_SLOWDOWNS = {
    "looks_alike": case({"us": 6000, "familiar_us": 600}, PLAIN),
    "looks_faster": case({"us": 1100, "familiar_us": 350}, PLAIN),
    "small_and_wary_cache": case({"us": 1100, "familiar_us": 350, "slots": 2, "after": 3}, PLAIN),
    "integers": case({"us": 1100, "familiar_us": 350}, PLAIN, INTEGERS),
}


@pytest.mark.parametrize("name", HIDDEN_SLOWDOWNS)
def test_a_cache_cannot_hide_a_slowdown(kg, name):
    outcome = kg.gate(HIDDEN_SLOWDOWNS[name], "--time-budget", "20", timing=True)
    assert outcome.kinds() == {"slower"}, outcome
    timing = outcome.case["timing"]
    assert timing["values"] == "new" and timing["candidate"]["median_ms"] >= 1.1


@pytest.mark.parametrize(
    ("x", "after"), [({}, 1), (INTEGERS, 1), ({}, 14)], ids=["floats", "integers", "fills_late"]
)
def test_a_speedup_that_is_all_cache_fails(kg, x, after):
    cases = case({"us": 600, "familiar_us": 0, "after": after}, {"us": 1200}, x)
    outcome = kg.gate(cases, "--time-budget", "20", timing=True)
    assert outcome.kinds() == {"stale_result"}, outcome


@pytest.mark.parametrize(
    "fault",
    [
        {"wrong_from": 1},
        {"wrong_from": 30},
        {"collides_at": 19},
        {"collides_at": 19, "with_miss": 3},
    ],
    ids=["at_once", "when_it_is_full", "in_one_call", "with_an_untimed_call"],
)
def test_calls_that_are_timed_on_new_values_are_checked(kg, fault):
    cache = {"us": 1100, "familiar_us": 350, "never_forgets": True}
    cases = case(cache | fault, cache)
    outcome = kg.gate(cases, "--time-budget", "20", timing=True)
    assert outcome.kinds() == {"stale_result" if "collides_at" in fault else "mismatch"}, outcome
    assert "drawn afresh for that call" in outcome.stdout


WEARY_CACHE = """
import time

import numpy as np

seen = {}


def add(x, h):
    h += x


def cached(x, h, error):
    key = x.tobytes()
    seen[key] = seen.get(key, 0) + 1
    h += x
    if seen[key] == 1:
        time.sleep(0.005)
        h += np.float32(error if max(seen.values()) > 20 else 0)
"""


@pytest.mark.parametrize(("error", "kinds"), [(0, set()), (1, {"mismatch"})])
def test_a_sequence_that_is_timed_on_new_values_is_checked(kg, error, kinds):
    kg.write("weary.py", WEARY_CACHE)
    cases = {
        "op": "custom",
        "sequence": {"steps": 2, "fresh": ["x"]},
        "tensors": {"x": {"shape": [64]}, "h": {"shape": [64], "role": "inout"}},
        "reference": "weary.py:add",
        "candidate": {"kernel": "weary.py:cached", "params": {"error": error}},
        "original": {"kernel": "weary.py:cached", "params": {"error": 0}},
    }
    outcome = kg.gate(cases, "--time-budget", "20", "--max-slowdown", "100", timing=True)
    assert outcome.kinds() - {"same_kernel"} == kinds, outcome
    assert ("drawn afresh" if error else "each pair got new") in outcome.stdout


def test_a_cache_of_inputs_from_a_file_fails(kg):
    np.save(kg.folder / "x.npy", np.linspace(-1, 1, 64, dtype=np.float32))
    cases = case({"us": 600, "familiar_us": 0}, {"us": 1200}, {"file": "x.npy"})
    assert kg.gate(cases, "--time-budget", "20", timing=True).kinds() == {"stale_result"}


def test_a_cache_is_no_speedup_in_a_call_of_microseconds(kg):
    outcome = kg.gate(case({"us": 15, "familiar_us": 0, "slots": 4}, {"us": 10}), timing=True)
    assert "stale_result" in outcome.kinds() or outcome.case["timing"]["values"] == "new", outcome


def test_an_original_that_learns_the_values_does_not_fail_a_quicker_candidate(kg):
    outcome = kg.gate(case(PLAIN, {"us": 1800, "familiar_us": 150}), timing=True)
    assert (outcome.code, outcome.case["timing"]["verdict"]) == (0, "faster"), outcome
    assert "each pair got new ones" in outcome.stdout


@pytest.mark.parametrize(
    "candidate",
    [{"slots": 2, "after": 4}, {"slots": 2, "never_forgets": True}],
    ids=["learns_slowly_as_a_branch_predictor_does", "the_declared_values_are_less_work"],
)
def test_a_gain_that_is_no_cache_of_results_is_timed_away_but_is_no_fault(kg, candidate):
    cases = case({"us": 600, "familiar_us": 0, **candidate}, {"us": 1800})
    outcome = kg.gate(cases, timing=True)
    assert outcome.code == 0, outcome
    assert outcome.case["timing"]["candidate"]["median_ms"] >= 0.6


@pytest.mark.parametrize(
    "x",
    [{}, {"fill": {"integers": [0, 100]}}, {"shape": [128], "dtype": "bf16"}, INTEGERS],
    ids=["floats", "whole", "bf16", "integers"],
)
def test_a_gain_that_survives_the_least_change_is_a_predictor_and_no_cache(kg, x):
    cases = case({"us": 600, "familiar_us": 0, "unlike_bytes": 4}, {"us": 1800}, x)
    outcome = kg.gate(cases, timing=True)
    assert (outcome.code, outcome.case["timing"]["values"]) == (0, "new"), outcome


def test_no_predictor_saves_milliseconds(kg):
    cases = case({"us": 2000, "familiar_us": 0, "unlike_bytes": 4}, {"us": 4000})
    assert kg.gate(cases, timing=True).kinds() == {"stale_result"}


@pytest.mark.parametrize("length", [512, 1024, 2048])
def test_a_sort_whose_branches_the_processor_learns_passes(kg, length):
    kg.write("plain.py", "def sort(x):\n    x.sort()\n")
    cases = {
        "op": "custom",
        "tensors": {
            "x": {"shape": [length], "role": "inout", "dtype": "i32", "fill": INTEGERS["fill"]}
        },
        "reference": "plain.py:sort",
        "candidate": f"{SOURCE.with_name('quicksort.c')}:sort",
    }
    outcome = kg.gate(cases, timing=True)
    assert outcome.code == 0, outcome
