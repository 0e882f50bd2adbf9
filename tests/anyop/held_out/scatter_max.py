"""The elementwise maximum of the rows that name each slot, and zero for a slot that none names."""

import torch

CASE = {
    "params": {"rows": 64, "cols": 40, "slots": 6},
    "tensors": {
        "x": {"shape": ["rows", "cols"]},
        "ids": {"shape": ["rows"], "dtype": "i64", "fill": {"integers": [0, "slots"]}},
        "out": {"shape": ["slots", "cols"], "role": "output"},
    },
}


def reference(x, ids, slots):
    out = x.new_zeros(slots, x.shape[1])
    return out.scatter_reduce(0, ids[:, None].expand_as(x), x, "amax", include_self=False)


def _named(ids, slots):
    return (ids == torch.arange(slots)[:, None])[..., None]


def _atomics(x, ids, slots, start):
    out = x.new_full((slots, x.shape[1]), start)
    for slot, row in zip(ids.tolist(), x, strict=True):
        out[slot] = torch.maximum(out[slot], row)
    return out


def right_masked_reduction(x, ids, slots):
    named = _named(ids, slots)
    return torch.where(named.any(1), torch.where(named, x, -torch.inf).amax(1), 0)


def right_row_by_row(x, ids, slots):
    return torch.where(_named(ids, slots).any(1), _atomics(x, ids, slots, -torch.inf), 0)


def wrong_starts_from_zero(x, ids, slots):
    """Starts every slot at 0, which hides a negative maximum (rusty1s/pytorch_scatter#24)."""
    return _atomics(x, ids, slots, 0.0)


def wrong_negative_zero(x, ids, slots):
    """Compares -0.0 as a signed integer, so it loses to everything (triton-lang/triton#6376)."""
    return right_row_by_row(x.masked_fill((x == 0) & x.signbit(), -torch.inf), ids, slots)


def wrong_empty_slot_unset(x, ids, slots):
    """Leaves the lowest finite value in a slot that no row names (rusty1s/pytorch_scatter#78)."""
    return _atomics(x, ids, slots, torch.finfo(x.dtype).min)
