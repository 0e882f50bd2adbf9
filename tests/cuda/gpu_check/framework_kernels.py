"""A PyTorch and a Triton softmax. Run as a program, it times both with triton.testing.do_bench."""

import json
import sys
from functools import partial

import torch
import triton
import triton.language as tl


def with_torch(x):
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


def with_triton(x, out):
    rows, cols = x.shape
    block = triton.next_power_of_2(cols)
    softmax_row[(rows,)](x, out, cols, x.stride(0), out.stride(0), block=block, num_warps=8)


def on_a_side_stream(x):
    with torch.cuda.stream(torch.cuda.Stream()):
        return with_torch(x)


if __name__ == "__main__":
    x = torch.randn(*map(int, sys.argv[1:]), device="cuda", dtype=torch.float16)
    calls = {
        "with_torch": partial(with_torch, x),
        "with_triton": partial(with_triton, x, torch.empty_like(x)),
    }
    bench = partial(triton.testing.do_bench, return_mode="median")
    print(json.dumps({name: bench(call) for name, call in calls.items()}))
