"""Causal attention for one step of a sequence. Given f64 tensors, it is the reference."""

import numpy as np


def append_and_attend(q, k, v, k_cache, v_cache, out, position, count):
    end = position + count
    k_cache[:, position:end] = k[position:end].swapaxes(0, 1)
    v_cache[:, position:end] = v[position:end].swapaxes(0, 1)
    scores = np.einsum("qhd,htd->qht", q[position:end], k_cache[:, :end]) * q.shape[-1] ** -0.5
    future = np.arange(end) > np.arange(position, end)[:, None, None]
    scores = np.where(future, -np.inf, scores)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    weights /= weights.sum(-1, keepdims=True)
    out[position:end] = np.einsum("qht,htd->qhd", weights, v_cache[:, :end])
