"""The gated scan h[t] = decay[t] * h[t - 1] + x[t], from a zero state."""

import torch

from anyop.marks import only

CASE = {
    "params": {"steps": 48, "width": 64},
    "tensors": {
        "decay": {"shape": ["steps", "width"], "fill": {"uniform": [0, 1]}},
        "x": {"shape": ["steps", "width"]},
        "out": {"shape": ["steps", "width"], "role": "output"},
    },
}


def reference(decay, x):
    h, states = torch.zeros_like(x[0]).float(), []
    for a, b in zip(decay.float(), x.float(), strict=True):
        h = a * h + b
        states.append(h)
    return torch.stack(states).to(x.dtype)


def _doubling(a, h):
    shift = 1
    while shift < len(h):
        h = torch.cat([h[:shift], a[shift:] * h[:-shift] + h[shift:]])
        a = torch.cat([a[:shift], a[shift:] * a[:-shift]])
        shift *= 2
    return h


def _chunked(decay, x, scan):
    carry, parts = torch.zeros(x.shape[1]), []
    for a, b in zip(decay.float().split(16), x.float().split(16), strict=True):
        parts.append(scan(a, b) + a.cumprod(0) * carry)
        carry = parts[-1][-1]
    return torch.cat(parts).to(x.dtype)


def right_doubling(decay, x):
    # The first decay meets only the zero state, but a NaN there must still show.
    h = x.float()
    h = torch.cat([h[:1] + 0 * decay[:1].float(), h[1:]])
    return _doubling(decay.float(), h).to(x.dtype)


def right_chunked(decay, x):
    return _chunked(decay, x, _doubling)


def wrong_divided_by_decay(decay, x):
    """Divides by each chunk's running product, which underflows when the decay is strong."""
    return _chunked(decay, x, lambda a, b: a.cumprod(0) * (b / a.cumprod(0)).cumsum(0))


@only("bf16", "f16")
def wrong_narrow_state(decay, x):
    """Rounds the state to the tensors' dtype at every step."""
    h, states = torch.zeros_like(x[0]), []
    for a, b in zip(decay.float(), x.float(), strict=True):
        h = (a * h + b).to(x.dtype)
        states.append(h)
    return torch.stack(states)


def wrong_late_decay(decay, x):
    """Uses the previous step's decay."""
    return _chunked(decay.roll(1, 0), x, _doubling)
