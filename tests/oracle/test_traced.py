"""PyTorch references. All cases share one run, since each Python takes seconds to start."""

from pathlib import Path

from anyop import catalog

KERNELS = Path(__file__).with_name("traced.py")


def case(candidate, reference=None, original=None, x=None, out=None, tensors=None, **keys):
    kernels = {"candidate": candidate, "reference": reference, "original": original}
    return {
        role: {"kernel": f"{KERNELS}:call", "params": {"function": name}, "framework": "torch"}
        for role, name in kernels.items()
        if name
    } | {
        "op": "custom",
        "tensors": {"x": {"shape": [16, 64]} | (x or {})}
        | (tensors or {"out": {"shape": out or [16, 64], "role": "output"}}),
        **keys,
    }


BACKWARD = {"mode": "forward_backward"}
BF16 = {"dtype": "bf16"}
FP8 = {"out": {"shape": [16, 64], "dtype": "f8e4m3", "role": "output"}}
HALF_STEPS = {"fill": {"values": [7.5, 1.5, 4, -7.5]}}
SEQUENCE = {
    "tensors": {"h": {"shape": [16, 64], "role": "inout"}},
    "sequence": {"steps": 4, "fresh": ["x"]},
}
LABELS = {
    "ids": {"shape": [16], "dtype": "i64", "fill": {"integers": [0, 64]}},
    "out": {"shape": [16], "role": "output"},
}
RIGHT = {
    "lifted_past_float": case("mean_in_f64", "mean_in_f32", out=[16], tolerance={"ulp": 0.501}),
    "lifted_original": case("softmax_by_logarithm", original="softmax"),
    "lifted_gradients": case("softmax_by_logarithm", original="softmax", **BACKWARD),
    "lifted_sequence": case("leaky_by_lerp", original="leaky", **SEQUENCE),
    "untraceable_reference": case("softmax", "softmax_through_numpy"),
    "untraceable_original": case("softmax", original="softmax_through_numpy"),
    "unliftable_original": case("softmax", original="softmax_in_f32_alone"),
    "stored_output": case("softmax_as_stored", "softmax", params=BF16, **BACKWARD),
    "flash_backward": case("attend", "attend_in_f32", params=BF16, **BACKWARD),
    "recomputed_weights": case("attend_by_logarithm", "attend_in_f32", **BACKWARD),
    "by_fft": case("blur_by_fft", "blur"),
    "against_fft": case("blur", "blur_by_fft"),
    "fp8_near_a_half_step": case("codes_by_division", "codes", tensors=FP8),
    "finfo": case("guarded_ratio_in_f64", "guarded_ratio", x={"fill": {"normal": [0, 1e-6]}}),
    "attention": case("attend_by_hand", "attend", **BACKWARD),
    "jump": case("thirds_by_reciprocal", "thirds", x=HALF_STEPS),
}
WRONG = {
    "overflow": (case("softmax_without_max", original="softmax"), "non_finite"),
    "gradient": (
        case("softmax_with_a_fifth_of_its_gradient", original="softmax", **BACKWARD),
        "mismatch",
    ),
    "narrow_state": (case("leaky_in_f16", original="leaky", **SEQUENCE), "mismatch"),
    "small_elements": (
        case("exp_flushed_early", "exp", x={"fill": {"uniform": [-80, 80]}}),
        "mismatch",
    ),
    "fp8_code": (case("codes_with_one_off", "codes", tensors=FP8), "mismatch"),
    "ignored_label": (case("loss_of_every_row", "loss", tensors=LABELS), "mismatch"),
    "traced_constant": (case("step_inclusive", "step"), "mismatch"),
    "between_a_jump": (case("thirds_half_way", "thirds", x=HALF_STEPS), "mismatch"),
    "traced_sentinel": (case("picked_ignoring_the_sentinel", "picked", tensors=LABELS), "mismatch"),
}


def test_right_kernels_pass_and_faulty_ones_fail(kg):
    cases = RIGHT | {name: wrong for name, (wrong, _) in WRONG.items()}
    outcome = kg.gate([one | {"name": name} for name, one in cases.items()], "--save", "saved")
    results = {result["id"]: result for result in outcome.report["cases"]}
    for name in RIGHT:
        assert (results[name]["status"], results[name]["findings"]) == ("passed", []), results[name]
    for name, (_, kind) in WRONG.items():
        failures = {f["kind"] for f in results[name]["findings"] if f["severity"] == "failure"}
        assert failures == {kind}, results[name]

    for name in ("lifted_original", "lifted_gradients", "lifted_sequence"):
        oracle = results[name]["oracle"]
        assert (oracle["kind"], oracle["source"]) == ("traced", "original"), name
    for name in ("untraceable_reference", "untraceable_original"):
        assert results[name]["oracle"]["kind"] == "black_box"
        assert "through numpy()" in results[name]["oracle"]["fallback"]
    assert results["unliftable_original"]["oracle"]["kind"] == "original"
    assert "no generic probes run" in outcome.stdout
    assert "fallback" not in results["attention"]["oracle"]

    verified = kg.run("verify", "report.json")
    assert verified.code == 0, verified


def test_the_benchmarks_kernels_in_bf16(kg):
    ops = ("group_norm", "topk_router", "int8_quantise")
    cases = [
        one
        for label in ("right", "wrong")
        for one in catalog.cases("development", label)
        if one["name"].startswith(ops) and ".bf16" in one["name"] and "cancel" not in one["name"]
    ]
    # On this seed a probe makes a tie so wide that no sample meets all of its outcomes.
    wide_tie = "grouped_router.right_sorted_candidates.bf16.1"
    cases += [x for x in catalog.cases("held_out", "right", 1, False) if x["name"] == wide_tie]
    statuses = {r["id"]: r["status"] for r in kg.gate(cases, "--threads", 1).report["cases"]}
    assert len(statuses) > 10 and wide_tie in statuses
    assert statuses == {name: "failed" if "wrong" in name else "passed" for name in statuses}
