"""Binary cross-entropy from logits, averaged over each row."""

import torch
import torch.nn.functional as F

CASE = {
    "mode": "forward_backward",
    "params": {"rows": 8, "cols": 250},
    "tensors": {
        "x": {"shape": ["rows", "cols"]},
        "target": {"shape": ["rows", "cols"], "fill": {"uniform": [0, 1]}, "differentiable": False},
        "out": {"shape": ["rows"], "role": "output"},
    },
}


def reference(x, target):
    return F.binary_cross_entropy_with_logits(x, target, reduction="none").mean(-1)


def _losses(x, t):
    return x.clamp_min(0) - x * t + torch.log1p(torch.exp(-x.abs()))


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, t):
        ctx.save_for_backward(x, t)
        return (_losses(x, t) * (1 / x.shape[-1])).sum(-1)

    @staticmethod
    def backward(ctx, grad):
        x, t = ctx.saved_tensors
        return (torch.sigmoid(x) - t) * (grad[:, None] / x.shape[-1]), None


class _Unscaled(_Fused):
    @staticmethod
    def backward(ctx, grad):
        x, t = ctx.saved_tensors
        return (torch.sigmoid(x) - t) * (grad[:, None] / x.shape[0]), None


def right_fused(x, target):
    return _Fused.apply(x.float(), target.float()).to(x.dtype)


def right_two_sided(x, target):
    z, t = x.float(), target.float()
    return -(t * F.logsigmoid(z) + (1 - t) * F.logsigmoid(-z)).mean(-1).to(x.dtype)


def wrong_saturated_sigmoid(x, target):
    """Takes logs of a clamped sigmoid, which caps the loss of a large logit."""
    p, t = torch.sigmoid(x.float()).clamp(1e-7, 1 - 1e-7), target.float()
    return -(t * p.log() + (1 - t) * torch.log1p(-p)).mean(-1).to(x.dtype)


def wrong_gradient_at_zero(x, target):
    """Differentiates through clamp and abs, which is off by a half at a logit of zero."""
    return _losses(x.float(), target.float()).mean(-1).to(x.dtype)


def wrong_gradient_divisor(x, target):
    """The backward pass divides by the number of rows instead of columns."""
    return _Unscaled.apply(x.float(), target.float()).to(x.dtype)
