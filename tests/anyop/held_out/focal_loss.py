"""Sigmoid focal loss against labels of 0 and 1, averaged over each row, with its gradient."""

import math

import torch
import torch.nn.functional as F

CASE = {
    "mode": "forward_backward",
    "params": {"rows": 12, "cols": 160, "alpha": 0.25, "gamma": 0.5},
    "tensors": {
        "x": {"shape": ["rows", "cols"]},
        "labels": {"shape": ["rows", "cols"], "dtype": "i64", "fill": {"integers": [0, 2]}},
        "out": {"shape": ["rows"], "role": "output"},
    },
}


def reference(x, labels, alpha, gamma):
    margin = torch.where(labels == 1, x.float(), -x.float())
    loss = -F.logsigmoid(margin) * torch.exp(gamma * F.logsigmoid(-margin))
    return (torch.where(labels == 1, alpha, 1 - alpha) * loss).mean(-1).to(x.dtype)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx, margin, gamma, slope):
        focus = torch.exp2(F.softplus(margin) * (-gamma * math.log2(math.e)))
        entropy = F.softplus(-margin)
        ctx.save_for_backward(slope(margin, focus, entropy, gamma))
        return focus * entropy

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.saved_tensors[0], None, None


def _rows(x, labels, alpha, loss):
    share = torch.where(labels == 1, alpha, 1 - alpha) / x.shape[-1]
    return (loss(x.float() * (2 * labels - 1)) * share).sum(-1).to(x.dtype)


def right_softplus(x, labels, alpha, gamma):
    return _rows(x, labels, alpha, lambda m: F.softplus(-m) * torch.exp(-gamma * F.softplus(m)))


def right_fused_backward(x, labels, alpha, gamma):
    def slope(margin, focus, entropy, gamma):
        return -focus * (gamma * margin.sigmoid() * entropy + (-margin).sigmoid())

    return _rows(x, labels, alpha, lambda m: _Fused.apply(m, gamma, slope))


def wrong_negative_power(x, labels, alpha, gamma):
    """Backward raises 1 - p to gamma - 1: NaN once p rounds to 1 (facebookresearch/sam3#575)."""

    def slope(margin, focus, entropy, gamma):
        p = margin.sigmoid()
        return -gamma * (1 - p) ** (gamma - 1) * (p * (1 - p)) * entropy - focus * (1 - p)

    return _rows(x, labels, alpha, lambda m: _Fused.apply(m, gamma, slope))


def wrong_log_of_probability(x, labels, alpha, gamma):
    """Takes the log of p itself, which is 0 for a confident miss (hwei-hw/FocalLoss_Keras#1)."""
    return _rows(x, labels, alpha, lambda m: -m.sigmoid().log() * torch.exp(-gamma * F.softplus(m)))
