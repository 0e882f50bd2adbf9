"""Mish, x tanh(softplus(x)), with its gradient."""

import torch
import torch.nn.functional as F

CASE = {
    "mode": "forward_backward",
    "params": {"rows": 10, "cols": 300},
    "tensors": {
        "x": {"shape": ["rows", "cols"]},
        "out": {"shape": ["rows", "cols"], "role": "output"},
    },
}


def reference(x):
    return F.mish(x)


class _Rational(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, slope):
        ctx.save_for_backward(x)
        ctx.slope = slope
        e = x.float().clamp(max=20).exp()
        n = e * (e + 2)
        return (x.float() * (n / (n + 2))).to(x.dtype)

    @staticmethod
    def backward(ctx, grad):
        return (grad.float() * ctx.slope(ctx.saved_tensors[0].float())).to(grad.dtype), None


def right_composed(x):
    z = x.float()
    return (z * F.softplus(z).tanh()).to(x.dtype)


def right_one_exponential(x):
    def slope(z):
        z = z.clamp(max=20)
        e = z.exp()
        n = e * (e + 2)
        return (n + z * (4 * e * (e + 1) / (n + 2))) / (n + 2)

    return _Rational.apply(x, slope)


def wrong_unguarded_backward(x):
    """The closed-form gradient's powers of exp(x) overflow to NaN (davisking/dlib#1938)."""

    def slope(z):
        e = z.exp()
        return e * (((e + 4) * e + 4 * z + 6) * e + 4 * (z + 1)) / (e * (e + 2) + 2).square()

    return _Rational.apply(x, slope)


def wrong_log_of_one_plus(x):
    """Adds 1 to exp(x) before the log, which loses the negative tail (AlexeyAB/darknet#5452)."""
    z = x.float()
    return (z * torch.log(1 + z.clamp(max=20).exp()).tanh()).to(x.dtype)
