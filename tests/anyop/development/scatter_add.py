"""Rows summed into the slots that their ids name."""

import torch

from anyop.marks import only

CASE = {
    "params": {"rows": 60, "cols": 96, "slots": 5},
    "tensors": {
        "x": {"shape": ["rows", "cols"]},
        "ids": {"shape": ["rows"], "dtype": "i64", "fill": {"integers": [0, "slots"]}},
        "out": {"shape": ["slots", "cols"], "role": "output"},
    },
}


def reference(x, ids, slots):
    z = x.float()
    return z.new_zeros(slots, x.shape[1]).index_add_(0, ids, z).to(x.dtype)


def right_slot_by_slot(x, ids, slots):
    z = x.float()
    return torch.stack([z[ids == slot].sum(0) for slot in range(slots)]).to(x.dtype)


def right_private_copies(x, ids, slots):
    copies = torch.zeros(4 * slots, x.shape[1])
    copies.index_add_(0, torch.arange(len(ids)) % 4 * slots + ids, x.float())
    return copies.view(4, slots, -1).sum(0).to(x.dtype)


def wrong_lost_duplicates(x, ids, slots):
    """Gathers, adds and stores four rows at once, so an id repeated among them counts once."""
    out = torch.zeros(slots, x.shape[1])
    for block, where in zip(x.float().split(4), ids.split(4), strict=True):
        for slot, row in zip(where.tolist(), out[where] + block, strict=True):
            out[slot] = row
    return out.to(x.dtype)


@only("bf16", "f16")
def wrong_narrow_atomics(x, ids, slots):
    """Adds each row straight into the output, rounding every time."""
    out = x.new_zeros(slots, x.shape[1])
    for slot, row in zip(ids.tolist(), x, strict=True):
        out[slot] += row
    return out
