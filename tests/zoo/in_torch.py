"""Kernels as model code writes them. Each is right unless `fault` names a slip in it."""

import inspect
import math

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel


def call(function, **given):
    """Stands for them all, since each kernel that fails starts a Python of its own."""
    target = globals()[function]
    wanted = inspect.signature(target).parameters
    return target(**{name: value for name, value in given.items() if name in wanted})


def _visible(q, k, causal):
    offset = k.shape[2] - q.shape[2] if causal == "bottom_right" else 0
    everything = torch.ones(q.shape[2], k.shape[2], dtype=torch.bool)
    return everything if causal == "none" else everything.tril(offset)


def _grouped(q, *tensors):
    return [each.repeat_interleave(q.shape[1] // each.shape[1], 1) for each in tensors]


def attention_math(q, k, v, scale, causal):
    with sdpa_kernel(SDPBackend.MATH):
        return functional.scaled_dot_product_attention(
            q, k, v, _visible(q, k, causal), scale=scale, enable_gqa=True
        )


def attention_eager(q, k, v, scale, causal):
    k, v = _grouped(q, k, v)
    scores = (q @ k.mT * scale).masked_fill(~_visible(q, k, causal), -math.inf)
    return scores.softmax(-1, dtype=torch.float32).to(q.dtype).nan_to_num(0) @ v


def attention_in_chunks(q, k, v, scale, causal, fault=""):
    """Flash decoding: each chunk of keys gives a result and a log-sum-exp, merged at the end."""
    k, v = _grouped(q, k, v)
    scores = q.float() @ k.float().mT * scale
    if fault == "scores_capped":
        scores = 50 * torch.tanh(scores / 50)
    if fault == "scores_clamped":
        scores = scores.clamp(-80, 80)
    scores = scores.masked_fill(~_visible(q, k, causal), -math.inf)
    parts, sizes = [], []
    for some, values in zip(scores.split(48, -1), v.split(48, 2), strict=True):
        weights = some.softmax(-1).nan_to_num(0)
        if fault == "weights_in_fp8":
            weights = weights.to(torch.float8_e4m3fn)
        parts.append(weights.to(v.dtype).float() @ values.float())
        sizes.append(some.logsumexp(-1, keepdim=True))
    sizes = torch.stack(sizes)
    if fault == "log_sums_in_bf16":
        sizes = sizes.bfloat16().float()
    parts = torch.stack(parts)
    if fault == "parts_in_f16":
        parts = parts.half()
    return (sizes.softmax(0).nan_to_num(0) * parts).sum(0).to(q.dtype)


def matmul_split(a, b, fault=""):
    pairs = zip(a.float().tensor_split(4, 1), b.float().tensor_split(4), strict=True)
    parts = torch.stack([left @ right for left, right in pairs])
    if fault == "parts_in_f16":
        parts = parts.half().float()
    if fault == "result_clamped":
        return parts.sum(0).clamp(-65504, 65504).to(a.dtype)
    return parts.sum(0).to(a.dtype)


def matmul_three_tf32(a, b):
    """f32 accuracy from three tf32 products."""

    def halves(x):
        high = ((x.contiguous().view(torch.int32) + 0x1000) & -0x2000).view(torch.float32)
        return high, ((x - high).view(torch.int32) & -0x2000).view(torch.float32)

    (a_high, a_low), (b_high, b_low) = halves(a), halves(b)
    return a_low @ b_high + a_high @ b_low + a_high @ b_high


def softmax_by_logarithm(x):
    return x.float().log_softmax(-1).exp().to(x.dtype)


def softmax_by_hand(x, fault=""):
    wide = x.float()
    shifted = wide - (wide.amax() if fault == "one_maximum_for_all_rows" else wide.amax(-1, True))
    if fault == "exponent_clamped":
        shifted = shifted.clamp(min=-20)
    powers = shifted.exp()
    return (powers / powers.sum(-1, keepdim=True)).to(x.dtype)


def rmsnorm_by_hand(x, weight, eps, fault=""):
    wide = x.float()
    variance = wide.square().mean(-1, keepdim=True)
    variance = variance.clamp(min=eps) if fault == "eps_as_floor" else variance + eps
    if fault == "mean_subtracted":
        wide = wide - wide.mean(-1, keepdim=True)
    return weight * (wide * variance.rsqrt()).to(x.dtype)


def layernorm_by_hand(x, weight, bias, eps, fault=""):
    wide = x.float()
    variance, mean = torch.var_mean(wide, -1, correction=0, keepdim=True)
    if fault == "mean_in_bf16":
        mean = mean.bfloat16()
    return ((wide - mean) / (variance + eps).sqrt() * weight + bias).to(x.dtype)


def rope_by_halves(x, theta, position, fault=""):
    width = x.shape[-1]
    places = torch.arange(x.shape[2]).float() + position
    if fault == "positions_in_f16":
        places = places.half().float()
    angles = torch.outer(places, 1 / theta ** (torch.arange(0, width, 2) / width)).repeat(1, 2)
    left, right = x.chunk(2, -1)
    return x * angles.cos().to(x.dtype) + torch.cat((-right, left), -1) * angles.sin().to(x.dtype)


def swiglu_by_hand(gate, up, fault=""):
    wide = gate.float()
    sigmoid = wide.sigmoid()
    if fault == "tails_cut":
        sigmoid = torch.where(wide.abs() > 8, (wide > 0).float(), sigmoid)
    return (wide * sigmoid * up).to(gate.dtype)


# These are custom ops. Each is its own reference, which gets its tensors as f64.


def _wide(x):
    return x if x.dtype == torch.float64 else x.float()


def gelu(x, way="", fault=""):
    if way == "library":
        return functional.gelu(x)
    if fault == "by_tanh":
        return functional.gelu(x, approximate="tanh")
    wide = _wide(x.half() if fault == "through_f16" else x)
    return (wide * 0.5 * (1 + torch.erf(wide * math.sqrt(0.5)))).to(x.dtype)


def _running_sums(x):
    """One term after another in x's own type, which torch.cumsum would widen."""
    return torch.from_numpy(x.numpy().cumsum(-1))


def running_sum(x, way="", fault=""):
    sums = _running_sums(_wide(x)) if way == "in_order" else _wide(x).cumsum(-1)
    return (sums - x if fault == "exclusive" else sums).to(x.dtype)


def row_sum(x, way="", fault=""):
    wide = _wide(x)[..., :-1] if fault == "drops_last" else _wide(x)
    if fault == "through_bf16":
        wide = wide.bfloat16().float()
    return (_running_sums(wide)[..., -1] if way == "in_order" else wide.sum(-1)).to(x.dtype)


def row_softmax(x, way="", fault=""):
    powers = (_wide(x) - x.amax(-1, True)).exp()
    total = _running_sums(powers)[..., -1:] if way == "in_order" else powers.sum(-1, True)
    if fault == "drops_last":
        total = total - powers[..., -1:]
    return (powers / total).to(x.dtype)


def cross_entropy(x, target, way="", fault=""):
    if way == "library":
        return functional.cross_entropy(x, target, reduction="none")
    wide = _wide(x)
    log_sum = (wide[:, :-1] if fault == "drops_last" else wide).logsumexp(-1)
    return (log_sum - wide.gather(1, target[:, None])[:, 0]).to(x.dtype)


def convolution(x, w, way="", fault=""):
    if way == "library":
        return functional.conv2d(x, w, padding=1)
    wide = _wide(x.half() if fault == "through_f16" else x)
    padded = functional.pad(wide, [1] * 4, "replicate" if fault == "edge_repeated" else "constant")
    windows = padded.unfold(2, 3, 1).unfold(3, 3, 1)
    return torch.einsum("bcyxij,ocij->boyx", windows, _wide(w)).to(x.dtype)
