"""Softplus, log(1 + exp(x))."""

import torch
import torch.nn.functional as F

from anyop.marks import only

CASE = {
    "mode": "forward_backward",
    "params": {"rows": 8, "cols": 500},
    "tensors": {
        "x": {"shape": ["rows", "cols"]},
        "out": {"shape": ["rows", "cols"], "role": "output"},
    },
}


def reference(x):
    return F.softplus(x)


class _Stable(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.clamp_min(0) + torch.log1p(torch.exp(-x.abs()))

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * torch.sigmoid(x)


class _PlainLog(_Stable):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.clamp_min(0) + torch.log(1 + torch.exp(-x.abs()))


class _ExpRatio(_Stable):
    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        e = x.exp()
        return grad * (e / (1 + e))


def right_split_at_zero(x):
    return _Stable.apply(x.float()).to(x.dtype)


def right_logsigmoid(x):
    return (-F.logsigmoid(-x.float())).to(x.dtype)


def wrong_low_threshold(x):
    """Switches to the identity at 2 instead of 20."""
    return F.softplus(x.float(), threshold=2).to(x.dtype)


@only("f32", "bf16")
def wrong_plain_log(x):
    """Uses log(1 + e) for log1p(e), which loses the negative tail."""
    return _PlainLog.apply(x.float()).to(x.dtype)


def wrong_gradient_overflow(x):
    """The backward pass divides exp(x) by 1 + exp(x), which is NaN past 88."""
    return _ExpRatio.apply(x.float()).to(x.dtype)
