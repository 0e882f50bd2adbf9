"""A grouped transposed convolution of stride 2, padded so that it doubles the length."""

import torch
import torch.nn.functional as F

CASE = {
    "params": {"groups": 2, "stride": 2, "padding": 2, "extra": 1},
    "tensors": {
        "x": {"shape": [2, 16, 45]},
        "weight": {"shape": [16, 6, 5]},
        "bias": {"shape": [12]},
        "out": {"shape": [2, 12, 90], "role": "output"},
    },
}


def reference(x, weight, bias, groups, stride, padding, extra):
    y = F.conv_transpose1d(x.float(), weight.float(), bias.float(), stride, padding, extra, groups)
    return y.to(x.dtype)


def _grouped(x, weight, groups):
    return x.float().unflatten(1, (groups, -1)), weight.float().unflatten(0, (groups, -1))


def _col2im(x, weight, groups, stride, padding, extra):
    columns = torch.einsum("bgil,giok->bgolk", *_grouped(x, weight, groups)).flatten(1, 2)
    where = torch.arange(x.shape[-1])[:, None] * stride + torch.arange(weight.shape[-1])
    size = (x.shape[-1] - 1) * stride + weight.shape[-1] + extra
    full = torch.zeros(*columns.shape[:2], size).index_add_(2, where.flatten(), columns.flatten(2))
    return full[..., padding : size - padding]


def right_col2im(x, weight, bias, groups, stride, padding, extra):
    return (_col2im(x, weight, groups, stride, padding, extra) + bias.float()[:, None]).to(x.dtype)


def right_sequential(x, weight, bias, groups, stride, padding, extra):
    z, w = _grouped(x, weight, groups)
    span = (x.shape[-1] - 1) * stride + 1
    size = span + w.shape[-1] - 1 + extra
    full = torch.zeros(len(x), groups, w.shape[2], size)
    for i in range(w.shape[1]):
        for k in range(w.shape[-1]):
            full[..., k : k + span : stride] += z[:, :, i, None] * w[:, i, :, k, None]
    return (full.flatten(1, 2)[..., padding : size - padding] + bias.float()[:, None]).to(x.dtype)


def wrong_first_group_bias(x, weight, bias, groups, stride, padding, extra):
    """Every group reads the first group's biases (robertknight/rten#1408)."""
    first = bias[: weight.shape[1]].repeat(groups)
    return right_col2im(x, weight, first, groups, stride, padding, extra)


def wrong_zeros_as_output_padding(x, weight, bias, groups, stride, padding, extra):
    """Pads with zeros where the output padding should be computed (llvm/torch-mlir#2026)."""
    y = F.pad(_col2im(x, weight, groups, stride, padding, 0), (0, extra))
    return (y + bias.float()[:, None]).to(x.dtype)
