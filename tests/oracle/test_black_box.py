"""Budgets, probes, NaN and ULPs for a reference whose steps cannot be seen."""

from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

KERNELS = Path(__file__).with_name("black_box.py")


def kernel(name, **params):
    return {"kernel": f"{KERNELS}:{name}", "params": params}


def case(reference, candidate, x, out=None, **keys):
    return {
        "op": "custom",
        "reference": kernel(reference),
        "candidate": kernel(candidate) if isinstance(candidate, str) else candidate,
        "tensors": {"x": x, "out": {"shape": x["shape"], "role": "output"} | (out or {})},
    } | keys


def filled(fill, *shape):
    return {"shape": shape or [2048], "fill": fill}


NORMAL = filled("normal")
TIES = filled({"values": [0, 3, 1, 2, 1, 3, 0, -1]}, 4, 8)
IDS = {"shape": [4, 2], "dtype": "i32"}


def test_a_small_element_beside_large_ones_keeps_a_small_budget(kg):
    wide = filled({"uniform": [-20, 20]})
    outcome = kg.gate(case("exp", "exp", wide))
    assert (outcome.code, outcome.case["oracle"]["kind"]) == (0, "black_box"), outcome
    assert kg.gate(case("exp", "exp_flushed_early", wide, probes=False)).code == 1


def test_a_reference_that_narrows_is_noticed_and_allowed_for(kg):
    outcome = kg.gate(case("exp_narrowed", "exp", NORMAL, params={"dtype": "f64"}))
    assert outcome.code == 0 and outcome.kinds("warning") == {"narrow_reference"}, outcome
    assert "narrows out to f32" in outcome.case["oracle"]["fallback"]
    assert kg.gate(case("relu", "relu", NORMAL)).kinds("warning") == set()


@pytest.mark.parametrize(("theirs", "factor", "code"), [(2e-6, 1.45, 0), (1e-7, 12, 1)])
def test_the_original_is_a_witness_in_both_directions(kg, theirs, factor, code):
    narrow = filled({"uniform": [-0.5, 0.5]})
    candidate = kernel("exp_noisy", size=factor * theirs)
    outcome = kg.gate(case("exp", candidate, narrow, original=kernel("exp_noisy", size=theirs)))
    assert outcome.case["outputs"]["out"]["candidate_vs_fp64_sample"]["tight_score"] > 1
    assert outcome.code == code, outcome


def test_probes_keep_to_the_declared_domain(kg):
    positive = kg.gate(case("square_root", "root_by_logarithm", filled({"uniform": [0.01, 4]})))
    assert positive.code == 0 and "values 64 times as large" in positive.case["probes"], positive
    assert kg.gate(case("sine", "sine_by_series", filled({"uniform": [-0.4, 0.4]}))).code == 0
    assert kg.gate(case("sine", "sine_by_series", filled({"normal": [0, 0.1]}))).code == 1


@pytest.mark.parametrize(("op", "is_elementwise"), [("relu", True), ("smoothed", False)])
def test_only_an_elementwise_op_meets_the_extremes_of_its_dtype(kg, op, is_elementwise):
    probes = kg.gate(case(op, op, NORMAL)).case["probes"]
    assert ("x at the extremes of its dtype" in probes) == is_elementwise


def test_an_op_with_few_live_elements_is_not_taken_for_elementwise(kg):
    op, rows = "lead_of_the_largest", filled("normal", 16, 40)
    outcome = kg.gate([case(op, op, rows, name=f"s{seed}", seed=seed) for seed in range(8)])
    assert all("all zeros" in one["probes"] for one in outcome.report["cases"]), outcome


def test_a_positive_size_is_not_made_so_small_that_an_area_underflows(kg):
    sizes = filled({"uniform": [0.01, 0.5]}, 32, 4)
    outcome = kg.gate(case("share_of_area", "share_of_area_by_reciprocal", sizes))
    assert outcome.code == 0 and "all zeros" in outcome.case["probes"], outcome


def test_probes_reach_gates_that_are_small_but_not_zero(kg):
    outcome = kg.gate(case("weights", kernel("weights", eps=1e-9), filled("normal", 8, 32)))
    assert outcome.code == 1 and "with x well below zero" in outcome.stdout, outcome


def test_probes_reach_opposite_ends_of_two_ranges(kg):
    ratios = filled({"uniform": [-0.9, 0.9]}, 8, 256)
    cut_short = case("geometric_sum", kernel("geometric_sum", terms=16), ratios, {"shape": [8]})
    cut_short["tensors"]["y"] = ratios
    outcome = kg.gate(cut_short)
    assert outcome.code == 1 and "with x near 0.9, y near -0.9" in outcome.stdout, outcome


