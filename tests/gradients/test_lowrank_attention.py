import pytest

from gradients.drawn import ONE_THREAD

LIMIT = 2e-4  # what a test script of this layer would commonly allow
LAYER = {"op": "lowrank_attention", "params": {"seq_len": 9, "d": 32, "heads": 2, "rank": 24}}

FAULTS = """
import torch

def layer(x, wq, wk, wv, wo, u, heads, fault):
    q, k, v = ((x @ w).unflatten(-1, (heads, -1)).transpose(1, 2) for w in (wq, wk, wv))
    metric = u @ (u.detach() if fault == "half_the_gradient" else u).T
    if fault == "bf16_metric":
        metric = metric.bfloat16().to(u.dtype)
    width = u.shape[1] if fault == "scaled_by_rank" else u.shape[0]
    scores = q @ metric @ k.mT * width**-0.5
    weights = scores.softmax(-1)
    if fault == "no_maximum":
        weights = scores.exp() / scores.exp().sum(-1, keepdim=True)
    return (weights @ v).transpose(1, 2).flatten(2) @ wo
"""


def test_the_shipped_cases_hold_every_figure(kg):
    outcome = kg.gate(
        kg.root / "cases/lowrank_attention.json", "--fail-on", "insensitive_case", *ONE_THREAD
    )
    assert outcome.code == 0, outcome
    results = [each for each in outcome.report["cases"] if "speed" not in each["id"]]
    assert len(results) == 2 * 3 * 3 * 2  # presets, masks, back ends; training and inference
    for result in results:
        training = "training" in result["id"]
        gradients = {f"grad_{name}" for name in ("x", "wq", "wk", "wv", "wo", "u")}
        cached = {"appended", "k_cache", "v_cache"}
        assert set(result["outputs"]) == {"out", "loss"} | (gradients if training else cached)
        for output in result["outputs"].values():
            assert output["candidate_vs_original"]["max_abs"] < LIMIT
        if training:
            continue
        folded, expanded = (result["sides"][side]["notes"] for side in ("candidate", "original"))
        assert folded["cache_k_width"] == folded["cache_v_width"] == 16
        assert expanded["cache_k_width"] == result["params"]["rank"]
        assert folded["cached_append_forward"] < LIMIT
        assert folded["metric_cache_reused"] == 1
        assert "a new u and nothing else changed" in result["probes"]


def test_a_stale_metric_is_named(kg):
    outcome = kg.gate(kg.root / "cases/lowrank_attention/stale_metric.json")
    assert outcome.code == 1 and outcome.kinds() == {"stale_result"}, outcome
    assert "earlier values of u" in outcome.stdout


def test_faults_in_the_layer_are_caught(kg):
    kg.write("faults.py", FAULTS)
    faults = ["none", "half_the_gradient", "bf16_metric", "scaled_by_rank", "no_maximum"]
    case = LAYER | {"mode": "forward_backward", "original": "builtin:lowrank_attention_simple"}
    case |= {"candidate": "faults.py:layer", "matrix": {"dtype": ["f32", "bf16"]}}
    case["variants"] = {fault: {"candidate": {"params": {"fault": fault}}} for fault in faults}
    case["exclude"] = {"dtype": "bf16", "variant": ["bf16_metric", "no_maximum"]}
    outcome = kg.gate(case, *ONE_THREAD)
    for result in outcome.report["cases"]:
        fault = result["matrix_point"]["variant"]
        assert (result["status"] == "passed") == (fault == "none"), outcome
        if fault == "half_the_gradient":
            assert {finding["output"] for finding in result["findings"]} == {"grad_u"}


def test_the_builtins_pass_when_explored(kg):
    params = {"seq_len": 4, "d": 8, "heads": 2, "rank": 3, "mask": "block_causal_alibi"}
    case = LAYER | {"params": params | {"with_loss": True, "with_cache": True}}
    case |= {"mode": "forward_backward", "original": "builtin:lowrank_attention_expanded"}
    outcome = kg.gate(case | {"candidate": "builtin:lowrank_attention_folded"}, "--explore")
    assert outcome.code == 0 and outcome.case["neighbours_explored"] > 50, outcome


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"heads": 5}, "multiple of heads"),
        ({"heads": 0}, "multiple of heads"),
        ({"with_cache": True, "append": 10}, "append within"),
        ({"mask": "block_causal", "block": 0}, "block of 1"),
    ],
)
def test_invalid_layers_are_refused(kg, params, words):
    case = LAYER | {"params": LAYER["params"] | params}
    outcome = kg.gate(case | {"candidate": "builtin:lowrank_attention_folded"})
    assert outcome.code == 2 and words in outcome.stderr, outcome
