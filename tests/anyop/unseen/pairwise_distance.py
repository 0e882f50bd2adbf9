"""The Euclidean distance from every point to every centroid."""

import torch

from anyop.marks import only

CASE = {
    "params": {"points": 30, "centroids": 21, "width": 130},
    "tensors": {
        "x": {"shape": ["points", "width"]},
        "y": {"shape": ["centroids", "width"]},
        "out": {"shape": ["points", "centroids"], "role": "output"},
    },
}


def reference(x, y):
    return (x.float()[:, None] - y.float()).square().sum(-1).sqrt().to(x.dtype)


def _squares(x, y):
    return (x.float()[:, None] - y.float()).square()


def right_tiles(x, y):
    tiles = zip(x.split(16, 1), y.split(16, 1), strict=True)
    return sum(_squares(a, b).sum(-1) for a, b in tiles).sqrt().to(x.dtype)


def right_scaled(x, y):
    gap = x.float()[:, None] - y.float()
    largest = gap.abs().amax(-1).clamp_min(torch.finfo(torch.float32).tiny)
    return (largest * (gap / largest[..., None]).square().sum(-1).sqrt()).to(x.dtype)


def wrong_expands_the_square(x, y):
    """Takes |x|^2 + |y|^2 - 2 x.y, which cancels for points that are close to each other."""
    a, b = x.float(), y.float()
    squared = a.square().sum(-1)[:, None] + b.square().sum(-1) - 2 * a @ b.T
    return squared.clamp_min(0).sqrt().to(x.dtype)


@only("bf16", "f16")
def wrong_narrow_accumulator(x, y):
    """Keeps the running sum in the input's dtype, which drops small terms and overflows in f16."""
    total = x.new_zeros(len(x), len(y))
    for term in _squares(x, y).unbind(-1):
        total = (total + term).to(x.dtype)
    return total.sqrt()
