"""Bilinear upsampling with half-pixel centres."""

import torch
import torch.nn.functional as F

from anyop.marks import only

CASE = {
    "params": {"channels": 4, "height": 12, "width": 22, "out_height": 29, "out_width": 47},
    "tensors": {
        "x": {"shape": [1, "channels", "height", "width"]},
        "out": {"shape": [1, "channels", "out_height", "out_width"], "role": "output"},
    },
}


def reference(x, out_height, out_width):
    return F.interpolate(x, (out_height, out_width), mode="bilinear", align_corners=False)


def _centres(size, count):
    return (torch.arange(count) + 0.5) * (size / count) - 0.5


def _separable(x, rows, columns):
    z = x.float()
    # Each pass resizes the last axis and then swaps the two.
    for position in (columns, rows):
        low = position.long()
        high = (low + 1).clamp_max(z.shape[-1] - 1)
        weight = position.float() - low
        z = (z[..., low] * (1 - weight) + z[..., high] * weight).mT
    return z.to(x.dtype).contiguous()


def _exact_taps(size, count):
    numerator = ((2 * torch.arange(count) + 1) * size - count).clamp_min(0)
    low, rest = numerator // (2 * count), numerator % (2 * count)
    high = (low + 1).clamp_max(size - 1)
    return (low, (2 * count - rest) / (2 * count)), (high, rest / (2 * count))


def right_separable(x, out_height, out_width):
    rows, columns = _centres(x.shape[2], out_height), _centres(x.shape[3], out_width)
    return _separable(x, rows.clamp_min(0), columns.clamp_min(0))


def right_integer_coordinates(x, out_height, out_width):
    z, out = x.float(), 0
    for rows, row_weight in _exact_taps(x.shape[2], out_height):
        for columns, column_weight in _exact_taps(x.shape[3], out_width):
            out = out + z[:, :, rows[:, None], columns] * (row_weight[:, None] * column_weight)
    return out.to(x.dtype)


def wrong_unclamped_edge(x, out_height, out_width):
    """Leaves negative coordinates unclamped, so the top and left edges extrapolate."""
    return _separable(x, _centres(x.shape[2], out_height), _centres(x.shape[3], out_width))


@only("bf16", "f16")
def wrong_narrow_coordinates(x, out_height, out_width):
    """Holds the source coordinates in the tensors' dtype."""
    rows, columns = _centres(x.shape[2], out_height), _centres(x.shape[3], out_width)
    return _separable(x, rows.clamp_min(0).to(x.dtype), columns.clamp_min(0).to(x.dtype))
