"""Soft capping of logits, cap * tanh(x / cap)."""

import torch

from anyop.marks import only

CASE = {
    "mode": "forward_backward",
    "params": {"rows": 8, "cols": 400, "cap": 30.0},
    "tensors": {
        "x": {"shape": ["rows", "cols"]},
        "out": {"shape": ["rows", "cols"], "role": "output"},
    },
}


def reference(x, cap):
    return torch.tanh(x / cap) * cap


class _Expm1(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, cap):
        u = x.abs() * (-2 / cap)
        ctx.save_for_backward(u)
        e = torch.expm1(u)
        return torch.copysign(cap * e / (2 + e), x)

    @staticmethod
    def backward(ctx, grad):
        e = ctx.saved_tensors[0].exp()
        return grad * (4 * e / (1 + e).square()), None


class _MissingSquare(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, cap):
        t = torch.tanh(x / cap)
        ctx.save_for_backward(t)
        return cap * t

    @staticmethod
    def backward(ctx, grad):
        return grad * (1 - ctx.saved_tensors[0]), None


def right_reciprocal(x, cap):
    return (cap * torch.tanh(x.float() * (1 / cap))).to(x.dtype)


def right_expm1(x, cap):
    return _Expm1.apply(x.float(), cap).to(x.dtype)


@only("f32", "bf16")
def wrong_cancellation(x, cap):
    """Builds tanh as 2 sigmoid(2u) - 1, which cancels near zero."""
    return (cap * (2 * torch.sigmoid(x.float() * (2 / cap)) - 1)).to(x.dtype)


def wrong_overflow(x, cap):
    """Builds tanh from expm1(2u), which overflows once x passes 44 caps."""
    e = torch.expm1(x.float() * (2 / cap))
    return (cap * (e / (e + 2))).to(x.dtype)


def wrong_gradient_missing_square(x, cap):
    """The backward pass uses 1 - tanh where it needs 1 - tanh squared."""
    return _MissingSquare.apply(x.float(), cap).to(x.dtype)
