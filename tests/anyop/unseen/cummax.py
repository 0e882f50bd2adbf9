"""The running maximum of each row and its position. Of equal values, the latest wins."""

import torch

from anyop.marks import only

CASE = {
    "params": {"rows": 12, "cols": 333},
    "tensors": {
        "x": {"shape": ["rows", "cols"]},
        "out": {"shape": ["rows", "cols"], "role": "output"},
        "position": {"shape": ["rows", "cols"], "dtype": "i64", "role": "output"},
    },
}


def reference(x):
    values, positions = torch.cummax(x, 1)
    return values, positions


def _merge(early, early_at, late, late_at, beats=torch.ge):
    take = beats(late, early) | late.isnan()
    return torch.where(take, late, early), torch.where(take, late_at, early_at)


def _doubling(x, at):
    best, at, reach = x.clone(), at.expand_as(x).clone(), 1
    while reach < x.shape[1]:
        early, late = (best[:, :-reach], at[:, :-reach]), (best[:, reach:], at[:, reach:])
        best[:, reach:], at[:, reach:] = _merge(*early, *late)
        reach *= 2
    return best, at


def _blocks(x, beats):
    values, positions = [], []
    for tile, at in zip(x.split(32, 1), torch.arange(x.shape[1]).split(32), strict=True):
        best, at = _doubling(tile, at)
        if values:
            best, at = _merge(values[-1][:, -1:], positions[-1][:, -1:], best, at, beats)
        values.append(best)
        positions.append(at)
    return torch.cat(values, 1), torch.cat(positions, 1)


def right_doubling_scan(x):
    return _doubling(x, torch.arange(x.shape[1]))


def right_blocks_with_carry(x):
    return _blocks(x, torch.ge)


def wrong_carry_wins_ties(x):
    """Compares with the carry strictly, so a tie across two blocks keeps the earlier position."""
    return _blocks(x, torch.gt)


@only("bf16")
def wrong_position_in_value_dtype(x):
    """Scans the positions in the values' dtype, and bf16 has no odd numbers above 256."""
    best, at = _doubling(x, torch.arange(x.shape[1]).to(x.dtype))
    return best, at.long()
