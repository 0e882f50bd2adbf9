"""The median of each pixel's 3 x 3 neighbourhood, with the edge pixels repeated."""

import torch
import torch.nn.functional as F

CASE = {
    "params": {"channels": 3, "height": 27, "width": 35},
    "tensors": {
        "x": {"shape": ["channels", "height", "width"]},
        "out": {"shape": ["channels", "height", "width"], "role": "output"},
    },
}


def _windows(x):
    return F.pad(x.float(), (1, 1, 1, 1), "replicate").unfold(1, 3, 1).unfold(2, 3, 1)


def reference(x):
    return _windows(x).flatten(-2).median(-1).values.to(x.dtype)


def _middle(a, b, c):
    return torch.maximum(torch.minimum(a, b), torch.minimum(torch.maximum(a, b), c))


def _by_rank(x, is_median):
    w = _windows(x).flatten(-2)
    below = (w[..., None, :] < w[..., None]).sum(-1)
    up_to = (w[..., None, :] <= w[..., None]).sum(-1)
    first = is_median(below, up_to).int().argmax(-1, keepdim=True)
    return torch.where(w.isnan().any(-1), torch.nan, w.gather(-1, first)[..., 0]).to(x.dtype)


def right_selection_network(x):
    w = _windows(x)
    middle = _middle(*_middle(*w.unbind(-1)).unbind(-1))
    return _middle(w.amin(-1).amax(-1), middle, w.amax(-1).amin(-1)).to(x.dtype)


def right_rank_count(x):
    return _by_rank(x, lambda below, up_to: (below <= 4) & (up_to > 4))


def wrong_median_of_medians(x):
    """Takes the median of the three rows' medians, which can be the fourth or sixth value."""
    return _middle(*_middle(*_windows(x).unbind(-1)).unbind(-1)).to(x.dtype)


def wrong_rank_ignores_ties(x):
    """Looks for a value with exactly four below it, and a window with ties may have none."""
    return _by_rank(x, lambda below, up_to: below == 4)
