"""The sum of two numbers held as logs, where minus infinity stands for zero."""

import math

import torch
import torch.nn.functional as F

CASE = {
    "params": {"n": 4000},
    "tensors": {
        "a": {"shape": ["n"]},
        "b": {"shape": ["n"]},
        "out": {"shape": ["n"], "role": "output"},
    },
}


def reference(a, b):
    return torch.logaddexp(a, b)


def _top_and_gap(a, b):
    a, b = a.float(), b.float()
    # Equal infinities have no gap.
    return torch.maximum(a, b), torch.where(a == b, 0, (a - b).abs())


def right_exp2(a, b):
    top, gap = _top_and_gap(a, b)
    return (top + torch.log1p(torch.exp2(gap * -math.log2(math.e)))).to(a.dtype)


def right_logsigmoid(a, b):
    top, gap = _top_and_gap(a, b)
    return (top - F.logsigmoid(gap)).to(a.dtype)


def wrong_overflow(a, b):
    """Takes exp without subtracting the larger input."""
    return (a.float().exp() + b.float().exp()).log().to(a.dtype)


def wrong_equal_infinities(a, b):
    """Subtracts the inputs unguarded, so two minus infinities give NaN."""
    x, y = a.float(), b.float()
    return (torch.maximum(x, y) + torch.log1p(torch.exp(-(x - y).abs()))).to(a.dtype)


def wrong_early_cutoff(a, b):
    """Ignores the smaller input once the gap passes 4."""
    top, gap = _top_and_gap(a, b)
    return torch.where(gap > 4, top, top + torch.log1p(torch.exp(-gap))).to(a.dtype)
