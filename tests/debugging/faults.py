"""Kernels that double x, each with one fault. A test finds its line by the comment on it."""

import ctypes
import os

import numpy as np


def plain(x):
    return 2 * x


def reshaped(x):
    return np.broadcast_to(x, (2, 2))  # bad shape


def raises(x):
    return reshaped(x)  # outer call


def raises_on_large_values(x):
    largest = np.abs(x).max()
    if largest > 50:
        raise ValueError("too large")  # large raise
    return 2 * x


def stops(x):
    largest = np.abs(x).max()
    breakpoint()
    return 2 * np.minimum(x, 50) + 0 * largest  # after the breakpoint


def crashes(x):
    ctypes.string_at(0)  # null read
    return 2 * x


def calls_c(x):
    ctypes.CDLL(os.path.abspath("libfaults.so")).crashes(None)  # foreign call
    return 2 * x


def prints(x):
    print("count", x.size)
    return 2 * x


def both(x):
    return 2 * x, x.sum(-1)


def last_columns_wrong(x):
    out = 2 * x
    out[:, -8:] *= 1 + np.logspace(-4, 0, 8, dtype=x.dtype)
    return out, x.sum(-1)


first_result = []


def remembers(x):
    first_result.append(2 * x)
    return first_result[0]


calls = []


def wrong_from_the_third_call(x):
    calls.append(print("call", len(calls) + 1))
    return 2 * x + (len(calls) > 2)
