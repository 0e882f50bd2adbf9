"""Kernels with state, for sequences of the op `custom`."""

import numpy as np

DECAY_CASE = {
    "op": "custom",
    "sequence": {"steps": 12, "fresh": ["x"]},
    "tensors": {
        "x": {"shape": [32]},
        "gate": {"shape": [3, 32], "fill": {"uniform": [0.5, 1]}, "constant": True},
        "h": {"shape": [3, 32], "role": "inout", "axes": ["layer", "channel"]},
        "out": {"shape": [32], "role": "output"},
    },
}


def decay(x, gate, h, step, fault="", at=-1):
    """A stack of leaky sums, which gets a new x at every step."""
    for layer in range(len(h)):
        forgets = fault == "forgets" and step == at and layer == 1
        h[layer] = (0 if forgets else gate[layer] * h[layer]) + x
        x = np.tanh(h[layer])
    if fault == "refuses" and step == at:
        raise ValueError("no room")
    return x


def private_prepare(h):
    return {"h": h.copy()}


def private(x, gate, h, step, state):
    """Carries on from a copy of its own, which it never resets."""
    out = decay(x, gate, state["h"], step)
    h[...] = state["h"]
    return out


def functional(x, gate, h, step):
    """Returns its new state instead of writing it."""
    new = h.copy()
    return {"out": decay(x, gate, new, step), "h": new}


def hungry(x, gate, h, step):
    scratch = np.ones(100 << 20 if step == 5 else 1, np.uint8)
    return decay(x, gate, h, step) * scratch[0]


def top_four(x, best):
    best[...] = np.sort(np.concatenate([best, x]))[-4:]


def top_four_unordered(x, best, step, forgets_at=-1):
    pool = x if step == forgets_at else np.concatenate([best, x])
    best[...] = np.sort(pool)[-4:][::-1]


def in_order(best):
    best.sort()


def running_sum(x, total, position):
    total += x[position]
