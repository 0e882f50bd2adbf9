import triton
import triton.language as tl


@triton.jit
def softmax_row(x, out, cols, x_row, x_col, out_row, out_col, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    col = tl.arange(0, BLOCK)
    values = tl.load(x + row * x_row + col * x_col, mask=col < cols, other=-float("inf"))
    values = values.to(tl.float32)
    weights = tl.exp(values - tl.max(values, axis=0))
    tl.store(out + row * out_row + col * out_col, weights / tl.sum(weights, axis=0), col < cols)


def softmax(x, out, rows, cols):
    block = triton.next_power_of_2(cols)
    softmax_row[(rows,)](x, out, cols, *x.stride(), *out.stride(), BLOCK=block)
