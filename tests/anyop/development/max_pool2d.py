"""Max pooling over 3 by 3 windows with stride 2 and one cell of padding."""

import math

import torch
import torch.nn.functional as F

CASE = {
    "params": {"channels": 16, "size": 19},
    "tensors": {
        "x": {"shape": ["channels", "size", "size"]},
        "out": {"shape": ["channels", "cdiv(size, 2)", "cdiv(size, 2)"], "role": "output"},
    },
}


def reference(x):
    return F.max_pool2d(x, 3, stride=2, padding=1)


def _fold(x, combine, padding=-math.inf, start=-math.inf):
    windows = F.pad(x, (1, 1, 1, 1), value=padding).unfold(1, 3, 2).unfold(2, 3, 2)
    out = x.new_full(windows.shape[:3], start)
    for tap in windows.flatten(-2).unbind(-1):
        out = combine(out, tap)
    return out


def right_running_maximum(x):
    return _fold(x, torch.maximum)


def right_separable(x):
    padded = F.pad(x, (1, 1, 1, 1), value=-math.inf)
    return padded.unfold(2, 3, 2).amax(-1).unfold(1, 3, 2).amax(-1)


def wrong_zero_padding(x):
    """Pads with zeros, which win where a border window is all negative."""
    return _fold(x, torch.maximum, padding=0)


def wrong_swallowed_nan(x):
    """Keeps a value only if it compares greater, which skips NaN."""
    return _fold(x, lambda best, tap: torch.where(tap > best, tap, best))


def wrong_finite_start(x):
    """Starts the maximum at -10,000 instead of minus infinity."""
    return _fold(x, torch.maximum, start=-1e4)
