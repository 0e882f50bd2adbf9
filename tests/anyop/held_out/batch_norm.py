"""Batch normalisation in training, which also returns the new running mean and variance."""

import torch
import torch.nn.functional as F

CASE = {
    "params": {"batch": 4, "channels": 96, "length": 7, "momentum": 0.1, "eps": 1e-5},
    "tensors": {
        "x": {"shape": ["batch", "channels", "length"]},
        "weight": {"shape": ["channels"]},
        "bias": {"shape": ["channels"]},
        "mean": {"shape": ["channels"]},
        "var": {"shape": ["channels"], "fill": {"uniform": [0, 2]}},
        "out": {"shape": ["batch", "channels", "length"], "role": "output"},
        "new_mean": {"shape": ["channels"], "role": "output"},
        "new_var": {"shape": ["channels"], "role": "output"},
    },
}


def reference(x, weight, bias, mean, var, momentum, eps):
    mean, var = mean.float().clone(), var.float().clone()
    y = F.batch_norm(x.float(), mean, var, weight.float(), bias.float(), True, momentum, eps)
    return y.to(x.dtype), mean.to(x.dtype), var.to(x.dtype)


def _centre(z):
    """Each channel's mean and the input less it, with the mean's rounding taken out again."""
    rough = z.mean((0, 2), keepdim=True)
    residue = (z - rough).mean((0, 2), keepdim=True)
    return (rough + residue).flatten(), z - rough - residue


def _finish(centre, centred, spread, weight, bias, mean, var, momentum, eps, correction=1):
    n = centred.numel() // len(centre)
    y = centred * torch.rsqrt(spread + eps)[:, None] * weight[:, None] + bias[:, None]
    new_mean = (1 - momentum) * mean.float() + momentum * centre
    new_var = (1 - momentum) * var.float() + momentum * n / (n - correction) * spread
    return tuple(t.to(weight.dtype) for t in (y, new_mean, new_var))


def right_corrected_two_pass(x, weight, bias, mean, var, momentum, eps):
    centre, centred = _centre(x.float())
    spread = centred.square().mean((0, 2))
    return _finish(centre, centred, spread, weight, bias, mean, var, momentum, eps)


def right_shifted_welford(x, weight, bias, mean, var, momentum, eps):
    pivot = x[0].float().mean(-1)
    z = x.float() - pivot[:, None]
    centre = squares = torch.zeros_like(pivot)
    for n, value in enumerate(z.transpose(1, 2).flatten(0, 1), 1):
        delta = value - centre
        centre = centre + delta / n
        squares = squares + delta * (value - centre)
    centred = z - centre[:, None]
    return _finish(pivot + centre, centred, squares / n, weight, bias, mean, var, momentum, eps)


def wrong_one_pass_variance(x, weight, bias, mean, var, momentum, eps):
    """Takes E[x^2] - E[x]^2, which cancels under a large mean (tenstorrent/tt-metal#45968)."""
    centre, centred = _centre(x.float())
    spread = (x.float().square().mean((0, 2)) - centre.square()).clamp_min(0)
    return _finish(centre, centred, spread, weight, bias, mean, var, momentum, eps)


def wrong_biased_running_variance(x, weight, bias, mean, var, momentum, eps):
    """Leaves Bessel's correction out of the running variance (tenstorrent/tt-metal#55438)."""
    centre, centred = _centre(x.float())
    spread = centred.square().mean((0, 2))
    return _finish(centre, centred, spread, weight, bias, mean, var, momentum, eps, correction=0)
