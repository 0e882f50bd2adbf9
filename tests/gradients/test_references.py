"""The fp64 gradients, and the builtins', against PyTorch's autograd in float64."""

from gradients import drawn

NEARLY_EXACT = {"tolerance": {"rtol": 1e-9, "atol": 1e-10}, "probes": False}


def assert_both_sides_agree(outcome, cases):
    assert outcome.code == 0, outcome
    assert len(outcome.report["cases"]) == len(cases)
    for result in outcome.report["cases"]:
        gradients = [name for name in result["outputs"] if name.startswith("grad_")]
        assert gradients, result["id"]
        for name in gradients:
            for side in ("candidate", "original"):
                assert result["outputs"][name][f"{side}_vs_fp64_sample"]["passed"], result


def test_every_op_agrees_with_autograd(kg):
    cases = [drawn.random_case(seed, ["f64"]) for seed in range(40)]
    cases += [drawn.random_case(seed, ["f64"], ["attention"]) for seed in range(60, 90)]
    assert {case["op"] for case in cases} == set(drawn.OPS)
    assert any("mask" in case["tensors"] for case in cases)
    for case in cases:
        case |= NEARLY_EXACT
        # Cancelling values, and angles this late, leave less than nine digits even in f64.
        for tensor in case["tensors"].values():
            tensor.pop("fill", None)
        if case["params"].get("alibi"):  # PyTorch would multiply by f32 slopes in f32
            case["tensors"]["alibi_slopes"] = {"dtype": "f64"}
        if "position" in case["params"]:
            case["params"]["position"] %= 1000
    assert_both_sides_agree(kg.gate(cases, *drawn.ONE_THREAD), cases)


def test_lowrank_attention_agrees_with_autograd_in_every_dtype(kg):
    # The reference is folded, so the expanded form is the independent one.
    cases = [
        drawn.random_lowrank_case(seed, ["f64"], "expanded") | NEARLY_EXACT for seed in range(12)
    ]
    cases += [
        drawn.random_lowrank_case(seed, ["f32", "bf16", "f16"], "expanded")
        for seed in range(12, 20)
    ]
    assert_both_sides_agree(kg.gate(cases, *drawn.ONE_THREAD), cases)
