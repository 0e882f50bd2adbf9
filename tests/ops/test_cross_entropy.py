"""The op `cross_entropy`, against PyTorch and against faults that fused kernels have had."""

import pytest

KERNELS = """
import torch
from torch.nn import functional

def library(x, target, ignore_index, label_smoothing, reduction):
    return functional.cross_entropy(
        x, target, ignore_index=ignore_index, label_smoothing=label_smoothing, reduction=reduction
    )

def fused(x, target, ignore_index, label_smoothing, reduction, fault=""):
    wide = x if x.dtype == torch.float64 else x.float()
    kept = target != (-100 if fault == "fixed_ignore_index" else ignore_index)
    log_sum = wide.exp().sum(-1).log() if fault == "no_shift" else wide.logsumexp(-1)
    if fault == "drops_last_class":
        log_sum = wide[:, :-1].logsumexp(-1)
    picked = wide.gather(1, torch.where(kept, target, 0)[:, None])[:, 0]
    loss = log_sum - (1 - label_smoothing) * picked
    if label_smoothing:
        classes = x.shape[1] - (fault == "smooths_over_the_others")
        spread = wide.detach() if fault == "no_gradient_from_smoothing" else wide
        loss = loss - label_smoothing * spread.sum(-1) / classes
    loss = torch.where(kept, loss, loss - loss.detach() if fault == "ignored_have_gradients" else 0)
    count = len(target) if fault == "mean_of_all_rows" else kept.sum()
    return {"none": loss, "sum": loss.sum(), "mean": loss.sum() / count}[reduction].to(x.dtype)
"""
FAULTS = [
    "fixed_ignore_index",
    "no_shift",
    "drops_last_class",
    "smooths_over_the_others",
    "no_gradient_from_smoothing",
    "ignored_have_gradients",
    "mean_of_all_rows",
]


def case(candidate, params=None, **more):
    params = {"rows": 13, "cols": 300, **(params or {})}
    keys = {"op": "cross_entropy", "mode": "forward_backward", "params": params}
    return keys | {"candidate": candidate, **more}


def test_right_kernels_pass(kg):
    kg.write("k.py", KERNELS)
    matrix = {
        "dtype": ["f64", "f32", "f16", "bf16"],
        "reduction": ["none", "mean", "sum"],
        "label_smoothing": [0, 0.1],
        "ignore_index": [-100, 0],
    }
    kernels = {"simple": "builtin:cross_entropy_simple", "fused": "k.py:fused"}
    variants = {name: {"candidate": kernel} for name, kernel in kernels.items()}
    # PyTorch sums a row's log-probabilities in f16, which overflows on one probe.
    overflows = {"variant": "library", "dtype": "f16", "label_smoothing": 0.1}
    variants["library"] = {}
    outcome = kg.gate(case("k.py:library", matrix=matrix, variants=variants, exclude=[overflows]))
    assert (outcome.code, outcome.kinds("warning")) == (0, set()), outcome
    assert set(outcome.report["cases"][0]["outputs"]) == {"out", "grad_x"}


def test_faulty_kernels_fail(kg):
    kg.write("k.py", KERNELS)
    params = {"ignore_index": 0, "label_smoothing": 0.1, "reduction": "mean"}
    variants = {fault: {"candidate": {"params": {"fault": fault}}} for fault in FAULTS}
    outcome = kg.gate(case({"kernel": "k.py:fused"}, params, variants=variants))
    assert [result["status"] for result in outcome.report["cases"]] == ["failed"] * len(FAULTS)
    assert outcome.kinds() <= {"mismatch", "non_finite", "precision_loss"}


MASKED = """
import numpy as np

def times_zero(x, target, ignore_index, reduction):
    with np.errstate(all="ignore"):
        shifted = x.astype(np.float64) - x.max(-1, keepdims=True)
        log_p = shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
        kept = target != ignore_index
        loss = (0 * log_p.mean(-1) - log_p[np.arange(len(x)), np.where(kept, target, 0)])[kept]
    return np.asarray(getattr(loss, reduction)(), x.dtype)
"""


def test_masked_logits_are_judged_in_a_sum_and_a_mean(kg):
    kg.write("k.py", MASKED)
    outcome = kg.gate(
        case("k.py:times_zero", mode="forward", matrix={"reduction": ["sum", "mean"]})
    )
    assert [result["status"] for result in outcome.report["cases"]] == ["failed"] * 2
    assert outcome.kinds() == {"non_finite"} and "minus infinity" in outcome.stdout


def test_a_probe_with_an_infinite_loss_is_not_listed(kg):
    params = {"label_smoothing": 0.1, "reduction": "sum"}
    outcome = kg.gate(case("builtin:cross_entropy_simple", params, mode="forward"))
    assert outcome.code == 0 and "constant rows" in outcome.case["probes"], outcome
    assert not [name for name in outcome.case["probes"] if "minus infinity" in name]


def test_other_sizes_and_layouts(kg):
    outcome = kg.gate(case("builtin:cross_entropy_simple", {"label_smoothing": 0.1}), "--explore")
    assert outcome.code == 0 and outcome.case["neighbours_explored"] > 40, outcome


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"params": {"label_smoothing": 2}}, "label_smoothing"),
        ({"params": {"ignore_index": 0.5}}, "whole ignore_index"),
        ({"tensors": {"target": {"fill": {"constant": 300}}}}, "each target"),
    ],
)
def test_an_invalid_case_is_refused(kg, change, named):
    outcome = kg.gate(case("builtin:cross_entropy_simple", **change))
    assert outcome.code == 2 and named in outcome.stderr, outcome
