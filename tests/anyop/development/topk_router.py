"""Each token's k best experts, best first, with weights that sum to one. Ties go either way."""

import math

import torch

CASE = {
    "params": {"tokens": 64, "experts": 32, "k": 4},
    "tensors": {
        "logits": {"shape": ["tokens", "experts"]},
        "weights": {"shape": ["tokens", "k"], "role": "output"},
        "ids": {"shape": ["tokens", "k"], "dtype": "i64", "role": "output"},
    },
}


def reference(logits, k):
    top, ids = torch.topk(logits, k, dim=-1)
    return torch.softmax(top.float(), -1).to(logits.dtype), ids


def right_first_of_ties(logits, k):
    ordered, ids = logits.float().sort(dim=-1, descending=True, stable=True)
    e = (ordered[:, :k] - ordered[:, :1]).exp()
    return (e / e.sum(-1, keepdim=True)).to(logits.dtype), ids[:, :k].contiguous()


def right_last_of_ties(logits, k):
    ordered, ids = logits.float().sort(dim=-1, stable=True)
    top = ordered[:, -k:].flip(-1)
    e = torch.exp2((top - top[:, :1]) * math.log2(math.e))
    return (e * e.sum(-1, keepdim=True).reciprocal()).to(logits.dtype), ids[:, -k:].flip(-1)


def wrong_masked_by_value(logits, k):
    """Masks each winner by its value, which also drops the experts tied with it."""
    left, picks = logits.float(), []
    for _ in range(k):
        best, index = left.max(-1, keepdim=True)
        picks.append(index)
        left = left.masked_fill(left == best, -math.inf)
    ids = torch.cat(picks, -1)
    return logits.float().gather(-1, ids).softmax(-1).to(logits.dtype), ids


def wrong_overflow(logits, k):
    """Takes exp without subtracting the best logit."""
    top, ids = logits.float().topk(k)
    e = top.exp()
    return (e / e.sum(-1, keepdim=True)).to(logits.dtype), ids


def wrong_skipped_last_expert(logits, k):
    """Stops the search one expert early."""
    top, ids = logits[:, :-1].float().topk(k)
    return top.softmax(-1).to(logits.dtype), ids
