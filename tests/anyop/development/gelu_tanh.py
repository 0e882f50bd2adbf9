"""GELU in its tanh form."""

import math

import torch
import torch.nn.functional as F

from anyop.marks import only

CASE = {
    "params": {"rows": 8, "cols": 768},
    "tensors": {
        "x": {"shape": ["rows", "cols"]},
        "out": {"shape": ["rows", "cols"], "role": "output"},
    },
}


def reference(x):
    return F.gelu(x, approximate="tanh")


def _inner(z):
    return math.sqrt(2 / math.pi) * z * (1 + 0.044715 * z * z)


def right_sigmoid(x):
    z = x.float()
    return (z * torch.sigmoid(2 * _inner(z))).to(x.dtype)


def right_exp2(x):
    z = x.float()
    return (z * (1 + torch.exp2(_inner(z) * (-2 / math.log(2)))).reciprocal()).to(x.dtype)


def wrong_tanh_overflow(x):
    """Builds tanh from exp(2u), which overflows once x passes 10."""
    z = x.float()
    e = torch.exp(2 * _inner(z))
    return (0.5 * z * (1 + (e - 1) / (e + 1))).to(x.dtype)


def wrong_quick_gelu(x):
    """Uses the coarser approximation x * sigmoid(1.702 x)."""
    z = x.float()
    return (z * torch.sigmoid(1.702 * z)).to(x.dtype)


@only("bf16")
def wrong_truncated_store(x):
    """Converts to bf16 by dropping the low bits, which biases results toward zero."""
    out = F.gelu(x.float(), approximate="tanh")
    if x.dtype == torch.bfloat16:
        out = (out.view(torch.int32) & -65536).view(torch.float32)
    return out.to(x.dtype)
