"""The mean of each 3 by 3 neighbourhood, over the cells that lie inside the image."""

import torch
import torch.nn.functional as F

from anyop.marks import only

CASE = {
    "params": {"channels": 8, "height": 18, "width": 21},
    "tensors": {
        "x": {"shape": ["channels", "height", "width"]},
        "out": {"shape": ["channels", "height", "width"], "role": "output"},
    },
}


def reference(x):
    return F.avg_pool2d(x, 3, stride=1, padding=1, count_include_pad=False)


def _sums(z):
    padded = F.pad(z, (1, 1, 1, 1))
    across = padded[..., :-2] + padded[..., 1:-1] + padded[..., 2:]
    return across[:, :-2] + across[:, 1:-1] + across[:, 2:]


def _counts(x):
    return _sums(torch.ones(1, *x.shape[1:]))


def right_separable(x):
    return (_sums(x.float()) / _counts(x)).to(x.dtype)


def right_weighted_taps(x):
    windows = F.pad(x.float(), (1, 1, 1, 1)).unfold(1, 3, 1).unfold(2, 3, 1)
    return (windows.flatten(-2) * _counts(x).reciprocal()[..., None]).sum(-1).to(x.dtype)


def wrong_counted_padding(x):
    """Divides by nine at the borders too."""
    return (_sums(x.float()) / 9).to(x.dtype)


def wrong_summed_area_table(x):
    """Subtracts prefix sums, so one large value wipes out the windows after it."""
    table = F.pad(x.float(), (2, 1, 2, 1)).cumsum(1).cumsum(2)
    band = table[:, 3:] - table[:, :-3]
    return ((band[..., 3:] - band[..., :-3]) / _counts(x)).to(x.dtype)


@only("f16")
def wrong_sum_overflow(x):
    """Stores the sum in the tensors' dtype before dividing, which overflows f16."""
    return (_sums(x.float()).to(x.dtype) / _counts(x)).to(x.dtype)
