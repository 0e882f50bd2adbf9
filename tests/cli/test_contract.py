"""Promises of the public interface that cut across commands."""

import json

import pytest

KERNELS = """
import time

def right(a, b):
    return a @ b

def right_but_slow(a, b):
    time.sleep(0.002)
    return a @ b

def wrong(a, b):
    return a[:, 1:] @ b[1:]

def approximate(a, b):
    return (a @ b) * 1.001

def wrong_on_large_results(a, b):
    return (a @ b).clip(-1000, 1000)
"""
WHOLE_NUMBERS = {name: {"fill": {"integers": [-3, 3]}} for name in "ab"}


@pytest.fixture
def matmul(kg):
    kg.write("k.py", KERNELS)

    def case(candidate="right", **keys):
        params = {"m": 5, "n": 7, "k": 9}
        return {"op": "matmul", "params": params, "candidate": f"k.py:{candidate}", **keys}

    return case


@pytest.mark.parametrize("original", [{}, {"original": "builtin:matmul_simple"}])
def test_probes_do_not_hold_a_tolerance_against_other_magnitudes(kg, matmul, original):
    cases = [
        matmul(name="atol", tolerance={"atol": 1e-3}, **original),
        matmul("approximate", name="approximate", tolerance={"atol": 0.1}, **original),
        matmul(name="exact", tolerance="exact", tensors=WHOLE_NUMBERS, **original),
    ]
    outcome = kg.gate(cases)
    assert (outcome.code, outcome.kinds("warning")) == (0, set()), outcome


def test_probes_still_catch_a_fault_under_a_tolerance(kg, matmul):
    outcome = kg.gate(matmul("wrong_on_large_results", tolerance={"atol": 0.1}))
    assert (outcome.code, outcome.case["findings"][0]["stage"]) == (1, "probe"), outcome


def test_a_right_candidate_may_be_slower_than_a_wrong_original(kg, matmul):
    case = matmul("right_but_slow", original="k.py:wrong")
    for flags, code in (((), 0), (("--fail-on", "slower"), 1)):
        outcome = kg.gate(case, "--time-budget", "60", *flags, timing=True)
        assert (outcome.code, outcome.case["timing"]["verdict"]) == (code, "slower"), outcome
        assert kg.run("verify", "report.json").code == 0


def test_a_time_budget_of_zero_gives_no_verdict(kg, matmul):
    case = matmul(original="builtin:matmul_simple")
    assert kg.gate(case, "--time-budget", "0", timing=True).code == 3


def test_verify_finds_the_tensors_from_another_folder(kg, matmul):
    kg.write("cases.json", matmul())
    flags = ("--no-timing", "--save", "tensors", "-o", "out/night/report.json")
    assert kg.run("gate", "cases.json", *flags).code == 0
    kg.folder /= "out"
    outcome = kg.run("verify", "night/report.json")
    assert outcome.code == 0, outcome
    assert "1 from saved tensors" in outcome.stdout


def test_list_takes_the_flags_that_change_cases(kg, matmul):
    kg.write("cases.json", matmul())
    flags = ("--seed", "7", "--candidate", "builtin:matmul_tiled", "--original", "builtin:x")
    (case,) = json.loads(kg.run("list", "cases.json", "--expand", *flags).stdout)
    assert (case["seed"], case["candidate"], case["original"]) == (7, *flags[3::2])


@pytest.mark.parametrize(("number", "code"), [(2**53 + 1, 2), (2**60, 0), (2**63 - 1, 0)])
def test_a_fill_never_rounds_an_integer(kg, number, code):
    x = {"shape": [1], "dtype": "i64", "fill": {"values": [number]}}
    tensors = {"x": x, "y": {"shape": [1], "role": "output"}}
    kg.write("cases.json", {"op": "custom", "tensors": tensors})
    assert kg.run("list", "cases.json").code == code


def test_a_report_may_give_a_kernel_by_name_alone(kg):
    report = {
        "schema": "kernelgate.report",
        "kernels": {"candidate": "k.c:f"},
        "cases": [{"id": "one", "status": "passed"}],
    }
    kg.write("made.json", report)
    shown = json.loads(kg.run("show", "made.json", "--format", "json").stdout)
    assert shown["kernels"]["candidate"]["spec"] == "k.c:f"


def test_bitwise_without_an_original_is_not_passed_in_silence(kg, matmul):
    outcome = kg.gate(matmul(bitwise=True))
    assert (outcome.code, outcome.kinds("warning")) == (3, {"original_unavailable"}), outcome


def test_tune_without_the_device_is_incomplete(kg, matmul):
    cases = [{"name": "tuning"}, {"name": "held", "held_out": True, "seed": 1}]
    suite = {"defaults": matmul(tune={"tile": [1, 2]}), "cases": cases}
    outcome = kg.gate(suite, "--device", "cuda:99", command="tune", timing=True)
    assert outcome.code == 3, outcome