def test_each_input_gets_far_above_zero(kg):
    gates = case("gated", "gated_below_a_hundred", filled("normal", 8, 32))
    gates["tensors"]["gate"] = filled({"normal": [-3.5, 1]}, 32)
    outcome = kg.gate(gates)
    assert outcome.code == 1 and "with gate far above zero" in outcome.stdout, outcome


def test_a_probe_counts_only_if_a_witness_passes_it(kg):
    rows = filled("normal", 8, 64)
    assert kg.gate(case("softmax", "softmax_without_max", rows)).kinds() == {"non_finite"}
    alike = kg.gate(case("softmax_without_max", "softmax_without_max", rows))
    assert alike.code == 0 and not alike.case["findings"], alike
    assert "RuntimeWarning" not in alike.stdout + alike.stderr


def test_a_probe_that_the_reference_refuses_is_dropped(kg):
    indexed = case("lookup", "lookup", {"shape": [32]})
    indexed["tensors"] |= {
        "x": None,
        "table": {"shape": [8]},
        "ids": {"shape": [32], "dtype": "i32"},
    }
    outcome = kg.gate(indexed)
    assert outcome.code == 0, outcome
    assert "integers over their whole range" in outcome.case["oracle"]["probes_dropped"]


def test_a_kernel_that_needs_its_tolerance_is_only_warned_of_other_values(kg):
    small = filled({"normal": [0, 0.5]})
    outcome = kg.gate(case("tanh", "tanh_by_ratio", small, tolerance={"atol": 0.03}))
    assert outcome.code == 0 and outcome.kinds("warning") == {"mismatch"}, outcome
    rows = filled("normal", 8, 64)
    assert kg.gate(case("softmax", "softmax_without_max", rows, tolerance={"atol": 1e-3})).code == 1


@pytest.mark.parametrize("fill", ["normal", {"values": [1, "nan", -1]}])
def test_a_swallowed_nan_fails_unless_it_is_ignored(kg, fill):
    swallowing = case("relu", "relu_swallowing", filled(fill))
    assert kg.gate(swallowing).kinds() == {"swallowed_nan"}
    assert kg.gate(swallowing | {"nan": "ignore"}).code == 0
    shared = kg.gate(swallowing | {"original": kernel("relu_swallowing")})
    assert shared.code == 0 and "swallowed_nan" in shared.kinds("warning"), shared


def test_a_masked_out_nan_is_free(kg):
    masked = case("masked_sum", "masked_sum_by_choice", filled("normal", 16, 8), {"shape": [16]})
    masked["tensors"]["keep"] = {"shape": [16, 8], "dtype": "bool", "fill": {"values": [0, 1]}}
    outcome = kg.gate(masked)
    assert outcome.code == 0 and "x holding NaN" in outcome.case["probes"], outcome


def test_a_row_that_is_masked_whole_must_stay_a_number(kg):
    masked = case("masked_mean", "masked_mean_unguarded", filled("normal", 8, 64), {"shape": [8]})
    masked["tensors"]["keep"] = {"shape": [8, 64], "dtype": "bool"}
    assert kg.gate(masked).kinds() == {"non_finite"}


def test_a_reference_that_overflows_in_f64_does_not_fail_a_stable_kernel(kg):
    outcome = kg.gate(case("softplus_naively", "softplus", NORMAL))
    assert outcome.code == 0 and not outcome.case["findings"], outcome


def test_a_built_in_op_must_carry_a_declared_nan(kg):
    kg.write("k.py", "import numpy as np\ndef f(x):\n    return np.exp(np.fmin(x, 0)) / 4\n")
    values = {"values": [0] * 7 + ["nan"]}
    rows = {"op": "softmax", "params": {"rows": 2, "cols": 4}, "tensors": {"x": {"fill": values}}}
    rows["probes"] = False
    assert kg.gate(rows | {"candidate": "k.py:f"}).kinds() == {"swallowed_nan"}
    assert kg.gate(rows | {"candidate": "builtin:softmax_simple"}).code == 0


def test_either_side_of_a_jump_passes_and_nothing_else(kg):
    whole = filled({"values": [3, 7, 2.5, -6]})
    keys = {"out": {"dtype": "i32"}, "probes": False}
    assert kg.gate(case("steps", "steps_directly", whole, **keys)).code == 0
    assert kg.gate(case("steps", "steps_directly", whole, tolerance="exact", **keys)).code == 1
    outcome = kg.gate(case("steps", kernel("steps_directly", slip=-1), whole, **keys))
    assert "512 of 2048 elements are not exact" in outcome.stdout, outcome


