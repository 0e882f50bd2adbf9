"""The Cholesky factors of small, diagonally dominant matrices, each given as its diagonal and the
strict lower triangle of `lower`."""

import torch

from anyop.marks import only

CASE = {
    "params": {"batch": 18, "n": 11},
    "tensors": {
        "lower": {"shape": ["batch", "n", "n"], "fill": {"uniform": [-1, 1]}},
        "diagonal": {"shape": ["batch", "n"], "fill": {"uniform": [11, 20]}},
        "out": {"shape": ["batch", "n", "n"], "role": "output"},
    },
}


def _matrix(lower, diagonal):
    return lower.float().tril(-1) + torch.diag_embed(diagonal.float())


def reference(lower, diagonal):
    a = _matrix(lower, diagonal)
    for j in range(a.shape[-1]):
        column = a[:, j:, j] - (a[:, j:, :j] * a[:, j, None, :j]).sum(-1)
        a[:, j:, j] = column / column[:, :1].sqrt()
    return a.to(lower.dtype)


def _panels(a, limit):
    """Factors four columns at a time, then updates the trailing matrix up to row `limit`."""
    n = a.shape[-1]
    for start in range(0, n, 4):
        end = min(start + 4, n)
        for j in range(start, end):
            a[:, j:, j] = a[:, j:, j] * a[:, j, j, None].rsqrt()
            a[:, j + 1 :, j + 1 : end] -= a[:, j + 1 :, j, None] * a[:, None, j + 1 : end, j]
        panel = a[:, end:limit, start:end]
        a[:, end:limit, end:limit] -= panel @ panel.mT
    return a.tril()


def right_blocked(lower, diagonal):
    return _panels(_matrix(lower, diagonal), lower.shape[-1]).to(lower.dtype)


def right_ldl(lower, diagonal):
    a = _matrix(lower, diagonal)
    for j in range(a.shape[-1] - 1):
        column = a[:, j + 1 :, j]
        a[:, j + 1 :, j + 1 :] -= (column / a[:, j, j, None])[..., None] * column[:, None]
    return (a / a.diagonal(dim1=1, dim2=2).sqrt()[:, None]).tril().to(lower.dtype)


def wrong_update_skips_tail(lower, diagonal):
    """Updates whole 4 x 4 tiles of the trailing matrix only, so the last rows miss the update."""
    return _panels(_matrix(lower, diagonal), lower.shape[-1] // 4 * 4).to(lower.dtype)


@only("f32")
def wrong_always_adds_jitter(lower, diagonal):
    """Adds 1e-3 to every pivot, where a floor of 1e-3 under the pivot was meant."""
    return _panels(_matrix(lower, diagonal.float() + 1e-3), lower.shape[-1]).to(lower.dtype)
