"""The log of the running sum of exponentials along each row. A masked entry is -inf."""

import torch

CASE = {
    "params": {"rows": 40, "cols": 56},
    "tensors": {
        "x": {"shape": ["rows", "cols"]},
        "out": {"shape": ["rows", "cols"], "role": "output"},
    },
}


def reference(x):
    return torch.logcumsumexp(x.float(), -1).to(x.dtype)


def _doubling(x, combine):
    z, step = x.float(), 1
    while step < z.shape[1]:
        z = torch.cat([z[:, :step], combine(z[:, :-step], z[:, step:])], -1)
        step *= 2
    return z.to(x.dtype)


def right_doubling(x):
    return _doubling(x, torch.logaddexp)


def right_online(x):
    """Carries the maximum and the sum of the other terms, scaled by it."""
    top, *columns = x.float().unbind(-1)
    rest, out = torch.zeros_like(top), [top]
    for z in columns:
        ratio = torch.where(z == top, 1, torch.exp(-(z - top).abs()))
        rest = torch.where(z > top, (rest + 1) * ratio, rest + ratio)
        top = torch.maximum(top, z)
        out.append(top + rest.log1p())
    return torch.stack(out, -1).to(x.dtype)


def wrong_row_maximum(x):
    """Shifts by the whole row's maximum, so low prefixes underflow (tinygrad/tinygrad#6937)."""
    z = x.float()
    top = z.amax(-1, keepdim=True).nan_to_num(0, 0, 0)
    return ((z - top).exp().cumsum(-1).log() + top).to(x.dtype)


def wrong_two_masked_entries(x):
    """Subtracts -inf from -inf when two masked entries meet: NaN (pytorch/pytorch#52947)."""
    return _doubling(x, lambda a, b: torch.maximum(a, b) + torch.exp(-(a - b).abs()).log1p())


def wrong_drops_nan(x):
    """Its min and max both skip a NaN, so the scan stays finite (tensorflow/tensorflow#127513)."""
    return _doubling(x, lambda a, b: torch.logaddexp(torch.fmin(a, b), torch.fmax(a, b)))
