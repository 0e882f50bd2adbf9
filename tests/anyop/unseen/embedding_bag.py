"""The mean of the table's rows that each bag names, where id 0 is padding, with its gradient."""

import torch
import torch.nn.functional as F

CASE = {
    "mode": "forward_backward",
    "params": {"vocab": 60, "width": 48, "bags": 26, "slots": 9},
    "tensors": {
        "table": {"shape": ["vocab", "width"]},
        "ids": {"shape": ["bags", "slots"], "dtype": "i64", "fill": {"integers": [0, "vocab"]}},
        "out": {"shape": ["bags", "width"], "role": "output"},
    },
}


def reference(table, ids):
    return F.embedding_bag(ids, table.float(), mode="mean", padding_idx=0).to(table.dtype)


def _count(ids):
    return (ids != 0).sum(1, keepdim=True).clamp_min(1)


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(ctx, table, ids, accumulate):
        ctx.ids, ctx.shape, ctx.accumulate = ids, table.shape, accumulate
        return torch.where(ids[..., None] != 0, table[ids], 0).sum(1)

    @staticmethod
    def backward(ctx, grad):
        total = grad.new_zeros(ctx.shape)
        for bag, row in zip(ctx.ids, grad, strict=True):
            named = bag[bag != 0]
            if ctx.accumulate:
                total.index_put_((named,), row, accumulate=True)
            else:
                total[named] += row
        return total, None, None


def right_scatter_backward(table, ids):
    return (_Sum.apply(table.float(), ids, True) / _count(ids)).to(table.dtype)


def right_sorted_and_prescaled(table, ids):
    wide, share = table.float(), 1 / _count(ids)
    total = wide.new_zeros(len(ids), wide.shape[1])
    for slot in ids.sort(1).values.T:
        total = total + torch.where(slot[:, None] != 0, wide[slot], 0) * share
    return total.to(table.dtype)


def wrong_counts_padding(table, ids):
    """Leaves padding out of the sum but not out of the count that divides it."""
    return (_Sum.apply(table.float(), ids, True) / ids.shape[1]).to(table.dtype)


def wrong_repeated_id(table, ids):
    """Backward adds without atomics, so an id that a bag names twice gets one gradient."""
    return (_Sum.apply(table.float(), ids, False) / _count(ids)).to(table.dtype)
