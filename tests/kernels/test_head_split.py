"""builtin:attention_head_split, its case file and its planted fault."""

import json

import pytest

SPLIT = {"kernel": "builtin:attention_head_split", "params": {"split_heads": True}}
SHAPE = {"batch": "batch", "heads": "heads", "kv": "kv_heads", "rows": "q_len", "total": "kv_len"}


@pytest.fixture
def sample(samples):
    return json.loads((samples / "attention_head_split.json").read_text())


@pytest.fixture
def shipped(kg):
    """The shipped cases, without the probes, which change nothing that is looked at here."""
    text = (kg.root / "cases/attention_head_split.json").read_text()
    return kg.write("split.json", text.replace('"timing": false', '"probes": false'))


def mask_of(case):
    return case["id"].rpartition("variant=")[2].rstrip("]")


def plans_for(kg, sizes):
    # The plan is noted before the call is refused for want of tensors, so sizes may be negative.
    cases = [
        {"name": str(i), "params": {"q_len": rows, "heads": heads, "kv_heads": kv_heads}}
        for i, (rows, heads, kv_heads) in enumerate(sizes)
    ]
    tensors = {"result": {"shape": [1], "role": "output"}}
    defaults = {"op": "custom", "candidate": SPLIT, "tensors": tensors, "expect": "error"}
    outcome = kg.gate({"defaults": defaults, "cases": cases})
    assert outcome.code == 0, outcome
    return [case["sides"]["candidate"]["notes"]["plan"] for case in outcome.report["cases"]]


def test_the_planner_at_its_limits(kg):
    unplanned = [(0, 24, 2), (4, 24, 0), (16, 5, 2), (33, 24, 2), (4, 16, 2)]
    planned = {(4, 18, 2): [8, 4], (32, 24, 2): [1, 24], (1, 33, 1): [32, 2]}
    assert plans_for(kg, [*unplanned, *planned]) == [None] * len(unplanned) + [*planned.values()]


def test_the_planner_gives_the_samples_plans(kg, sample):
    plans = plans_for(kg, [(row["rows"], row["heads"], row["kv"]) for row in sample["plans"]])
    assert len(plans) == 520
    assert plans == [row["plan"] for row in sample["plans"]]


def test_the_report_holds_what_the_sample_does(kg, shipped, sample):
    outcome = kg.gate(shipped)
    assert outcome.code == 0, outcome
    ours = {
        (*(case["params"][name] for name in SHAPE.values()), mask_of(case)): case
        for case in outcome.report["cases"]
    }
    assert len(ours) == 108
    for off, on in zip(sample["cases"][::2], sample["cases"][1::2], strict=True):
        case = ours.pop((*(off[name] for name in SHAPE), off["mode"]))
        if "error" in off:
            assert all(side["refusal"] for side in case["sides"].values()), case["id"]
            continue
        assert case["outputs"]["out"]["shape"] == off["shape"]
        for role, row in (("original", off), ("candidate", on)):
            if "error" in row:  # the sample's own fault
                continue
            notes = case["sides"][role]["notes"]
            assert notes["calls"] == row["calls"], case["id"]
            assert notes["fused_calls"] == row["fused_primitives"], case["id"]
        if "error" not in on:
            assert case["outputs"]["out"]["bitwise_equal"] == (off["sha256"] == on["sha256"])


def test_unsliced_masks_break_valid_cases_and_admit_an_invalid_one(kg, shipped):
    outcome = kg.gate(shipped, "--candidate", "builtin:attention_head_split_unsliced")
    assert outcome.code == 1, outcome
    broken = 0
    for case in outcome.report["cases"]:
        kinds = [f["kind"] for f in case["findings"] if f["severity"] == "failure"]
        if case["id"] == "split[q_len=8,variant=local]":
            assert kinds == ["unexpected_success"]
        elif mask_of(case) == "heads" and case["sides"]["candidate"]["notes"]["plan"]:
            assert kinds == ["kernel_error"]
            assert "mask does not broadcast" in case["findings"][0]["message"]
            broken += 1
        else:
            assert case["status"] == "passed", case["id"]
    assert broken == 12


def test_a_split_keeps_every_feature_of_attention(kg):
    params = {"batch": 2, "heads": 14, "kv_heads": 2, "q_len": 5, "kv_len": 19, "head_dim": 8}
    params |= {"alibi": True, "ragged": True, "causal": "bottom_right", "mask": "additive"}
    strided = {"q": {"order": [0, 2, 1, 3]}, "mask": {"shape": [14, 1, 19]}}
    case = {"op": "attention", "candidate": SPLIT, "params": params, "tensors": strided}
    outcome = kg.gate({**case, "matrix": {"dtype": ["f32", "bf16"]}})
    assert outcome.code == 0, outcome
    for case in outcome.report["cases"]:
        assert case["sides"]["candidate"]["notes"]["plan"] == [6, 4]
