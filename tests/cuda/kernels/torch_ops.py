"""Python kernels for a real card. As a program, it times some with triton.testing.do_bench."""

import json
from functools import partial

import numpy as np
import torch
import triton
import triton.language as tl


def torch_softmax(x):
    return torch.softmax(x, dim=-1)


@triton.jit
def softmax_row(x, out, cols, x_stride, out_stride, block: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    columns = tl.arange(0, block)
    inside = columns < cols
    values = tl.load(x + row * x_stride + columns, mask=inside, other=-float("inf")).to(tl.float32)
    maximum = tl.max(values, axis=0)
    weights = tl.exp(values - tl.where(maximum == -float("inf"), 0.0, maximum))
    total = tl.sum(weights, axis=0)
    tl.store(out + row * out_stride + columns, weights / tl.where(total == 0, 1.0, total), inside)


def triton_softmax(x, out):
    rows, cols = x.shape
    block = triton.next_power_of_2(cols)
    softmax_row[(rows,)](x, out, cols, x.stride(0), out.stride(0), block=block, num_warps=8)


def on_a_side_stream(x):
    with torch.cuda.stream(torch.cuda.Stream()):
        return torch_softmax(x)


def exp_over_sum(x):
    weights = (x.float() - x.amax(-1, keepdim=True).detach()).exp()
    return (weights / weights.sum(-1, keepdim=True)).to(x.dtype)


def detached_sum(x):
    weights = (x.float() - x.amax(-1, keepdim=True).detach()).exp()
    return (weights / weights.sum(-1, keepdim=True).detach()).to(x.dtype)


def numpy_softmax(x: np.ndarray):
    weights = np.exp(x.astype(np.float32) - x.max(-1, keepdims=True))
    return (weights / weights.sum(-1, keepdims=True)).astype(x.dtype)


def wide_matmul(a, b):
    return a.float() @ b.float()


def scaled_mm(a, b, dtype, scale=1.0, fast=False):
    one = torch.ones((), device=a.device)
    return torch._scaled_mm(a, b, one * scale, one, out_dtype=dtype, use_fast_accum=fast)


def fp8_matmul(a, b):
    return scaled_mm(a, b, torch.bfloat16)


def fp8_matmul_scaled_wrongly(a, b):
    return scaled_mm(a, b, torch.bfloat16, scale=1.125)


def promoted_fp8_matmul(a, b):
    return scaled_mm(a, b, torch.float32)


def fast_fp8_matmul(a, b):
    return scaled_mm(a, b, torch.float32, fast=True)


def leaky_sum(x, h):
    h.mul_(0.9).add_(x)


def forgetful_sum(x, h, step):
    leaky_sum(x, h)
    if step == 7:
        h[1] = x


if __name__ == "__main__":
    x = torch.randn(4096, 4096, device="cuda", dtype=torch.float16)
    a, b = torch.randn(2, 4096, 4096, device="cuda", dtype=torch.bfloat16)
    calls = {
        "torch_softmax": partial(torch_softmax, x),
        "triton_softmax": partial(triton_softmax, x, torch.empty_like(x)),
        "torch_matmul": partial(torch.matmul, a, b),
    }
    bench = partial(triton.testing.do_bench, return_mode="median")
    print(json.dumps({name: bench(call) for name, call in calls.items()}))
