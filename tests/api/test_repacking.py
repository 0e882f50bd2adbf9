"""Gradients of parameters that hold the reference's in another order."""

import copy

import pytest
import torch
from api.calls import case_of, same_driver  # noqa: F401
from kernelgate import assert_correct, check
from torch import nn


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate, self.up = nn.Linear(16, 16), nn.Linear(16, 16)

    def forward(self, x):
        return self.gate(x).tanh() * self.up(x)


class Fused(nn.Module):
    """One product for both. The fault halves the gradient of the gate's weight, and no more."""

    def __init__(self, layers, interleaves=False, is_faulty=False):
        super().__init__()
        self.axis, self.is_faulty = int(interleaves), is_faulty
        weight, bias = (
            torch.stack([getattr(layers.gate, key), getattr(layers.up, key)], self.axis).detach()
            for key in ("weight", "bias")
        )
        self.weight = nn.Parameter(weight.flatten(0, 1).t().contiguous())
        self.bias = nn.Parameter(bias.flatten())

    def halves(self, both):
        return both.unflatten(-1, (16, 2) if self.axis else (2, 16)).unbind(self.axis - 2)

    def forward(self, x):
        gate, up = self.halves(x @ self.weight + self.bias)
        if self.is_faulty:
            extra = self.halves(x.detach() @ self.weight)[0]
            gate = gate - (extra - extra.detach()) / 2
        return gate.tanh() * up


def failed_outputs(result):
    return {each["output"] for each in result.findings if each.severity == "failure"}


@pytest.mark.parametrize(("interleaves", "dtype"), [(False, torch.bfloat16), (True, torch.float32)])
def test_a_fused_weights_gradient_is_judged(interleaves, dtype):
    x, layers = torch.randn(4, 16, dtype=dtype), Gated().to(dtype)
    right = assert_correct(Fused(layers, interleaves), layers, x, backward=True)
    assert {f"grad_{name}" for name in layers.state_dict()} <= case_of(right)["outputs"].keys()
    wrong = check(Fused(layers, interleaves, is_faulty=True), layers, x, backward=True)
    assert failed_outputs(wrong) == {"grad_gate.weight"}


def test_split_weights_and_a_repacked_original_are_judged_and_timed():
    x, layers = torch.randn(4, 16), Gated()
    fused, lax = Fused(layers), {"max_slowdown": 10_000}
    result = assert_correct(
        layers, fused, x, original=Fused(layers, True), backward=True, timing=lax, probes=False
    )
    assert {"grad_weight", "grad_bias"} <= case_of(result)["outputs"].keys()
    assert result.speedup is not None


def test_a_transposed_square_weight_is_not_replaced():
    class Transposed(nn.Module):
        def __init__(self, linear):
            super().__init__()
            self.weight = nn.Parameter(linear.weight.detach().t().contiguous())

        def forward(self, x):
            return x @ self.weight

    x, linear = torch.randn(4, 16), nn.Linear(16, 16, bias=False)
    assert_correct(Transposed(linear), linear, x)
    assert_correct(Transposed(linear), linear, x, backward=True)


def test_a_gradient_that_has_no_single_place_does_not_pass():
    x, layers = torch.randn(4, 16), Gated()
    layers.up.bias.data.zero_()
    layers.gate.bias.data.zero_()
    fused = Fused(layers)
    result = check(fused, layers, x, backward=True)
    assert not result
    assert "the gradient of bias cannot be judged" in str(result)
    fused.bias.requires_grad_(False)
    rest = assert_correct(fused, layers, x, backward=True, probes=False)
    assert "grad_up.weight" in case_of(rest)["outputs"]


def test_a_fused_weight_that_never_trains_fails():
    x, layers = torch.randn(4, 16), Gated()
    fused = Fused(layers)
    fused.weight.requires_grad_(False)
    result = check(fused, layers, x, backward=True, probes=False)
    assert failed_outputs(result) == {"grad_gate.weight", "grad_up.weight"}


def test_a_piece_of_a_zero_bias_is_not_taken_for_another_zero_bias():
    x, layers, last = torch.randn(4, 16), Gated(), nn.Linear(16, 16)
    for layer in layers.gate, layers.up, last:
        layer.bias.data.zero_()
    reference = nn.Sequential(Fused(layers), last)
    split = nn.Sequential(layers, nn.Identity(), copy.deepcopy(last))
    assert "0.gate.bias, 0.up.bias, 2.bias cannot" in str(check(split, reference, x, backward=True))
    for layer in layers.gate, layers.up, split[2]:
        layer.bias.requires_grad_(False)
    assert_correct(split, reference, x, backward=True)
