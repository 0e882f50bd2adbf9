"""DeepSeek-V3's router: the top experts of the top groups, chosen by biased sigmoid scores and
weighted by the unbiased ones. Ties may go either way."""

import torch

CASE = {
    "params": {"tokens": 48, "experts": 32, "groups": 8, "kept": 3, "k": 6},
    "tensors": {
        "logits": {"shape": ["tokens", "experts"]},
        "bias": {"shape": ["experts"]},
        "weights": {"shape": ["tokens", "k"], "role": "output"},
        "ids": {"shape": ["tokens", "k"], "dtype": "i64", "role": "output"},
    },
}


def reference(logits, bias, groups, kept, k):
    scores = logits.float().sigmoid()
    biased = (scores + bias.float()).unflatten(-1, (groups, -1))
    best = biased.topk(2).values.sum(-1).topk(kept).indices
    dropped = torch.ones(biased.shape[:2], dtype=torch.bool).scatter(1, best, False)
    ids = biased.masked_fill(dropped[..., None], -torch.inf).flatten(1).topk(k).indices
    top = scores.gather(1, ids)
    return (top / (top.sum(-1, keepdim=True) + 1e-20)).to(logits.dtype), ids


def _repeated_argmax(values, k):
    found = []
    for _ in range(k):
        found.append(values.argmax(-1, keepdim=True))
        values = values.scatter(-1, found[-1], -torch.inf)
    return torch.cat(found, -1)


def _choose(logits, bias, groups, kept, k, masked=-torch.inf):
    biased = (logits.float().sigmoid() + bias.float()).unflatten(-1, (groups, -1))
    best = _repeated_argmax(biased.gather(-1, _repeated_argmax(biased, 2)).sum(-1), kept)
    live = (best[:, None] == torch.arange(groups)[:, None]).any(-1, keepdim=True)
    return _repeated_argmax(torch.where(live, biased, masked).flatten(1), k)


def _normalise(top, dtype):
    return (top * (sum(top.unbind(-1)) + 1e-20).reciprocal()[:, None]).to(dtype)


def right_repeated_argmax(logits, bias, groups, kept, k):
    ids = _choose(logits, bias, groups, kept, k)
    return _normalise(logits.float().gather(1, ids).sigmoid(), logits.dtype), ids


def right_sorted_candidates(logits, bias, groups, kept, k):
    scores = logits.float().sigmoid()
    biased, size = scores + bias.float(), len(bias) // groups
    merit = biased.unflatten(-1, (groups, size)).sort(descending=True).values[..., :2].sum(-1)
    best = merit.argsort(dim=-1, descending=True, stable=True)[:, :kept]
    candidates = (best[..., None] * size + torch.arange(size)).flatten(1)
    order = biased.gather(1, candidates).argsort(dim=-1, descending=True, stable=True)
    ids = candidates.gather(1, order[:, :k])
    return _normalise(scores.gather(1, ids), logits.dtype), ids


def wrong_masks_with_zero(logits, bias, groups, kept, k):
    """Masks dropped groups with 0, which beats a negative score (sgl-project/sglang#3705)."""
    ids = _choose(logits, bias, groups, kept, k, masked=0.0)
    return _normalise(logits.float().gather(1, ids).sigmoid(), logits.dtype), ids


def wrong_subtracts_bias_again(logits, bias, groups, kept, k):
    """Recovers a score as biased - bias, which loses small ones (flashinfer-ai/flashinfer#3875)."""
    ids = _choose(logits, bias, groups, kept, k)
    scores = logits.float().sigmoid() + bias.float() - bias.float()
    return _normalise(scores.gather(1, ids), logits.dtype), ids


def wrong_biased_weights(logits, bias, groups, kept, k):
    """Lets the bias into the weights as well as the choice (huggingface/transformers#39581)."""
    ids = _choose(logits, bias, groups, kept, k)
    return _normalise((logits.float().sigmoid() + bias.float()).gather(1, ids), logits.dtype), ids
