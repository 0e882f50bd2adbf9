"""A batch of small general linear systems."""

import torch

CASE = {
    "params": {"batch": 24, "n": 5, "cols": 3},
    "tensors": {
        "a": {"shape": ["batch", "n", "n"]},
        "b": {"shape": ["batch", "n", "cols"]},
        "out": {"shape": ["batch", "n", "cols"], "role": "output"},
    },
}


def reference(a, b):
    return torch.linalg.solve_ex(a.float(), b.float()).result.contiguous().to(b.dtype)


def _swap(system, k, offset):
    order = torch.arange(system.shape[1]).repeat(len(system), 1)
    order.scatter_(1, k + offset[:, None], k)
    order[:, k] = k + offset
    return system.gather(1, order[..., None].expand_as(system))


def _eliminate(a, b, pivot):
    n = a.shape[-1]
    system = torch.cat([a, b], -1).float()
    for k in range(n - 1):
        system = _swap(system, k, pivot(system[:, k:, k]))
        factors = system[:, k + 1 :, k, None] / system[:, k, None, k, None]
        system[:, k + 1 :, k + 1 :] -= factors * system[:, k, None, k + 1 :]
    x = system[..., n:].clone()
    for k in reversed(range(n)):
        known = (system[:, k, k + 1 : n, None] * x[:, k + 1 :]).sum(1)
        x[:, k] = (x[:, k] - known) / system[:, k, k, None]
    return x.to(b.dtype)


def right_partial_pivoting(a, b):
    return _eliminate(a, b, lambda column: column.abs().argmax(-1))


def right_gauss_jordan_in_f64(a, b):
    n = a.shape[-1]
    system = torch.cat([a, b], -1).double()
    for k in range(n):
        system = _swap(system, k, system[:, k:, k].abs().argmax(-1))
        row = system[:, k] / system[:, k, k, None]
        system = system - system[:, :, k, None] * row[:, None]
        system[:, k] = row
    return system[..., n:].contiguous().to(b.dtype)


def wrong_no_pivoting(a, b):
    """Never swaps rows, so a small pivot ruins the answer (twist-vector/elixir-matrix#11)."""
    return _eliminate(a, b, lambda column: torch.zeros(len(column), dtype=torch.int64))


def wrong_signed_pivot(a, b):
    """Pivots on the greatest signed value, even zero (Johnnoe2618/large-linear-algebra#3)."""
    return _eliminate(a, b, lambda column: column.argmax(-1))
