"""The fp64 references against PyTorch in float64: the candidate copies in PyTorch's answer."""

import itertools
import math

import numpy as np
import pytest
import torch
from torch.nn import functional

REPLAY = """
#include <kernelgate/kernel.h>
#include <stdio.h>

int replay(const kg_call* call) {
  const kg_tensor* out = call->tensor(call, "out");
  size_t count = 1;
  for (int axis = 0; axis < out->ndim; ++axis) count *= out->shape[axis];
  FILE* file = fopen(call->text(call, "answer", ""), "rb");
  const size_t got = fread(out->data, sizeof(double), count, file);
  fclose(file);
  return got == count ? KG_OK : call->fail(call, "the answer is too short");
}
"""


def normal(*shape):
    return torch.randn(shape, dtype=torch.float64)


def attention_bias(params, inputs):
    """What each convention adds to the scores, [B, H, Q, K]."""
    batch, heads, queries, _ = inputs["q"].shape
    keys = inputs["k"].shape[2]
    length = inputs.get("kv_lens", torch.full([batch], keys)).reshape(-1, 1, 1, 1)
    key = torch.arange(keys)
    position = torch.arange(queries)[:, None]
    if params["causal"] != "top_left":
        position = position + length - queries
    visible = (key < length).expand(batch, heads, queries, keys)
    if params["causal"] != "none":
        visible = visible & (key // params["block"] <= position // params["block"])
    if params["window"]:
        visible = visible & (key > position - params["window"])
    bias = torch.zeros(visible.shape, dtype=torch.float64)
    if params["mask"] == "bool":
        visible = visible & inputs["mask"]
    if params["mask"] == "additive":
        bias += inputs["mask"]
    if params["alibi"]:
        bias -= inputs["alibi_slopes"].double()[:, None, None] * (position - key).abs()
    return bias.masked_fill(~visible, -math.inf)


def attention():
    causality = [("none", 1), ("bottom_right", 1), ("bottom_right", 3), ("top_left", 2)]
    mask_shapes = itertools.cycle(
        [lambda q, k: (2, 6, q, k), lambda q, k: (q, k), lambda q, k: (2, 1, 1, k)]
    )
    for (causal, block), window, mask, alibi, ragged, (queries, keys) in itertools.product(
        causality,
        [0, 4],
        ["none", "bool", "additive"],
        [False, True],
        [False, True],
        [(5, 11), (9, 6)],
    ):
        params = {"batch": 2, "heads": 6, "kv_heads": 2, "q_len": queries, "kv_len": keys}
        params |= {"head_dim": 4, "causal": causal, "block": block, "window": window}
        params |= {"mask": mask, "alibi": alibi, "ragged": ragged} | (
            {"scale": 0.3} if alibi else {}
        )
        q, k, v = normal(2, 6, queries, 4), normal(2, 2, keys, 4), normal(2, 2, keys, 4)
        inputs = {"q": q, "k": k, "v": v}
        if mask != "none":
            values = normal(*next(mask_shapes)(queries, keys))
            inputs["mask"] = values > -0.5 if mask == "bool" else values
        if alibi:
            inputs["alibi_slopes"] = torch.rand(6)
        if ragged:
            inputs["kv_lens"] = torch.tensor([keys - 1, 3], dtype=torch.int32)
        answer = functional.scaled_dot_product_attention(
            q, k, v, attention_bias(params, inputs), scale=params.get("scale"), enable_gqa=True
        )
        yield params, inputs, answer


def matmul():
    for m, n, k in [(1, 1, 1), (5, 300, 77), (33, 2, 1000)]:
        a, b = normal(m, k), normal(k, n)
        yield {"m": m, "n": n, "k": k}, {"a": a, "b": b}, a @ b


def logits():
    for cols, shift in itertools.product([1, 70], [0, 2000, -2000]):
        x = 5 * normal(3, cols) + shift
        x[0, 1::2] = -math.inf
        yield {"rows": 3, "cols": cols}, x


def softmax():
    for params, x in logits():
        yield params, {"x": x}, x.softmax(-1)


def logsumexp():
    for params, x in logits():
        x[1] = -math.inf
        yield params, {"x": x}, x.logsumexp(-1)


def norms():
    for cols, given in itertools.product([1, 70], [{}, {"eps": 0.5}]):
        inputs = {"x": normal(3, cols) + 2, "weight": normal(cols)}
        yield {"rows": 3, "cols": cols} | given, inputs, given.get("eps", 1e-5)


def rmsnorm():
    for params, inputs, eps in norms():
        x, weight = inputs.values()
        yield params, inputs, functional.rms_norm(x, weight.shape, weight, eps)


def layernorm():
    for params, inputs, eps in norms():
        x, weight = inputs.values()
        bias = inputs["bias"] = normal(*weight.shape)
        yield params, inputs, functional.layer_norm(x, weight.shape, weight, bias, eps)


def rope():
    for rotary, interleaved, position, theta in itertools.product(
        [12, 8], [False, True], [0, 500], [1e4, 1e6]
    ):
        x = normal(2, 3, 5, 12)
        pair = torch.arange(rotary // 2)
        first, second = (2 * pair, 2 * pair + 1) if interleaved else (pair, pair + rotary // 2)
        angle = torch.outer(
            position + torch.arange(5.0).double(), theta ** (-2 * pair.double() / rotary)
        )
        turned = torch.complex(x[..., first], x[..., second]) * torch.exp(1j * angle)
        answer = x.clone()
        answer[..., first], answer[..., second] = turned.real, turned.imag
        params = {"batch": 2, "heads": 3, "seq_len": 5, "head_dim": 12, "rotary_dim": rotary}
        params |= {"interleaved": interleaved, "position": position, "theta": theta}
        yield params, {"x": x}, answer


def swiglu():
    for spread in [1, 500]:
        gate, up = spread * normal(3, 70), normal(3, 70)
        yield {"rows": 3, "cols": 70}, {"gate": gate, "up": up}, functional.silu(gate) * up


def replay_case(kg, op, index, params, inputs, answer):
    tensors = {}
    for name, tensor in inputs.items():
        np.save(kg.folder / f"{index}_{name}.npy", tensor.numpy())
        tensors[name] = {"file": f"{index}_{name}.npy", "shape": list(tensor.shape)}
    answer_file = kg.folder / f"{index}.bin"
    answer.numpy().tofile(answer_file)
    return {
        "name": f"{op}{index}",
        "op": op,
        "params": params | {"dtype": "f64"},
        "tensors": tensors,
        "original": f"builtin:{op}_simple",
        "candidate": {"kernel": "replay.c:replay", "params": {"answer": str(answer_file)}},
        "tolerance": {"rtol": 1e-11, "atol": 1e-12},
        "probes": False,
    }


@pytest.mark.parametrize(
    "examples", [attention, matmul, softmax, logsumexp, rmsnorm, layernorm, rope, swiglu]
)
def test_reference_and_builtin_agree_with_pytorch(kg, examples):
    torch.manual_seed(0)
    kg.write("replay.c", REPLAY)
    cases = [replay_case(kg, examples.__name__, i, *each) for i, each in enumerate(examples())]
    outcome = kg.gate(cases)
    assert outcome.code == 0, outcome
    assert outcome.report["pass_counts"]["candidate_vs_fp64_sample"] == len(cases)
    assert outcome.report["pass_counts"]["original_vs_fp64_sample"] == len(cases)


def test_an_answer_that_is_barely_off_disagrees(kg):
    torch.manual_seed(0)
    kg.write("replay.c", REPLAY)
    params, inputs, answer = next(swiglu())
    outcome = kg.gate(replay_case(kg, "swiglu", 0, params, inputs, answer * (1 + 1e-9)))
    assert outcome.kinds() == {"mismatch"}, outcome
