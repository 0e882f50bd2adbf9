"""Inclusive prefix sums along each row."""

import torch
import torch.nn.functional as F

from anyop.marks import only

CASE = {
    "params": {"rows": 6, "cols": 1000},
    "tensors": {
        "x": {"shape": ["rows", "cols"]},
        "out": {"shape": ["rows", "cols"], "role": "output"},
    },
}


def reference(x):
    return torch.cumsum(x, -1)


def _blocked(x, size, carry_dtype):
    carry, parts = torch.zeros(len(x), 1), []
    for block in x.float().split(size, -1):
        parts.append(block.cumsum(-1) + carry)
        carry = parts[-1][:, -1:].to(carry_dtype)
    return torch.cat(parts, -1).to(x.dtype)


def right_blocked(x):
    return _blocked(x, 32, torch.float32)


def right_doubling(x):
    out, shift = x.float(), 1
    while shift < x.shape[-1]:
        out = out + F.pad(out[:, :-shift], (shift, 0))
        shift *= 2
    return out.to(x.dtype)


@only("bf16", "f16")
def wrong_narrow_carry(x):
    """Reads each block's carry back from the rounded output."""
    return _blocked(x, 16, x.dtype)


def wrong_tail_without_carry(x):
    """Starts the last, partial block from zero."""
    whole = x.shape[-1] // 64 * 64
    return torch.cat([x[:, :whole].cumsum(-1), x[:, whole:].cumsum(-1)], -1)
