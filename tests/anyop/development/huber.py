"""Huber loss, summed over each row."""

import torch
import torch.nn.functional as F

from anyop.marks import only

CASE = {
    "params": {"rows": 12, "cols": 500, "delta": 1.5},
    "tensors": {
        "x": {"shape": ["rows", "cols"]},
        "target": {"shape": ["rows", "cols"]},
        "out": {"shape": ["rows"], "role": "output"},
    },
}


def reference(x, target, delta):
    return F.huber_loss(x, target, reduction="none", delta=delta).sum(-1)


def _losses(x, target, delta):
    gap = (x.float() - target.float()).abs()
    inner = gap.clamp_max(delta)
    return inner * (gap - 0.5 * inner)


def right_branchless(x, target, delta):
    return _losses(x, target, delta).sum(-1).to(x.dtype)


def right_sequential_blocks(x, target, delta):
    gap = (x.float() - target.float()).abs()
    losses = torch.where(gap < delta, 0.5 * gap * gap, delta * (gap - 0.5 * delta))
    total = torch.zeros(len(x))
    for block in losses.split(16, -1):
        total = total + block.sum(-1)
    return total.to(x.dtype)


@only("bf16", "f16")
def wrong_narrow_total(x, target, delta):
    """Keeps the running total in the tensors' dtype."""
    total = x.new_zeros(len(x))
    for block in _losses(x, target, delta).split(8, -1):
        total = (total + block.sum(-1)).to(x.dtype)
    return total


def wrong_blended_branches(x, target, delta):
    """Blends the branches with a mask, so overflow in the unused square gives NaN."""
    gap = (x - target).abs()
    near = (gap < delta).float()
    losses = near * 0.5 * (gap * gap) + (1 - near) * delta * (gap.float() - 0.5 * delta)
    return losses.sum(-1).to(x.dtype)


def wrong_dropped_tail(x, target, delta):
    """Drops the columns past the last whole vector of 16."""
    whole = x.shape[-1] // 16 * 16
    return _losses(x, target, delta)[:, :whole].sum(-1).to(x.dtype)
