"""A C reference takes f64 alone, so it cannot be its own witness."""

from pathlib import Path

import pytest
from repository import Repository

SOURCE = Path(__file__).with_name("c_reference.c")
SHAPE = [16, 32]


def case(reference, candidate, fill="normal", **keys):
    return {
        "op": "custom",
        "reference": f"{SOURCE}:{reference}_reference",
        "candidate": f"{SOURCE}:{candidate}",
        "tensors": {
            "x": {"shape": SHAPE, "fill": fill},
            "position": {"shape": SHAPE[:1], "dtype": "i32", "fill": {"integers": [0, 4096]}},
            "out": {"shape": SHAPE, "role": "output"},
        },
    } | keys


@pytest.mark.parametrize("original", [None, f"{SOURCE}:turn_plainly"], ids=["alone", "original"])
def test_an_angle_made_from_an_integer_may_be_rounded(kg, original):
    turns = [case("turn", "turn", original=original, name=f"s{n}", seed=n) for n in range(8)]
    outcome = kg.gate(turns)
    assert outcome.code == 0 and not outcome.kinds("warning"), outcome


@pytest.mark.parametrize(
    ("reference", "candidate", "kind"),
    [
        ("softplus", "softplus_naively", "non_finite"),
        ("softplus", "softplus_clamped", "mismatch"),
        ("relu", "relu_swallowing", "swallowed_nan"),
        ("turn", "turn_table_one_short", "mismatch"),
    ],
)
def test_a_gross_fault_on_a_probe_needs_no_original(kg, reference, candidate, kind):
    cases = case(reference, candidate)
    outcome = kg.gate(cases)
    assert outcome.kinds() == {kind}, outcome
    assert kg.gate(cases | {"probes": False}).code == 0


@pytest.mark.parametrize(
    ("reference", "candidate"),
    [
        ("softplus_naive", "softplus_naively"),
        ("gap_expanded", "gap_expanded"),
        ("choice", "choice"),
        ("kicked", "kicked"),
    ],
    ids=["overflows", "cancels", "ties", "chaotic"],
)
def test_the_reference_written_in_f32_passes(kg, reference, candidate):
    outcome = kg.gate(case(reference, candidate))
    assert outcome.code == 0, outcome


@pytest.mark.parametrize(
    ("reference", "candidate"), [("scale", "scale_with_ten_epsilons"), ("steps", "steps_coarse")]
)
def test_what_is_no_rounding_to_f64_widens_no_budget(kg, reference, candidate):
    assert kg.gate(case(reference, candidate, probes=False)).kinds() == {"mismatch"}


@pytest.mark.parametrize("op", ["steps", "series"])
def test_a_reference_may_depend_on_rounding_to_the_nearest(kg, op):
    outcome = kg.gate(case(op, op, {"uniform": [-2, 2]}))
    assert outcome.code == 0 and not outcome.case["findings"], outcome


@pytest.mark.parametrize(("kernel", "code"), [("filter", 0), ("filter_too_loud", 1)])
def test_an_original_may_err_as_far_as_roundings_could_go(kg, kernel, code):
    signal = {"x": {"shape": [4096]}, "out": {"shape": [4096], "role": "output"}}
    keys = {"tensors": signal, "params": {"damping": 0.033}, "original": f"{SOURCE}:{kernel}"}
    outcome = kg.gate(case("filter", kernel, **keys))
    assert outcome.code == code, outcome
    assert outcome.case["outputs"]["out"]["candidate_vs_fp64_sample"]["tight_score"] > 2


@pytest.mark.parametrize(
    ("kernel", "status"), [("filter", "passed"), ("filter_too_loud", "failed")]
)
def test_rounded_coefficients_need_no_original_to_vouch_for_them(kg, kernel, status):
    signal = {"x": {"shape": [4096]}, "out": {"shape": [4096], "role": "output"}}
    dampings = {"damping": [0.017, 0.029, 0.033, 0.041, 0.058]}
    cases = kg.gate(case("filter", kernel, tensors=signal, matrix=dampings)).report["cases"]
    assert [each["status"] for each in cases] == [status] * 5


def test_negligible_elements_do_not_excuse_a_gross_fault(kg):
    row = {"x": {"shape": [100_000]}, "out": {"shape": [100_000], "role": "output"}}
    assert kg.gate(case("long_softmax", "long_softmax", tensors=row)).code == 0
    outcome = kg.gate(case("long_softmax", "long_softmax_skipping_the_last", tensors=row))
    assert outcome.code == 1 and "dominant in its last column" in outcome.stdout, outcome


def test_one_output_that_jumps_does_not_excuse_another(kg):
    cases = case("quantise", "quantise_skipping_the_last")
    cases["tensors"] = {
        "x": {"shape": [512]},
        "codes": {"shape": [512], "dtype": "i32", "role": "output"},
        "largest": {"shape": [1], "role": "output"},
    }
    outcome = kg.gate(cases)
    assert outcome.code == 1 and "dominant in its last column" in outcome.stdout, outcome


def test_a_wrong_kernel_that_is_new_since_the_base_fails(kg):
    Repository(kg).commit({"notes.txt": "No kernel yet."})
    kg.write("new.c", SOURCE.read_text())
    wrong = case("scale", "", probes=False) | {"candidate": "new.c:scale_with_ten_epsilons"}
    outcome = kg.gate(wrong, "--base", "HEAD")
    assert (outcome.code, outcome.kinds()) == (1, {"mismatch"}), outcome
