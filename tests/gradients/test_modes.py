"""`"mode": "forward_backward"` as its users meet it: from C, from Python, and in custom cases."""

import pytest

from gradients.drawn import ONE_THREAD

SQUARE_C = """
#include <kernelgate/kernel.h>

#define TENSOR(name) call->tensor(call, name)
#define AT(name) ((type*)TENSOR(name)->data)[i * TENSOR(name)->strides[0]]
#define SQUARE(symbol, element) \\
  int symbol(const kg_call* call) { \\
    typedef element type; \\
    for (int64_t i = 0; i < TENSOR("x")->shape[0]; ++i) { \\
      AT("out") = AT("x") * AT("x"); \\
      AT("grad_x") = call->number(call, "power", 2) * AT("x") * AT("grad_out"); \\
    } \\
    return KG_OK; \\
  }
SQUARE(square, float)
SQUARE(reference, double)
"""

TORCH = """
import torch

class Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, fault):
        ctx.fault = fault
        out = x.softmax(-1)
        ctx.save_for_backward(out)
        return out

    @staticmethod
    def backward(ctx, upstream):
        (out,) = ctx.saved_tensors
        mean = 0 if ctx.fault == "no_mean" else (out * upstream).sum(-1, keepdim=True)
        gaps = upstream.sub_(mean) if ctx.fault == "in_place" else upstream - mean
        return out * gaps, None

def softmax(x, fault="none"):
    return Softmax.apply(x, fault)

def gated(x, w, index):
    hidden = x[index] @ w
    return {"y": hidden.softmax(-1), "best": index, "total": hidden.square().sum(-1)}
"""

NUMPY = """
import numpy as np

def by_hand(a, b, grad_out):
    return a @ b, grad_out @ b.T, a.T @ grad_out

def into_outputs(a, b, grad_out, out, grad_a, grad_b=None):
    np.matmul(a, b, out=out)
    np.matmul(grad_out, b.T, out=grad_a)
    if grad_b is not None:
        np.matmul(a.T, grad_out, out=grad_b)

def forward_only(a, b):
    return np.matmul(a, b)
"""

MATMUL = {
    "op": "matmul",
    "mode": "forward_backward",
    "params": {"m": 9, "n": 7, "k": 33},
    "original": "builtin:matmul_simple",
    "candidate": "builtin:matmul_tiled",
}


def failures(result):
    return {(f["kind"], f.get("output")) for f in result["findings"] if f["severity"] == "failure"}


def with_params(kernel, **params):
    return {"kernel": kernel, "params": params}


def test_a_custom_case_in_c_fails_on_its_gradient_alone(kg):
    kg.write("square.c", SQUARE_C)
    case = {
        "op": "custom",
        "mode": "forward_backward",
        "tensors": {"x": {"shape": [99]}, "out": {"shape": [99], "role": "output"}},
        "reference": "square.c:reference",
        "candidate": "square.c:square",
        "variants": {
            "right": {},
            "broadcast": {"tensors": {"grad_out": {"strides": [0]}}},
            "strided": {"tensors": {"grad_out": {"strides": [3]}, "grad_x": {"strides": [2]}}},
            "wrong": {"candidate": with_params("square.c:square", power=2.001)},
        },
    }
    outcome = kg.gate(case, *ONE_THREAD)
    found = [failures(result) for result in outcome.report["cases"]]
    assert found == [set(), set(), set(), {("mismatch", "grad_x")}], outcome


def test_autograd_runs_a_function_of_ones_own(kg):
    kg.write("mine.py", TORCH)
    case = {
        "op": "softmax",
        "mode": "forward_backward",
        "params": {"rows": 4, "cols": 300},
        "original": "builtin:softmax_simple",
        "candidate": "mine.py:softmax",
        "variants": {
            fault: {"candidate": {"params": {"fault": fault}}}
            for fault in ("none", "no_mean", "in_place")
        },
    }
    outcome = kg.gate(case, *ONE_THREAD)
    right, no_mean, in_place = map(failures, outcome.report["cases"])
    assert right == set(), outcome
    assert no_mean == {("mismatch", "grad_x")}
    assert {kind for kind, _ in in_place} == {"input_modified"}


