"""Average pooling to a fixed size that does not divide the input's, so windows overlap."""

import torch
import torch.nn.functional as F

from anyop.marks import only

CASE = {
    "params": {"planes": 10, "height": 29, "width": 36, "rows": 4, "cols": 5},
    "tensors": {
        "x": {"shape": ["planes", "height", "width"]},
        "out": {"shape": ["planes", "rows", "cols"], "role": "output"},
    },
}


def reference(x, rows, cols):
    return F.adaptive_avg_pool2d(x.float(), (rows, cols)).to(x.dtype)


def _bounds(size, count, round_up=True):
    i = torch.arange(count)
    return i * size // count, ((i + 1) * size + (count - 1) * round_up) // count


def _separable(x, rows, cols, round_up):
    z = x.float()
    for dim, count in ((2, cols), (1, rows)):
        starts, ends = (t.tolist() for t in _bounds(z.shape[dim], count, round_up))
        windows = [z.narrow(dim, a, b - a) for a, b in zip(starts, ends, strict=True)]
        z = torch.stack([(window / window.shape[dim]).sum(dim) for window in windows], dim)
    return z.to(x.dtype)


def _sequential(x, rows, cols, accumulator):
    (top, bottom), (left, right) = _bounds(x.shape[1], rows), _bounds(x.shape[2], cols)
    total = torch.zeros(len(x), rows, cols, dtype=accumulator)
    for i in range(int((bottom - top).max())):
        for j in range(int((right - left).max())):
            inside = (top + i < bottom)[:, None] & (left + j < right)
            taps = x[:, (top + i).minimum(bottom - 1)[:, None], (left + j).minimum(right - 1)]
            total = total + torch.where(inside, taps, 0)
    return (total.float() * torch.outer(bottom - top, right - left).reciprocal()).to(x.dtype)


def right_separable(x, rows, cols):
    return _separable(x, rows, cols, round_up=True)


def right_sequential(x, rows, cols):
    return _sequential(x, rows, cols, torch.float32)


def wrong_floored_window_end(x, rows, cols):
    """Rounds each window's end down, so most lose a row and a column (flagos-ai/FlagGems#4915)."""
    return _separable(x, rows, cols, round_up=False)


@only("bf16", "f16")
def wrong_narrow_accumulator(x, rows, cols):
    """Sums each window in the tensor's dtype, which drifts or overflows (tracel-ai/cubek#639)."""
    return _sequential(x, rows, cols, x.dtype)
