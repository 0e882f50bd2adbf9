"""The log of the standard normal distribution function."""

import math

import torch

CASE = {
    "params": {"n": 4000},
    "tensors": {"x": {"shape": ["n"]}, "out": {"shape": ["n"], "role": "output"}},
}


def reference(x):
    return torch.special.log_ndtr(x.float()).to(x.dtype)


def _from_erfc(z):
    tail = 0.5 * torch.erfc(z.abs() * math.sqrt(0.5))
    return torch.where(z < 0, tail.log(), torch.log1p(-tail))


def right_erfcx(x):
    z = x.float()
    scaled = 0.5 * torch.special.erfcx(z.abs() * math.sqrt(0.5))
    exponent = -0.5 * z * z
    below, above = scaled.log() + exponent, torch.log1p(-scaled * exponent.exp())
    return torch.where(z < 0, below, above).to(x.dtype)


def right_asymptotic_tail(x):
    z = x.float()
    r = (z * z).reciprocal()
    series = torch.log1p(r * (-1 + r * (3 + r * (-15 + r * 105))))
    far = -0.5 * z * z - (-z).log() - 0.5 * math.log(2 * math.pi) + series
    return torch.where(z < -10, far, _from_erfc(z)).to(x.dtype)


def wrong_cancellation(x):
    """Takes the log of (1 + erf) / 2, which cancels for negative x."""
    return (0.5 * (1 + torch.erf(x.float() * math.sqrt(0.5)))).log().to(x.dtype)


def wrong_underflow(x):
    """Has no branch for the far tail, where erfc underflows and its log is infinite."""
    return _from_erfc(x.float()).to(x.dtype)