def test_a_custom_case_with_several_outputs_and_an_autograd_reference(kg):
    kg.write("mine.py", TORCH)
    case = {
        "op": "custom",
        "mode": "forward_backward",
        "matrix": {"dtype": ["f32", "bf16"]},
        "intermediates": "storage",
        "tensors": {
            "x": {"shape": [40, 32]},
            "w": {"shape": [32, 16], "fill": {"normal": [0, 0.2]}},
            "index": {"shape": [24], "dtype": "i64", "fill": {"integers": [0, 40]}},
            "y": {"shape": [24, 16], "role": "output"},
            "best": {"shape": [24], "dtype": "i64", "role": "output"},
            "total": {"shape": [24], "role": "output"},
        },
        "reference": "mine.py:gated",
        "candidate": "mine.py:gated",
        "variants": {
            "drawn": {},
            # The gradients of y.sum() are zero, less their rounding errors.
            "summed": {
                "tensors": {"grad_out_y": {"strides": [0, 0]}, "total": {"differentiable": False}}
            },
        },
    }
    outcome = kg.gate(case, *ONE_THREAD)
    assert outcome.code == 0, outcome
    result = outcome.report["cases"][0]
    assert set(result["inputs"]) == {"x", "w", "index", "grad_out_y", "grad_out_total"}
    assert set(result["outputs"]) == {"y", "best", "total", "grad_x", "grad_w"}
    assert 0 < result["outputs"]["grad_w"]["candidate_vs_fp64_sample"]["relative_l2"] < 1e-5


def test_numpy_kernels_compute_their_own_gradients(kg):
    kg.write("mine.py", NUMPY)
    frozen = {"tensors": {"b": {"differentiable": False}}}
    variants = {
        "returned": {"candidate": "mine.py:by_hand"},
        "written": {"candidate": "mine.py:into_outputs"},
        "frozen": {"candidate": "mine.py:into_outputs"} | frozen,
        "absent": {"candidate": "mine.py:forward_only"},
    }
    outcome = kg.gate(MATMUL | {"variants": variants})
    *right, absent = outcome.report["cases"]
    assert [result["status"] for result in right] == ["passed"] * 3, outcome
    assert set(right[2]["outputs"]) == {"out", "grad_a"}
    assert absent["status"] == "failed"
    assert "name grad_out" in absent["findings"][0]["message"]


def test_jax_differentiates(kg):
    kg.write("mine.py", "import jax.numpy as jnp\ndef product(a, b):\n    return jnp.dot(a, b)\n")
    outcome = kg.gate(MATMUL | {"candidate": "mine.py:product", "probes": False})
    assert outcome.code == 0, outcome
    assert set(outcome.case["outputs"]) == {"out", "grad_a", "grad_b"}


def test_a_gradient_may_be_stored_in_the_upstream_one(kg):
    case = {"op": "rmsnorm", "mode": "forward_backward", "params": {"rows": 5, "cols": 70}}
    tensors = {"grad_x": {"alias": "grad_out"}, "out": {"alias": "x"}}
    outcome = kg.gate(case | {"candidate": "builtin:rmsnorm_simple", "tensors": tensors})
    assert outcome.code == 0, outcome


def test_sampled_attention_gradients(kg):
    params = {"heads": 4, "kv_heads": 2, "q_len": 160, "kv_len": 330, "head_dim": 32}
    case = {"op": "attention", "mode": "forward_backward", "params": params | {"dtype": "bf16"}}
    case |= {"original": "builtin:attention_simple", "candidate": "builtin:attention_flash"}
    outcome = kg.gate(case | {"probes": False})
    assert outcome.code == 0, outcome
    of_k = outcome.case["outputs"]["grad_k"]
    assert 16 <= len(of_k["rows_sampled"]) < of_k["rows_checked"] == of_k["rows_total"]


def test_the_backward_pass_counts_as_work_and_as_a_phase(kg):
    variants = {"forward": {"mode": "forward"}, "both": {}}
    sizes = {"params": {"m": 64, "n": 64, "k": 64}, "timing": {"max_slowdown": 1e6}}
    outcome = kg.gate(MATMUL | sizes | {"variants": variants}, timing=True)
    assert outcome.code == 0, outcome
    forward, both = (result["timing"]["candidate"] for result in outcome.report["cases"])
    work = [side["gflops"] * side["median_ms"] for side in (forward, both)]
    assert work[1] == pytest.approx(3 * work[0])
    table = outcome.stdout.partition("Phases")[2]
    assert "matmul[variant=both]" in table and "variant=forward" not in table


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"mode": "backward"}, "forward_backward"),
        ({"mode": "forward", "tensors": {"grad_out": {}}}, "forward_backward"),
        ({"tensors": {"grad_out": {"shape": [1, 7]}}}, "strides of 0"),
        ({"tensors": {"grad_out_out": {}}}, "grad_out where there is one output"),
        ({"tensors": {"b": {"differentiable": False}, "grad_b": {}}}, "not a differentiable"),
        ({"tensors": {name: {"differentiable": False} for name in "ab"}}, "floating input"),
        ({"tensors": {"a": {"dtype": "i8", "differentiable": True}}}, "not floating"),
    ],
)
def test_bad_cases_are_refused(kg, change, words):
    outcome = kg.gate(MATMUL | change)
    assert outcome.code == 2 and words in outcome.stderr, outcome
