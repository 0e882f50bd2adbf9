"""Bilinear samples of an image at given points. The image spans [-1, 1] and is zero outside."""

import torch
import torch.nn.functional as F

from anyop.marks import only

CASE = {
    "params": {"channels": 4, "height": 22, "width": 30, "rows": 18, "cols": 20},
    "tensors": {
        "x": {"shape": [1, "channels", "height", "width"]},
        "grid": {"shape": [1, "rows", "cols", 2]},
        "out": {"shape": [1, "channels", "rows", "cols"], "role": "output"},
    },
}


def reference(x, grid):
    return F.grid_sample(x.float(), grid.float(), align_corners=False).to(x.dtype)


def _taps(position, size):
    """The two pixels either side of each position, with their weights."""
    position = position.float().clamp(-2, size + 1)
    low = position.floor()
    return (low, low + 1 - position), (low + 1, position - low)


def _pixels(x, row, col):
    height, width = x.shape[2:]
    inside = (row >= 0) & (row < height) & (col >= 0) & (col < width)
    where = torch.where(inside, row * width + col, 0).long()
    return torch.where(inside, x.float().flatten(2)[:, :, where], 0)


def _four_corners(x, grid, taps):
    height, width = x.shape[2:]
    rows = taps(((grid[0, ..., 1] + 1) * height - 1) / 2, height)
    cols = taps(((grid[0, ..., 0] + 1) * width - 1) / 2, width)
    return sum(_pixels(x, row, col) * (u * v) for col, v in cols for row, u in rows).to(x.dtype)


def right_four_corners(x, grid):
    return _four_corners(x, grid.float(), _taps)


def right_row_then_column(x, grid):
    height, width = x.shape[2:]
    rows = _taps((grid[0, ..., 1].float() + 1) * (height / 2) - 0.5, height)
    cols = _taps((grid[0, ..., 0].float() + 1) * (width / 2) - 0.5, width)
    return sum(u * sum(v * _pixels(x, row, col) for col, v in cols) for row, u in rows).to(x.dtype)


@only("bf16", "f16")
def wrong_narrow_coordinates(x, grid):
    """Turns the grid into pixel positions in its own narrow dtype (pytorch/pytorch#96429)."""
    return _four_corners(x, grid, _taps)


def wrong_weights_after_clipping(x, grid):
    """Weights from clipped corners cancel at edges (kevinzakka/spatial-transformer-network#13)."""

    def taps(position, size):
        position = position.clamp(-2, size + 1)
        low, high = position.floor().clamp(0, size - 1), (position.floor() + 1).clamp(0, size - 1)
        return (low, high - position), (high, position - low)

    return _four_corners(x, grid.float(), taps)
