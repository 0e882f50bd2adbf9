"""The Snake activation, x + sin(alpha x)^2 / alpha with one alpha a channel, and its gradients."""

import torch

CASE = {
    "mode": "forward_backward",
    "params": {"batch": 2, "channels": 20, "length": 66, "eps": 1e-9},
    "tensors": {
        "x": {"shape": ["batch", "channels", "length"]},
        "alpha": {"shape": ["channels"], "fill": {"uniform": [0.1, 2]}},
        "out": {"shape": ["batch", "channels", "length"], "role": "output"},
    },
}


def reference(x, alpha, eps):
    z, a = x.float(), alpha.float()[:, None]
    return (z + torch.sin(a * z) ** 2 / (a + eps)).to(x.dtype)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, a, eps, covered):
        ctx.save_for_backward(x, a)
        ctx.eps, ctx.covered = eps, covered
        sine = torch.sin(a * x)
        return torch.addcmul(x, sine, sine / (a + eps))

    @staticmethod
    def backward(ctx, grad):
        x, a = ctx.saved_tensors
        inverse = 1 / (a + ctx.eps)
        slope = torch.sin(2 * a * x) * inverse
        by_alpha = grad * (x * slope - (torch.sin(a * x) * inverse).square())
        by_alpha = by_alpha[..., : ctx.covered].sum(-1, keepdim=True).sum(0)
        return grad * (1 + a * slope), by_alpha, None, None


def right_fused_backward(x, alpha, eps):
    return _Fused.apply(x.float(), alpha.float()[:, None], eps, x.shape[-1]).to(x.dtype)


def right_channels_last_tiles(x, alpha, eps):
    a = alpha.float()
    root = torch.rsqrt(a + eps)
    tiles = [t + (torch.sin(t * a) * root).square() for t in x.float().mT.split(16, 1)]
    return torch.cat(tiles, 1).mT.contiguous().to(x.dtype)


def wrong_constant_amplitude(x, alpha, eps):
    """Treats 1 / alpha as a constant, so alpha's gradient lacks the quotient rule's second term."""
    z, a = x.float(), alpha.float()[:, None]
    return (z + torch.sin(a * z).square() / (a.detach() + eps)).to(x.dtype)


def wrong_gradient_drops_tail(x, alpha, eps):
    """Sums alpha's gradient over whole tiles of 32 only, which leaves out the last positions."""
    return _Fused.apply(x.float(), alpha.float()[:, None], eps, x.shape[-1] // 32 * 32).to(x.dtype)
