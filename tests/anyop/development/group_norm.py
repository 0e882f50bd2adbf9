"""Group normalisation with a scale and a shift for each channel."""

import torch
import torch.nn.functional as F

CASE = {
    "params": {"batch": 2, "channels": 16, "length": 100, "groups": 4, "eps": 1e-5},
    "tensors": {
        "x": {"shape": ["batch", "channels", "length"]},
        "weight": {"shape": ["channels"]},
        "bias": {"shape": ["channels"]},
        "out": {"shape": ["batch", "channels", "length"], "role": "output"},
    },
}


def reference(x, weight, bias, groups, eps):
    return F.group_norm(x, groups, weight, bias, eps)


def _grouped(x, groups):
    return x.float().unflatten(1, (groups, -1))


def _mean(z):
    return z.mean((2, 3), keepdim=True)


def _affine(normal, weight, bias):
    out = normal.flatten(1, 2) * weight.float()[:, None] + bias.float()[:, None]
    return out.to(weight.dtype)


def right_two_pass(x, weight, bias, groups, eps):
    z = _grouped(x, groups)
    # Shifting by a sample keeps the mean's rounding small beside the spread.
    z = z - z[:, :, :1, :1]
    centred = z - _mean(z)
    return _affine(centred / (_mean(centred.square()) + eps).sqrt(), weight, bias)


def right_merged_channels(x, weight, bias, groups, eps):
    z = _grouped(x, groups)
    variances, means = torch.var_mean(z, -1, correction=0, keepdim=True)
    mean = _mean(means)
    variance = _mean(variances + (means - mean).square())
    return _affine((z - mean) * torch.rsqrt(variance + eps), weight, bias)


def wrong_cancellation(x, weight, bias, groups, eps):
    """Takes the variance as E[x^2] - E[x]^2, which cancels under a large mean."""
    z = _grouped(x, groups)
    variance = _mean(z.square()) - _mean(z).square()
    return _affine((z - _mean(z)) * torch.rsqrt(variance + eps), weight, bias)


def wrong_epsilon_outside(x, weight, bias, groups, eps):
    """Adds epsilon to the standard deviation instead of the variance."""
    z = _grouped(x, groups)
    centred = z - _mean(z)
    return _affine(centred / (_mean(centred.square()).sqrt() + eps), weight, bias)


def wrong_channel_statistics(x, weight, bias, groups, eps):
    """Averages the channels' variances and leaves out the spread of their means."""
    z = _grouped(x, groups)
    variances, means = torch.var_mean(z, -1, correction=0, keepdim=True)
    return _affine((z - _mean(means)) * torch.rsqrt(_mean(variances) + eps), weight, bias)
