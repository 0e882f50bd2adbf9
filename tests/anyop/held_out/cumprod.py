"""The running product along each row, with its gradient."""

import torch

CASE = {
    "mode": "forward_backward",
    "params": {"rows": 150, "cols": 8},
    "tensors": {
        "x": {"shape": ["rows", "cols"]},
        "out": {"shape": ["rows", "cols"], "role": "output"},
    },
}


def reference(x):
    return torch.cumprod(x.float(), -1).to(x.dtype)


class _Scan(torch.autograd.Function):
    """Works in f64, since a partial product can leave f32's range and come back."""

    @staticmethod
    def forward(ctx, x, gradient):
        z = y = x.double()
        step = 1
        while step < z.shape[1]:
            y = torch.cat([y[:, :step], y[:, :-step] * y[:, step:]], -1)
            step *= 2
        ctx.save_for_backward(z, y)
        ctx.gradient = gradient
        return y.to(x.dtype)

    @staticmethod
    def backward(ctx, grad):
        return ctx.gradient(*ctx.saved_tensors, grad.double()).to(grad.dtype), None


def _suffix_sums(t):
    return t.flip(-1).cumsum(-1).flip(-1)


def right_first_zero_apart(x):
    def gradient(z, y, grad):
        zero = z == 0
        first = zero & (zero.cumsum(-1) == 1)
        at_zero = _suffix_sums(z.masked_fill(first, 1).cumprod(-1) * grad)
        return torch.where(first, at_zero, _suffix_sums(y * grad) / z.masked_fill(zero, 1))

    return _Scan.apply(x, gradient)


def right_reverse_recurrence(x):
    def gradient(z, y, grad):
        tails = [grad[:, -1]]
        for i in range(z.shape[1] - 2, -1, -1):
            tails.append(grad[:, i] + z[:, i + 1] * tails[-1])
        before = torch.cat([torch.ones_like(y[:, :1]), y[:, :-1]], -1)
        return torch.where(z.isnan(), z, before * torch.stack(tails[::-1], -1))

    return _Scan.apply(x, gradient)


def wrong_divides_by_input(x):
    """Backward divides by the input, which is NaN at a zero (tracel-ai/burn#5141)."""
    return _Scan.apply(x, lambda z, y, grad: _suffix_sums(y * grad) / z)


def wrong_no_gradient_at_zero(x):
    """Guards that division by giving a zero input no gradient (tensorflow/tensorflow#119430)."""
    return _Scan.apply(x, lambda z, y, grad: torch.where(z == 0, 0, _suffix_sums(y * grad) / z))
