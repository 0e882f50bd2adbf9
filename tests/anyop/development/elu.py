"""ELU: x above zero, and alpha * (exp(x) - 1) below."""

import torch

from anyop.marks import only

CASE = {
    "params": {"rows": 16, "cols": 300, "alpha": 1.25},
    "tensors": {
        "x": {"shape": ["rows", "cols"]},
        "out": {"shape": ["rows", "cols"], "role": "output"},
    },
}


def reference(x, alpha):
    return torch.where(x > 0, x, alpha * torch.expm1(x))


def right_branchless(x, alpha):
    z = x.float()
    return (z.clamp_min(0) + alpha * torch.expm1(z.clamp_max(0))).to(x.dtype)


def right_series_near_zero(x, alpha):
    z = x.float()
    series = torch.ones_like(z)
    for n in range(9, 1, -1):
        series = 1 + series * z * (1 / n)
    below = torch.where(z > -0.5, z * series, z.exp() - 1)
    return torch.where(z > 0, z, alpha * below).to(x.dtype)


@only("f32", "bf16")
def wrong_cancellation(x, alpha):
    """Subtracts 1 from exp(x), which cancels for tiny x."""
    z = x.float()
    return torch.where(z > 0, z, alpha * (z.exp() - 1)).to(x.dtype)


def wrong_swallowed_nan(x, alpha):
    """Splits x with fmax and fmin, which turn NaN into zero."""
    z, zero = x.float(), torch.zeros(())
    return (torch.fmax(z, zero) + alpha * torch.expm1(torch.fmin(z, zero))).to(x.dtype)


def wrong_misplaced_alpha(x, alpha):
    """Scales the exponent by alpha instead of the result."""
    z = x.float()
    return torch.where(z > 0, z, torch.expm1(alpha * z)).to(x.dtype)
