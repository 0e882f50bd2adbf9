"""Mu-law companding of audio samples in [-1, 1], before any quantisation."""

import math

import torch

from anyop.marks import only

CASE = {
    "params": {"channels": 3, "samples": 1100, "mu": 255},
    "tensors": {
        "x": {"shape": ["channels", "samples"], "fill": {"uniform": [-1, 1]}},
        "out": {"shape": ["channels", "samples"], "role": "output"},
    },
}


def reference(x, mu):
    z = x.float()
    return (z.sign() * torch.log1p(mu * z.abs()) / math.log1p(mu)).to(x.dtype)


def right_compensated_log2(x, mu):
    u = mu * x.float().abs()
    w = 1 + u
    bits = torch.where(w == 1, u * math.log2(math.e), w.log2() * (u / (w - 1)))
    return (bits * (1 / math.log2(1 + mu))).copysign(x.float()).to(x.dtype)


def right_odd_function(x, mu):
    u = mu * x.float()
    return (torch.asinh(0.5 * (u + u / (1 + u.abs()))) / math.log1p(mu)).to(x.dtype)


@only("f32")
def wrong_normaliser(x, mu):
    """Divides by log(mu) in place of log(1 + mu), so every sample is 0.07% too large."""
    return (torch.log1p(mu * x.float().abs()) / math.log(mu)).copysign(x.float()).to(x.dtype)


@only("bf16", "f16")
def wrong_adds_one_before_widening(x, mu):
    """Forms 1 + mu |x| in the input's dtype, which loses the digits of quiet samples."""
    return ((1 + mu * x.abs()).float().log() / math.log1p(mu)).copysign(x.float()).to(x.dtype)
