"""A round trip through int8 at a fixed scale and zero point, with ties rounded to even.

The scale is a power of two, so the division is exact and leaves no tie in doubt.
"""

import torch

from anyop.marks import only

CASE = {
    "params": {"rows": 24, "cols": 128, "scale": 0.03125, "zero": 5},
    "tensors": {
        "x": {"shape": ["rows", "cols"]},
        "out": {"shape": ["rows", "cols"], "role": "output"},
    },
}


def reference(x, scale, zero):
    codes = (torch.round(x.float() / scale) + zero).clamp(-128, 127)
    return ((codes - zero) * scale).to(x.dtype)


def _round_trip(x, scale, zero, rounding):
    steps = (x.float() * (1 / scale)).clamp(-128 - zero, 127 - zero)
    return (rounding(steps) * scale).to(x.dtype)


def right_magic_number(x, scale, zero):
    magic = 1.5 * 2**23
    return _round_trip(x, scale, zero, lambda steps: steps + magic - magic)


def right_floor_and_parity(x, scale, zero):
    def rounding(steps):
        low = steps.floor()
        return low + ((steps > low + 0.5) | ((steps == low + 0.5) & (low % 2 == 1)))

    return _round_trip(x, scale, zero, rounding)


def wrong_ties_away_from_zero(x, scale, zero):
    """Rounds a tie away from zero (sonos/tract#2850)."""
    return _round_trip(x, scale, zero, lambda steps: steps.trunc() + (2 * steps.frac()).trunc())


def wrong_zero_point_first(x, scale, zero):
    """Adds the odd zero point before rounding ties (webmachinelearning/webnn-baseline#101)."""
    return _round_trip(x, scale, zero, lambda steps: (steps + zero).round() - zero)


@only("f16")
def wrong_half_path_truncates(x, scale, zero):
    """The f16 path casts to an integer without rounding (microsoft/onnxruntime#32452)."""
    return _round_trip(x, scale, zero, torch.trunc if x.dtype == torch.float16 else torch.round)
