"""What a failure leaves to work with: its repro line, its tensors and its map."""

import shlex

import numpy as np
import pytest
from safetensors.numpy import load_file


@pytest.fixture
def two_outputs(twice):
    case = twice("faults.py:last_columns_wrong", params={"rows": 16, "cols": 32})
    case["tensors"]["sums"] = {"shape": ["rows"], "role": "output"}
    return case | {"reference": "faults.py:both", "original": "faults.py:both"}


def rerun(kg, outcome):
    _, _, file, *flags = shlex.split(outcome.case["repro"])
    return kg.gate(kg.folder / file, *flags)


def test_the_repro_line_goes_straight_to_the_probe(kg, twice):
    first = kg.gate(twice("faults.c:clamps"))
    again = rerun(kg, first)
    assert len(first.case["probes"]) > 1
    assert again.case["probes"] == [first.case["findings"][0]["probe"]]
    assert again.case["findings"] == first.case["findings"]
    assert again.case["repro"] == first.case["repro"]


def test_a_repro_line_that_passes_has_left_no_probe_out(kg, twice):
    case = twice("faults.c:plain")
    named = kg.gate(case, "--probe", "values 64 times as large").case["probes"]
    assert sorted(named) == sorted(kg.gate(case).case["probes"])


def test_the_repro_line_goes_straight_to_the_neighbours(kg, twice):
    first = kg.gate(twice("faults.c:plain", original=None), "--explore")
    again = rerun(kg, first)
    assert first.code == 1, "it ignores strides"
    assert again.case["findings"] == first.case["findings"]
    assert again.case["neighbours_explored"] <= len(first.case["findings"])


@pytest.mark.parametrize(
    ("neighbour", "words"), [("colls=3", '"cols"'), ("x transpose", '"x transposed"')]
)
def test_an_unknown_neighbour_is_an_error(kg, twice, neighbour, words):
    outcome = kg.gate(twice("faults.c:plain"), "--neighbour", neighbour)
    assert outcome.code == 2 and "--neighbour" in outcome.stderr and words in outcome.stderr


def saved(kg, outcome):
    finding = outcome.case["findings"][0]
    assert finding["saved"] in outcome.stdout
    return load_file(kg.folder / finding["saved"])


def test_save_keeps_the_failing_probes_tensors(kg, twice):
    outcome = kg.gate(twice("faults.c:clamps"), "--save", "saved")
    tensors = saved(kg, outcome)
    x = tensors["input.x"]
    assert x.max() > 50
    assert np.array_equal(tensors["candidate.out"], 2 * np.minimum(x, 50))
    assert np.array_equal(tensors["original.out"], 2 * x)
    assert np.array_equal(tensors["reference.out"], 2 * x.astype(float))
    errors = abs(tensors["candidate.out"] - tensors["reference.out"])
    assert np.array_equal(errors > tensors["budget.out"], x > 50)
    assert (tensors["tight_budget.out"] <= tensors["budget.out"]).all()
    assert kg.run("verify", "report.json").code == 0


def test_save_keeps_a_failing_neighbours_tensors(kg, twice):
    case = twice("faults.c:plain", original=None)
    outcome = kg.gate(case, "--neighbour", "cols=2, x transposed", "--save", "saved")
    tensors = saved(kg, outcome)
    assert np.array_equal(tensors["reference.out"], 2 * tensors["input.x"])
    assert tensors["candidate.out"].shape == (3, 2)


def test_save_keeps_the_inputs_of_a_crash(kg, twice):
    tensors = saved(kg, kg.gate(twice("faults.c:crashes_on_large_values"), "--save", "saved"))
    assert abs(tensors["input.x"]).max() > 50 and "candidate.out" not in tensors


@pytest.mark.parametrize("kernel", ["crashes", "overwrites"])
def test_a_saved_fault_of_the_declared_call_leaves_a_report_that_verifies(kg, twice, kernel):
    tensors = saved(kg, kg.gate(twice(f"faults.c:{kernel}"), "--save", "saved"))
    assert np.array_equal(tensors["reference.out"], 2 * tensors["input.x"])
    assert kg.run("verify", "report.json").code == 0


def test_a_failure_says_which_outputs_are_right(kg, two_outputs):
    (finding,) = kg.gate(two_outputs).case["findings"]
    assert finding["output"] == "out" and finding["message"].endswith("\nsums is right")


def test_the_map_is_shaded_by_error_over_budget(kg, two_outputs):
    outcome = kg.gate(two_outputs, "--save", "saved")
    shown, tensors = outcome.case["findings"][0]["map"], saved(kg, outcome)
    ratios = abs(tensors["candidate.out"] - tensors["reference.out"]) / tensors["budget.out"]
    bins = np.ceil(4 * np.log10(np.maximum(ratios, 0.01))).astype(int) + 8
    letters = np.array(list("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOP"))
    assert shown["shades"] == ["".join(row) for row in letters[bins]]
    assert len(set(shown["shades"][0])) > 6
    assert shown["candidate_errors"] == list(np.bincount(bins.ravel()))
    assert shown["original_errors"] == [16 * 32]
    assert (shown["down"], shown["across"]) == ("row", "column")


def test_the_map_of_an_exact_result_has_no_limit(kg, two_outputs):
    two_outputs["tensors"]["out"]["tolerance"] = "exact"
    shown = kg.gate(two_outputs, "--html", "page.html").case["findings"][0]["map"]
    assert "limit" not in shown and set(shown["shades"]) == {"a" * 24 + "P" * 8}
    assert "Largest error against the exact result" in (kg.folder / "page.html").read_text()
