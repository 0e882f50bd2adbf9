"""Each row divided by its length, or by epsilon if that is larger."""

import torch
import torch.nn.functional as F

from anyop.marks import only

CASE = {
    "mode": "forward_backward",
    "params": {"rows": 16, "cols": 192, "eps": 1e-6},
    "tensors": {
        "x": {"shape": ["rows", "cols"]},
        "out": {"shape": ["rows", "cols"], "role": "output"},
    },
}


def reference(x, eps):
    return F.normalize(x.float(), dim=-1, eps=eps).to(x.dtype)


class _NoProjection(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, eps):
        length = x.norm(dim=-1, keepdim=True).clamp_min(eps)
        ctx.save_for_backward(length)
        return x / length

    @staticmethod
    def backward(ctx, grad):
        return grad / ctx.saved_tensors[0], None


def right_prescaled(x, eps):
    z = x.float()
    top = z.detach().abs().amax(-1, keepdim=True).clamp_min(eps)
    z = z / top
    return (z / z.norm(dim=-1, keepdim=True).clamp_min(eps / top)).to(x.dtype)


def right_wide_rsqrt(x, eps):
    z = x.double()
    return (z * z.square().sum(-1, keepdim=True).clamp_min(eps * eps).rsqrt()).to(x.dtype)


def wrong_epsilon_under_root(x, eps):
    """Adds epsilon to the sum of squares, which shrinks short rows."""
    z = x.float()
    return (z * torch.rsqrt(z.square().sum(-1, keepdim=True) + eps)).to(x.dtype)


@only("f16")
def wrong_narrow_squares(x, eps):
    """Squares in the tensors' dtype, which overflows f16 past 256."""
    z = x.float()
    total = z.square().to(x.dtype).float().sum(-1, keepdim=True)
    return (z / total.clamp_min(eps * eps).sqrt()).to(x.dtype)


def wrong_gradient_constant_length(x, eps):
    """The backward pass treats the length as a constant."""
    return _NoProjection.apply(x.float(), eps).to(x.dtype)
