"""GRPO's capped k3 penalty, averaged over each sequence's tokens and then over the sequences."""

import torch

CASE = {
    "mode": "forward_backward",
    "params": {"rows": 8, "cols": 120, "cap": 10.0},
    "tensors": {
        "logp": {"shape": ["rows", "cols"]},
        "frozen": {"shape": ["rows", "cols"], "differentiable": False},
        "lengths": {"shape": ["rows"], "dtype": "i64", "fill": {"integers": [1, "cols"]}},
        "out": {"shape": [1], "role": "output"},
    },
}


def reference(logp, frozen, lengths, cap):
    gap = (frozen.float() - logp.float()).clamp(-20, 20)
    penalty = (gap.exp() - gap - 1).clamp(max=cap)
    live = torch.arange(logp.shape[1]) < lengths[:, None]
    return (torch.where(live, penalty, 0).sum(-1) / lengths).mean(0, keepdim=True).to(logp.dtype)


class _Penalty(torch.autograd.Function):
    @staticmethod
    def forward(ctx, gap, cap):
        slope = gap.clamp(max=20).expm1()
        penalty = slope - gap.clamp(max=20)
        ctx.save_for_backward(torch.where(penalty <= cap, slope, 0))
        return penalty.clamp(max=cap)

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.saved_tensors[0], None


def _gap(logp, frozen, lengths):
    """Zero in the padding, where the penalty is then zero too."""
    live = torch.arange(logp.shape[1]) < lengths[:, None]
    return torch.where(live, frozen.float() - logp.float(), 0)


def right_weighted_tokens(logp, frozen, lengths, cap):
    gap = _gap(logp, frozen, lengths).clamp(-20, 20)
    share = (lengths[:, None] * len(lengths)).reciprocal()
    return ((gap.expm1() - gap).clamp(max=cap) * share).sum().reshape(1).to(logp.dtype)


def right_fused_blocks(logp, frozen, lengths, cap):
    penalty = _Penalty.apply(_gap(logp, frozen, lengths), cap)
    total = sum(block.sum(-1) for block in penalty.split(16, -1))
    return (total / lengths).mean(0, keepdim=True).to(logp.dtype)


def wrong_cap_after_overflow(logp, frozen, lengths, cap):
    """Caps only after exp, whose overflow makes the gradient NaN (OpenRLHF/OpenRLHF#1335)."""
    gap = _gap(logp, frozen, lengths)
    penalty = (gap.expm1() - gap).clamp(max=cap)
    return (penalty.sum(-1) / lengths).mean(0, keepdim=True).to(logp.dtype)


def wrong_token_mean(logp, frozen, lengths, cap):
    """Averages over all tokens at once, favouring long sequences (linkedin/Liger-Kernel#628)."""
    penalty = _Penalty.apply(_gap(logp, frozen, lengths), cap)
    return (penalty.sum() / lengths.sum()).reshape(1).to(logp.dtype)
