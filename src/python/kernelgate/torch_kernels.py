"""PyTorch's own kernels under the ops' conventions, as in "kernelgate.torch_kernels:attention"."""

from __future__ import annotations

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def _additive(mask: Tensor, dtype: torch.dtype) -> Tensor:
    if mask.dtype != torch.bool:
        return mask.to(dtype)
    return torch.zeros_like(mask, dtype=dtype).masked_fill(~mask, -torch.inf)


def _position_bias(
    q: Tensor,
    lengths: Tensor,
    keys: Tensor,
    causal: str,
    window: int,
    block: int,
    slopes: Tensor | None,
) -> Tensor:
    """What lengths, causality, the window and ALiBi add to the scores."""
    positions = torch.arange(q.shape[2], device=q.device)[:, None]
    if causal != "top_left":
        positions = positions + lengths - q.shape[2]
    visible = keys < lengths
    if causal != "none":
        visible = visible & (keys // block <= positions // block)
    if window > 0:
        visible = visible & (keys > positions - window)
    if slopes is None:
        return visible
    bias = -slopes[:, None, None] * (positions - keys).abs()
    return bias + _additive(visible, torch.promote_types(q.dtype, torch.float32))


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    alibi_slopes: Tensor | None,
    kv_lens: Tensor | None,
    scale: float,
    causal: str,
    window: int,
    block: int,
) -> Tensor:
    q_len, kv_len = q.shape[2], k.shape[2]
    is_plain = window == 0 and alibi_slopes is None and kv_lens is None
    is_top_left = causal == "top_left" or (causal == "bottom_right" and q_len == kv_len)
    is_causal = is_plain and is_top_left and block == 1 and mask is None
    if mask is not None:
        mask = mask[(None,) * (4 - mask.ndim)]
    if not is_causal and not (is_plain and causal == "none"):
        keys = torch.arange(kv_len, device=q.device)
        lengths = (keys.new_tensor([kv_len]) if kv_lens is None else kv_lens)[:, None, None, None]
        bias = _position_bias(q, lengths, keys, causal, window, block, alibi_slopes)
        wide = torch.promote_types(q.dtype, torch.float32)
        mask = bias if mask is None else _additive(bias, wide) + _additive(mask, wide)
        if kv_lens is not None:  # unused slots may hold NaN, which a mask does not hide
            unused = keys[:, None] >= lengths
            k, v = k.masked_fill(unused, 0), v.masked_fill(unused, 0)
    if q.is_cuda and mask is not None and mask.is_floating_point():
        mask = mask.to(q.dtype)  # only the CPU kernels take a wider one
    return F.scaled_dot_product_attention(
        q, k, v, mask, is_causal=is_causal, scale=scale, enable_gqa=q.shape[1] != k.shape[1]
    )


def matmul(a: Tensor, b: Tensor) -> Tensor:
    return a @ b


def softmax(x: Tensor) -> Tensor:
    return torch.softmax(x, -1)


def logsumexp(x: Tensor) -> Tensor:
    return torch.logsumexp(x, -1)


def rmsnorm(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    return F.rms_norm(x, x.shape[-1:], weight, eps)


def layernorm(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    return F.layer_norm(x, x.shape[-1:], weight, bias, eps)


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(gate) * up


def rope(x: Tensor, rotary_dim: int, theta: float, position: int, interleaved: bool) -> Tensor:
    """PyTorch has no fused RoPE. This is the usual form, with a table made in f64."""
    pairs = torch.arange(rotary_dim // 2, dtype=torch.float64, device=x.device)
    places = torch.arange(x.shape[2], dtype=torch.float64, device=x.device) + position
    angles = torch.outer(places, theta ** (-2 * pairs / rotary_dim))
    cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
    turned, rest = x[..., :rotary_dim], x[..., rotary_dim:]
    a, b = (turned[..., 0::2], turned[..., 1::2]) if interleaved else turned.chunk(2, -1)
    halves = torch.stack((a * cos - b * sin, a * sin + b * cos), -1 if interleaved else -2)
    return torch.cat((halves.flatten(-2), rest), -1)


def _squared_distances(x: Tensor, y: Tensor) -> Tensor:
    return x.square().sum(1)[:, None] + y.square().sum(1) - 2 * x @ y.T


def pairwise_lse(x: Tensor, y: Tensor, log_weights: Tensor, epsilon: float) -> Tensor:
    """The usual dense form."""
    return torch.logsumexp(log_weights - _squared_distances(x, y) / epsilon, 1)


def sinkhorn(x: Tensor, y: Tensor, epsilon: float, iterations: int) -> tuple[Tensor, ...]:
    """Only the last update is recorded, which gives the gradient at fixed potentials."""
    costs = _squared_distances(x, y)
    log_a, log_b = (-math.log(max(len(points), 1)) for points in (x, y))
    f = x.new_zeros(len(x))
    for left in reversed(range(iterations)):
        g = -epsilon * torch.logsumexp(log_a + (f[:, None] - costs.detach()) / epsilon, 0)
        f = -epsilon * torch.logsumexp(
            log_b + (g - (costs.detach() if left else costs)) / epsilon, 1
        )
    return f, g, (f / len(x)).sum() + (g / len(y)).sum()
