"""Solves L x = b, where L has a unit diagonal and the entries of a below it."""

import torch

from anyop.marks import only

CASE = {
    "params": {"n": 32, "cols": 24},
    "tensors": {
        # Small entries keep the system well conditioned.
        "a": {"shape": ["n", "n"], "fill": {"uniform": [-0.25, 0.25]}},
        "b": {"shape": ["n", "cols"]},
        "out": {"shape": ["n", "cols"], "role": "output"},
    },
}


def reference(a, b):
    x = torch.linalg.solve_triangular(a.float(), b.float(), upper=False, unitriangular=True)
    return x.to(b.dtype)


def _eliminate(a, b, dtype):
    lower, x = a.float(), b.to(dtype, copy=True)
    for i in range(len(x) - 1):
        x[i + 1 :] = x[i + 1 :] - lower[i + 1 :, i, None] * x[i]
    return x.to(b.dtype)


def right_by_columns(a, b):
    return _eliminate(a, b, torch.float32)


def right_by_rows(a, b):
    lower, x = a.float(), b.float().clone()
    for i in range(1, len(x)):
        x[i] -= (lower[i, :i, None] * x[:i]).sum(0)
    return x.to(b.dtype)


@only("bf16", "f16")
def wrong_narrow_updates(a, b):
    """Rounds the right-hand side to the tensors' dtype after every column."""
    return _eliminate(a, b, b.dtype)


def wrong_truncated_series(a, b):
    """Stops the Neumann series after four terms."""
    lower, rhs = a.float().tril(-1), b.float()
    x = rhs
    for _ in range(3):
        x = rhs - lower @ x
    return x.to(b.dtype)
