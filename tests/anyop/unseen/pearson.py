"""The Pearson correlation of each row of x with the same row of y. Each variance has eps added."""

import torch
import torch.nn.functional as F

CASE = {
    "params": {"rows": 16, "cols": 250, "eps": 1e-8},
    "tensors": {
        "x": {"shape": ["rows", "cols"]},
        "y": {"shape": ["rows", "cols"]},
        "out": {"shape": ["rows"], "role": "output"},
    },
}


def reference(x, y, eps):
    a, b = (t.float() - t.float().mean(-1, keepdim=True) for t in (x, y))
    spread = (a.square().mean(-1) + eps).sqrt() * (b.square().mean(-1) + eps).sqrt()
    return ((a * b).mean(-1) / spread).to(x.dtype)


def _centre(x):
    rough = x.float() - x.float().mean(-1, keepdim=True)
    return rough - rough.mean(-1, keepdim=True)


def right_standardise_first(x, y, eps):
    a, b = (t * torch.rsqrt(t.square().mean(-1, keepdim=True) + eps) for t in map(_centre, (x, y)))
    return (torch.linalg.vecdot(a, b) / x.shape[-1]).to(x.dtype)


def right_merged_moments(x, y, eps):
    pair = torch.stack((x, y), 1).float()
    n, mean, moments = 0, 0, 0
    for tile in (pair - pair[..., :32].mean(-1, keepdim=True)).split(32, -1):
        m, centre = tile.shape[-1], tile.mean(-1, keepdim=True)
        local, shift = tile - centre, centre - mean
        moments = moments + local @ local.mT + shift * shift.mT * (n * m / (n + m))
        n, mean = n + m, mean + shift * (m / (n + m))
    c = moments / n
    return (c[:, 0, 1] * torch.rsqrt(c[:, 0, 0] + eps) * torch.rsqrt(c[:, 1, 1] + eps)).to(x.dtype)


def wrong_epsilon_on_the_product(x, y, eps):
    """Adds eps once, to the product of the variances, which shrinks the result for small data."""
    a, b = _centre(x), _centre(y)
    product = a.square().mean(-1) * b.square().mean(-1)
    return ((a * b).mean(-1) * torch.rsqrt(product + eps)).to(x.dtype)


def wrong_centres_the_padding(x, y, eps):
    """Subtracts the mean from the zeros that pad the last tile too, and then sums them."""
    n = x.shape[-1]
    a, b = (F.pad(t.float(), (0, -n % 64)) - t.float().mean(-1, keepdim=True) for t in (x, y))
    spread = (a.square().sum(-1) / n + eps).sqrt() * (b.square().sum(-1) / n + eps).sqrt()
    return ((a * b).sum(-1) / n / spread).to(x.dtype)
