"""A causal depthwise convolution with bias."""

import torch
import torch.nn.functional as F

CASE = {
    "mode": "forward_backward",
    "params": {"batch": 2, "channels": 16, "length": 70, "taps": 4},
    "tensors": {
        "x": {"shape": ["batch", "channels", "length"]},
        "weight": {"shape": ["channels", "taps"]},
        "bias": {"shape": ["channels"]},
        "out": {"shape": ["batch", "channels", "length"], "role": "output"},
    },
}


def reference(x, weight, bias):
    channels, taps = weight.shape
    return F.conv1d(F.pad(x, (taps - 1, 0)), weight[:, None], bias, groups=channels)


def _windows(x, taps, mode="constant"):
    return F.pad(x.float(), (taps - 1, 0), mode=mode).unfold(-1, taps, 1)


def _convolve(x, weight, bias, mode="constant"):
    products = _windows(x, weight.shape[1], mode) * weight.float()[:, None]
    return (products.sum(-1) + bias.float()[:, None]).to(x.dtype)


class _ShortWeightSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, bias):
        ctx.save_for_backward(x, weight)
        return _convolve(x, weight, bias)

    @staticmethod
    def backward(ctx, grad):
        x, weight = ctx.saved_tensors
        taps, whole = weight.shape[1], x.shape[-1] // 32 * 32
        ahead = F.pad(grad, (0, taps - 1)).unfold(-1, taps, 1)
        grad_x = (ahead * weight.flip(-1)[:, None]).sum(-1)
        grad_weight = (_windows(x, taps) * grad[..., None])[:, :, :whole].sum((0, 2))
        return grad_x, grad_weight, grad.sum((0, 2))


def right_windows(x, weight, bias):
    return _convolve(x, weight, bias)


def right_shifted_taps(x, weight, bias):
    taps, length = weight.shape[1], x.shape[-1]
    padded, w, out = F.pad(x.float(), (taps - 1, 0)), weight.float(), bias.float()[:, None]
    for tap in reversed(range(taps)):
        out = out + w[:, tap, None] * padded[..., tap : tap + length]
    return out.to(x.dtype)


def wrong_clamped_padding(x, weight, bias):
    """Repeats the first sample where it should pad with zeros."""
    return _convolve(x, weight, bias, "replicate")


def wrong_gradient_dropped_tail(x, weight, bias):
    """The weight's gradient leaves out the steps past the last whole block of 32."""
    return _ShortWeightSum.apply(x.float(), weight.float(), bias.float()).to(x.dtype)
