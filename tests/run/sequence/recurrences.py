"""Kernels with state, for sequences of the op `custom`."""

import numpy as np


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
