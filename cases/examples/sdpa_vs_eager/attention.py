import torch
import torch.nn.functional as F


def eager(q, k, v, scale, causal):
    scores = q @ k.transpose(-1, -2) * scale
    if causal == "top_left":
        future = torch.ones(scores.shape[-2:], dtype=torch.bool, device=q.device).triu(1)
        scores = scores.masked_fill(future, -torch.inf)
    return scores.softmax(-1) @ v


def fused(q, k, v, scale, causal):
    return F.scaled_dot_product_attention(q, k, v, scale=scale, is_causal=causal == "top_left")
