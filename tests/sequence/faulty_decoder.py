"""A NumPy decoder that shares nothing with the reference, with faults to switch on."""

import ctypes
import time
from types import SimpleNamespace

import numpy as np


def decoder_prepare():
    return SimpleNamespace(runs=0, known={})


def norm(x, gains, eps):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + np.float32(eps)) * gains


def rotate(x, positions, frequencies):
    angles = positions.astype(np.float32)[:, None] * frequencies
    low, high = np.split(x, 2, axis=-1)
    cos, sin = np.cos(angles), np.sin(angles)
    return np.concatenate([low * cos - high * sin, high * cos + low * sin], -1)


def by_head(x, weight, c):
    if c.fault == "ten_bits":
        x = (x.view(np.int32) & ~0x1FFF).view(np.float32)
    return (x @ weight.T).reshape(c.count, -1, c.head_dim).swapaxes(0, 1)


def append(c, layer, k, v):
    new = slice(c.position, c.position + c.count)
    if c.fault == "drops_last_of_chunk" and c.step == 1:
        new, k, v = slice(new.start, new.stop - 1), k[:, :-1], v[:, :-1]
    c.k_cache[layer, :, new], c.v_cache[layer, :, new] = k, v
    if c.fault == "one_layer" and layer == 2 and new.start <= 19 < new.stop:
        c.v_cache[layer, 1, 19, 3] += 0.01
    if c.fault == "old_slot" and layer == 1 and c.position == 26:
        c.k_cache[layer, 0, 5] = 0
    if c.fault == "scribbles_ahead":
        c.k_cache[layer, :, new.stop :] = c.step


def attend(c, layer, x):
    end = c.position + c.count
    positions = np.arange(c.position, end)
    q, k, v = (by_head(x, weight[layer], c) for weight in (c.wq, c.wk, c.wv))
    if c.architecture == "qwen3":
        q, k = norm(q, c.q_norm[layer], c.eps), norm(k, c.k_norm[layer], c.eps)
    turns = positions
    if c.fault == "rope_restarts":
        turns = positions - c.position
    if c.fault == "rope_late_in_decode" and c.stage == "decode":
        turns = positions + 1
    q, k = rotate(q, turns, c.rope_frequencies), rotate(k, turns, c.rope_frequencies)
    append(c, layer, k, v)
    keys, values = (
        cache[layer, :, :end].repeat(c.heads // c.kv_heads, 0) for cache in (c.k_cache, c.v_cache)
    )
    hidden = np.arange(end) > positions[:, None]
    if c.fault == "forgets_earlier_chunks":
        hidden |= np.arange(end) < c.position
    scores = np.where(hidden, -np.inf, q @ keys.swapaxes(1, 2) * c.head_dim**-0.5)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    mixed = weights / weights.sum(-1, keepdims=True) @ values
    return mixed.swapaxes(0, 1).reshape(c.count, -1) @ c.wo[layer].T


def forward(c):
    x = c.embedding[c.tokens[c.position : c.position + c.count]]
    for layer in range(c.layers):
        x = x + attend(c, layer, norm(x, c.attention_norm[layer], c.eps))
        normed = norm(x, c.mlp_norm[layer], c.eps)
        gate = normed @ c.w_gate[layer].T
        x = x + (gate / (1 + np.exp(-gate)) * (normed @ c.w_up[layer].T)) @ c.w_down[layer].T
    return norm(x[-1], c.final_norm, c.eps) @ (c.lm_head if c.untied else c.embedding).T


def remembered(c, state):
    key = c.tokens[: c.position + c.count].tobytes()
    if key not in state.known:
        time.sleep(0.02)
        state.known[key] = forward(c), c.k_cache.copy(), c.v_cache.copy()
    logits, c.k_cache[...], c.v_cache[...] = state.known[key]
    return logits


def decoder(state, fault="", **case):
    if fault == "wrong_at_chunk_8":
        fault = "rope_restarts" if case["chunk_size"] == 8 else ""
    c = SimpleNamespace(**case, fault=fault)
    state.runs += c.position == 0
    if fault == "last_id_is_padding":
        c.tokens = c.tokens % (c.vocab - 1)
    if fault == "fixed_eps":
        c.eps = 1e-6
    if fault == "crashes" and c.position == 27:
        ctypes.string_at(8)
    if fault == "writes_weights" and c.position == 25:
        c.wq[0, 0, 0] = 0
    if fault == "slow_decode" and c.stage == "decode":
        time.sleep(0.005)
    if fault == "slow_prefill" and c.stage == "prefill":
        time.sleep(0.02)
    if fault == "slow_when_long" and c.prompt_len > 24:
        time.sleep(0.005)
    logits = remembered(c, state) if fault == "remembers" else forward(c)
    if fault == "one_logit" and c.position == 25:
        logits[7] += 0.01
    if fault == "other_twin":
        logits[1::2] += 1e-6
    if fault == "either_twin":
        logits[state.runs % 2 :: 2] += 1e-6
    if fault == "tires" and state.runs > 5 and c.position == 26:
        logits = np.roll(logits, 1)
    if c.needs_logits:
        c.logits[...] = logits
        c.next_token[...] = logits.argsort()[-2 if fault == "second_best" else -1]
