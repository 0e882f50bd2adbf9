"""Weights from 4-bit codes, two to a byte, with a scale and a zero point for each group."""

import torch

from anyop.marks import only

CASE = {
    "params": {"rows": 22, "pairs": 72, "cols": 144, "group": 64, "groups": 3},
    "tensors": {
        "packed": {"shape": ["rows", "pairs"], "dtype": "i64", "fill": {"integers": [0, 256]}},
        "zero": {"shape": ["rows", "groups"], "dtype": "i64", "fill": {"integers": [0, 16]}},
        "scale": {"shape": ["rows", "groups"], "fill": {"uniform": [0.001, 0.1]}},
        "out": {"shape": ["rows", "cols"], "role": "output"},
    },
}


def reference(packed, zero, scale, group):
    codes = torch.stack((packed % 16, packed // 16), -1).flatten(1)
    owner = torch.arange(codes.shape[1]) // group
    return ((codes - zero[:, owner]) * scale.float()[:, owner]).to(scale.dtype)


def _unpack(packed, group):
    column = torch.arange(2 * packed.shape[1])
    return (packed[:, column >> 1] >> (4 * (column & 1))) & 15, column // group


def right_lookup_table(packed, zero, scale, group):
    codes, owner = _unpack(packed, group)
    table = (torch.arange(16) - zero[..., None]) * scale.float()[..., None]
    return table.to(scale.dtype).flatten(1).gather(1, 16 * owner + codes)


def right_exponent_trick(packed, zero, scale, group):
    codes, owner = _unpack(packed, group)
    biased, offset = ((t.int() | 0x4B000000).view(torch.float32) for t in (codes, zero))
    return ((biased - offset[:, owner]) * scale.float()[:, owner]).to(scale.dtype)


def wrong_partial_group(packed, zero, scale, group):
    """Rounds the count of groups down, so the short last group takes its neighbour's scale."""
    codes, owner = _unpack(packed, group)
    last = codes.shape[1] // group - 1
    return ((codes - zero[:, owner]) * scale.float()[:, owner.clamp_max(last)]).to(scale.dtype)


@only("bf16", "f16")
def wrong_folded_zero_point(packed, zero, scale, group):
    """Rounds code * scale and zero * scale to the narrow dtype, and their difference cancels."""
    codes, owner = _unpack(packed, group)
    return codes * scale[:, owner] - (zero * scale)[:, owner]
