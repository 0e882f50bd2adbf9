"""NumPy references, and right and faulty kernels for them."""

import numpy as np


def exp(x):
    return np.exp(x)


def exp_flushed_early(x):
    return np.where(x < -18, 0, np.exp(x))


def exp_narrowed(x):
    return np.exp(x.astype(np.float32)).astype(np.float64)


def exp_off_by(x, places):
    """One element errs by that many last places, give or take a half."""
    out = np.exp(x.astype(np.float64)).astype(x.dtype)
    out[7] += places * np.spacing(out[7])
    return out


def exp_noisy(x, size):
    """Errs by `size` of each result, in a way that depends on the value alone."""
    wide = x.astype(np.float64)
    return (np.exp(wide) * (1 + size * np.sin(1e6 * wide))).astype(x.dtype)


def exp_clamped(x):
    return np.exp(x.clip(max=30).astype(np.float64)).astype(x.dtype)


def exp_roughly(x):
    return exp_noisy(x, 2e-7 if x.dtype == np.float32 else 0)


def square_root(x):
    return np.sqrt(x)


def root_by_logarithm(x):
    return np.exp(np.log(x.astype(np.float64)) / 2).astype(x.dtype)


def sine(x):
    return np.sin(x)


def sine_by_series(x):
    wide = x.astype(np.float64)
    return (wide - wide**3 / 6 + wide**5 / 120 - wide**7 / 5040).astype(x.dtype)


def relu(x):
    return np.maximum(x, 0)


def relu_swallowing(x):
    return np.fmax(x, 0)


def masked_sum(x, keep):
    return (x * keep).sum(-1)


def masked_sum_by_choice(x, keep):
    return np.where(keep, x, 0).sum(-1)


def masked_mean(x, keep):
    return masked_sum(x, keep) / np.maximum(keep.sum(-1), 1).astype(x.dtype)


def masked_mean_unguarded(x, keep):
    return masked_sum(x, keep) / keep.sum(-1).astype(x.dtype)


def softplus_naively(x):
    return np.log1p(np.exp(x))


def softplus(x):
    return np.logaddexp(x, x.dtype.type(0))


def steps(x):
    return np.floor(x * 0.1 * 10).astype(np.int32)


def steps_directly(x, slip=0):
    return np.floor(x).astype(np.int32) + slip


def top_two(x):
    return np.argsort(-x, kind="stable")[:, :2].astype(np.int32)


def top_two_last_first(x):
    return np.argsort(x, kind="stable")[:, :-3:-1].astype(np.int32)


def top_two_repeating(x):
    ids = top_two(x)
    tied = np.take_along_axis(x, ids, 1).std(1) == 0
    ids[tied, 1] = ids[tied, 0]
    return ids


def top_two_between(x):
    return (top_two(x) + top_two_last_first(x)) // 2


def first_largest(x):
    return x.argmax(-1).astype(np.int32)


def last_largest(x):
    return (x.shape[1] - 1 - x[:, ::-1].argmax(-1)).astype(np.int32)


def lookup(table, ids):
    return table[ids]


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def softmax_without_max(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def softmax_by_first_tile(x):
    weights = np.exp(x - x[:, :1024].max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def softmax_for_one_shape(x):
    assert x.shape == (1024, 512)
    return softmax(x)


buffers = []


def softmax_in_a_kept_buffer(x):
    buffers.append(buffers[0] if buffers else np.empty_like(x))
    buffers[0][...] = softmax(x)
    return buffers[0].copy()


def softmax_wrong_when_large(x):
    out = softmax(x)
    out[1000:, 3] *= 2
    return out


def smoothed(x):
    return x + np.roll(x, 1)


def tanh(x):
    return np.tanh(x)


def tanh_by_ratio(x):
    """Good to 0.025 up to 3.5, and ever worse beyond."""
    x = x.clip(-10, 10)
    return x * (27 + x * x) / (27 + 9 * x * x)


def lead_of_the_largest(x):
    return np.maximum(x - np.sort(x)[:, -2:-1], 0)


def share_of_area(x):
    area = x * x[:, :1]
    return area / (area + x * x)


def share_of_area_by_reciprocal(x):
    area = x * x[:, :1]
    return area * (1 / (area + x * x))


def weights(x, eps=1e-20):
    gates = np.exp(-np.logaddexp(0, -x))
    return gates / (gates.sum(-1, keepdims=True) + eps)


def geometric_sum(x, y, terms=None):
    ratio = np.maximum(-x.mean(-1) * y.mean(-1), 0)
    return 1 / (1 - ratio) if terms is None else sum(ratio**k for k in range(terms))


def gated(x, gate):
    return np.cumsum(x * np.logaddexp(0, gate), -1)


def gated_below_a_hundred(x, gate):
    return np.cumsum(x * np.minimum(np.logaddexp(0, gate), 100), -1)
