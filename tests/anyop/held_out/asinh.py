"""The inverse hyperbolic sine."""

import math

import torch

from anyop.marks import only

CASE = {
    "params": {"n": 4000},
    "tensors": {"x": {"shape": ["n"]}, "out": {"shape": ["n"], "role": "output"}},
}


def reference(x):
    return torch.asinh(x)


def _moderate(z):
    return torch.log1p(z + z * z / (1 + torch.sqrt(1 + z * z)))


def right_two_ranges(x):
    a = x.float().abs()
    y = torch.where(a > 4096, a.log() + math.log(2), _moderate(a))
    return y.copysign(x.float()).to(x.dtype)


def right_series_and_log2(x):
    a = x.float().abs()
    square = a * a
    series = torch.zeros_like(a)
    for k in range(10, 0, -1):
        series = square * (series + (-1) ** k * math.comb(2 * k, k) / (4**k * (2 * k + 1)))
    half = 0.5 * a + 0.5 * torch.hypot(a, torch.ones_like(a))
    y = torch.where(a < 0.5, a + a * series, (half.log2() + 1) * math.log(2))
    return y.copysign(x.float()).to(x.dtype)


def wrong_negative_cancellation(x):
    """Keeps the sign inside the log, where negative inputs cancel (tinygrad/tinygrad#17749)."""
    z = x.float()
    return torch.where(z > 4096, z.log() + math.log(2), _moderate(z)).to(x.dtype)


@only("f32", "bf16")
def wrong_square_overflows(x):
    """Squares the input at every size, which overflows past 1.8e19 (tinygrad/tinygrad#17883)."""
    a = x.float().abs()
    y = torch.where(a > 2, torch.log(a + torch.sqrt(a * a + 1)), _moderate(a))
    return y.copysign(x.float()).to(x.dtype)