@pytest.mark.parametrize(
    ("candidate", "code"),
    [("top_two_last_first", 0), ("top_two_repeating", 1), ("top_two_between", 1)],
)
def test_ties_in_a_top_k_may_go_either_way(kg, candidate, code):
    assert kg.gate(case("top_two", candidate, TIES, IDS)).code == code


def test_an_argmax_keeps_to_the_first_of_ties(kg):
    outcome = kg.gate(case("first_largest", "last_largest", TIES, IDS | {"shape": [4]}))
    assert outcome.kinds() == {"mismatch"}, outcome


@pytest.mark.parametrize(("limit", "code"), [(3.5, 0), (2.5, 1)])
def test_a_tolerance_in_ulps(kg, limit, code):
    off = case(
        "exp", kernel("exp_off_by", places=3), NORMAL, tolerance={"ulp": limit}, probes=False
    )
    outcome = kg.gate(off)
    assert outcome.code == code, outcome
    assert 2.5 < outcome.case["outputs"]["out"]["candidate_vs_fp64_sample"]["max_ulp"] < 3.5


def test_a_witness_that_misses_the_ulps_still_convicts_of_a_gross_fault(kg):
    outcome = kg.gate(case("exp_roughly", "exp_clamped", NORMAL, tolerance={"ulp": 0.6}))
    assert outcome.kinds() == {"mismatch"} and "with values 64 times" in outcome.stdout, outcome


def saved_input(kg, dtype, fill, count):
    outcome = kg.gate(
        case("relu", "relu", filled(fill, count), params={"dtype": dtype}), "--save", "saved"
    )
    assert outcome.code == 0 and kg.run("verify", "report.json").code == 0, outcome
    return load_file(kg.folder / "saved" / outcome.case["saved"]["file"])["input.x"]


def test_every_covers_all_values_of_a_narrow_dtype(kg):
    x = saved_input(kg, "f16", {"every": ["-inf", "inf"]}, 65536)
    bits = np.arange(65536, dtype=np.uint16)
    assert set(x.view(np.uint16)) == set(bits[~np.isnan(bits.view(np.float16))])


def test_every_covers_each_binade_of_a_wide_dtype(kg):
    x = saved_input(kg, "f32", {"every": [0, 1000.5]}, 4096)
    powers = np.ldexp(np.float32(1), np.arange(-149, 10))
    edges = {*powers, *np.nextafter(powers, 0), *np.nextafter(powers, np.inf), 1000.5}
    assert edges <= set(x) and (x.min(), x.max()) == (0, 1000.5)
    assert len(set(x)) > 3000


def test_every_refuses_a_tensor_that_is_too_small(kg):
    outcome = kg.gate(
        case("relu", "relu", filled({"every": [1, 2]}, 100), params={"dtype": "bf16"})
    )
    assert outcome.code == 2 and "takes 129 elements, but x has 100" in outcome.stderr, outcome


@pytest.mark.parametrize("shape", [["rows", "cols"], [256, 2048]])
def test_a_large_case_has_its_probes_at_a_smaller_shape(kg, shape):
    sizes = {"params": {"rows": 256, "cols": 2048}}
    outcome = kg.gate(case("softmax", "softmax_by_first_tile", filled("normal", *shape), **sizes))
    assert outcome.kinds() == {"non_finite"}, outcome
    assert outcome.case["findings"][0]["message"].startswith("at ")
    assert "probes and measured budgets at " in outcome.case["oracle"]["sampled"][-1]


def test_the_declared_shape_of_a_large_case_still_meets_the_truth(kg):
    large = filled("normal", 1024, 512)
    outcome = kg.gate(case("softmax", "softmax_wrong_when_large", large, probes=False))
    assert outcome.kinds() == {"mismatch"}, outcome
    for right in ("softmax_for_one_shape", "softmax_in_a_kept_buffer"):
        assert kg.gate(case("softmax", right, large, probes=False)).code == 0, right


def test_verify_runs_no_reference(kg):
    cases = [
        case("top_two", "top_two_last_first", TIES, IDS, name="tie"),
        case("relu", "relu_swallowing", filled({"values": [1, "nan"]}), name="nan"),
        case("exp", kernel("exp_noisy", size=2e-6), NORMAL, name="imprecise"),
    ]
    outcome = kg.gate(cases, "--save", "saved")
    assert outcome.kinds() == {"swallowed_nan", "precision_loss"}, outcome
    verified = kg.run("verify", "report.json", env={"PATH": "", "VIRTUAL_ENV": ""})
    assert verified.code == 0 and "recomputed 3 from saved" in verified.stdout, verified
