"""Solves a batch of diagonally dominant tridiagonal systems, one in each column."""

import torch
import torch.nn.functional as F

CASE = {
    "params": {"n": 24, "systems": 32},
    "tensors": {
        "lower": {"shape": ["n - 1", "systems"], "fill": {"uniform": [-1, 1]}},
        "diagonal": {"shape": ["n", "systems"], "fill": {"uniform": [2.25, 4]}},
        "upper": {"shape": ["n - 1", "systems"], "fill": {"uniform": [-1, 1]}},
        "b": {"shape": ["n", "systems"]},
        "out": {"shape": ["n", "systems"], "role": "output"},
    },
}


def reference(lower, diagonal, upper, b):
    low, up = lower.float(), upper.float()
    pivot, x = diagonal.float().clone(), b.float().clone()
    for i in range(1, len(x)):
        factor = low[i - 1] / pivot[i - 1]
        pivot[i] -= factor * up[i - 1]
        x[i] -= factor * x[i - 1]
    x[-1] /= pivot[-1]
    for i in reversed(range(len(x) - 1)):
        x[i] = (x[i] - up[i] * x[i + 1]) / pivot[i]
    return x.to(b.dtype)


def _rows(lower, diagonal, upper, b):
    low, up = F.pad(lower.float(), (0, 0, 1, 0)), F.pad(upper.float(), (0, 0, 0, 1))
    return low, diagonal.float(), up, b.float()


def _sweep(low, diagonal, up, rhs, eps=0.0):
    ratio, value, steps = 0, 0, []
    for a, d, c, r in zip(low, diagonal, up, rhs, strict=True):
        pivot = d - a * ratio + eps
        ratio, value = c / pivot, (r - a * value) / pivot
        steps.append((ratio, value))
    x = [0]
    for ratio, value in reversed(steps):
        x.append(value - ratio * x[-1])
    return torch.stack(x[:0:-1])


def _reduce(low, diagonal, up, rhs, rounds):
    rows = torch.stack([low, up, rhs]) / diagonal
    for shift in (2**i for i in range(rounds)):
        a, c, r = rows
        before = F.pad(rows[:, :-shift], (0, 0, shift, 0))
        after = F.pad(rows[:, shift:], (0, 0, 0, shift))
        rows = torch.stack([-a * before[0], -c * after[1], r - a * before[2] - c * after[2]])
        rows = rows / (1 - a * before[1] - c * after[0])
    return rows[2]


def right_from_the_bottom(lower, diagonal, upper, b):
    low, d, up, rhs = (t.flip(0) for t in _rows(lower, diagonal, upper, b))
    return _sweep(up, d, low, rhs).flip(0).to(b.dtype)


def right_cyclic_reduction(lower, diagonal, upper, b):
    return _reduce(*_rows(lower, diagonal, upper, b), (len(b) - 1).bit_length()).to(b.dtype)


def wrong_early_stop(lower, diagonal, upper, b):
    """Stops cyclic reduction after two rounds, while distant rows are still coupled."""
    return _reduce(*_rows(lower, diagonal, upper, b), 2).to(b.dtype)


def wrong_epsilon_in_pivot(lower, diagonal, upper, b):
    """Adds 1e-6 to each pivot, which swamps a system with tiny coefficients."""
    return _sweep(*_rows(lower, diagonal, upper, b), eps=1e-6).to(b.dtype)
