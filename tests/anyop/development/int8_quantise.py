"""Symmetric int8 quantisation with one f32 scale for each row."""

import torch

CASE = {
    "params": {"rows": 16, "cols": 320},
    "tensors": {
        "x": {"shape": ["rows", "cols"]},
        "codes": {"shape": ["rows", "cols"], "dtype": "i8", "role": "output"},
        "scale": {"shape": ["rows", 1], "dtype": "f32", "role": "output"},
    },
}


def reference(x):
    z = x.float()
    scale = z.abs().amax(-1, keepdim=True).clamp_min(1e-12) / 127
    return torch.round(z / scale).clamp(-127, 127).to(torch.int8), scale


def _top(z):
    return z.abs().amax(-1, keepdim=True).clamp_min(1e-12)


def right_reciprocal(x):
    z = x.float()
    top = _top(z)
    return (z * (127 / top)).round().to(torch.int8), top * (1 / 127)


def right_magic_rounding(x):
    z = x.float()
    low, high = torch.aminmax(z, dim=-1, keepdim=True)
    scale = torch.maximum(-low, high).clamp_min(1e-12) / 127
    # Floats this large are whole numbers, so the sum rounds to even.
    magic = 1.5 * 2**23
    return (z / scale + magic - magic).to(torch.int8), scale


def wrong_truncation(x):
    """Casts without rounding, which pulls every code toward zero."""
    z = x.float()
    scale = _top(z) / 127
    return (z / scale).to(torch.int8), scale


def wrong_saturated_tail(x):
    """Finds the scale from whole blocks of 128 alone, so a peak in the tail saturates."""
    z = x.float()
    scale = _top(z[:, : x.shape[1] // 128 * 128]) / 127
    return (z / scale).round().clamp(-127, 127).to(torch.int8), scale


def wrong_high_floor(x):
    """Floors the row's peak at 1e-5 instead of 1e-12, which flattens tiny rows."""
    z = x.float()
    scale = _top(z).clamp_min(1e-5) / 127
    return (z / scale).round().to(torch.int8), scale
