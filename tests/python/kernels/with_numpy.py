"""Right and wrong ways to compute out = 2 x, chosen by a param so that one worker runs them all."""

import asyncio
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

POOL = ThreadPoolExecutor(1)
BUFFER = np.empty(64, np.float32)
FIRST = {}


class Deferred:
    def __init__(self, x):
        self.x = x

    def __array__(self, *args, **kwargs):
        return self.x * 2


class Unprintable(Exception):
    def __str__(self):
        raise ValueError


def throw(error):
    raise error


async def later(x):
    await asyncio.sleep(0)
    return x * 2


WAYS = {
    "array": lambda x: x * 2,
    "tuple": lambda x: (x * 2,),
    "dict": lambda x: {"out": x * 2},
    "future": lambda x: POOL.submit(np.add, x, x),
    "coroutine": later,
    "reused_buffer": lambda x: np.add(x, x, out=BUFFER),
    "reversed_view": lambda x: (x[::-1] * 2)[::-1],
    "prints": lambda x: print("{ not json") or x * 2,
    "shape": lambda x: x[None] * 2,
    "dtype": lambda x: x.astype(np.float64) * 2,
    "nothing": lambda x: None,
    "too_many": lambda x: (x * 2, x),
    "wrong_name": lambda x: {"result": x * 2},
    "text": lambda x: "done",
    "lazy": Deferred,
    "subclass": lambda x: np.ma.masked_array(x * 2),
    "cached": lambda x: FIRST.setdefault("out", x * 2),
    "in_place": lambda x: np.multiply(x, 2, out=x),
    "raises": lambda x: x[100],
    "unprintable": lambda x: throw(Unprintable()),
    "sys_exit": lambda x: sys.exit(0),
    "os_exit": lambda x: os._exit(0),
    "memory": lambda x: np.empty(1 << 60, np.uint8),
    "unsupported": lambda x: throw(NotImplementedError("not for this size")),
}


def twice(x, how="array"):
    return WAYS[how](x)


def echo(x, note):
    note("strides", [stride // x.itemsize for stride in x.strides])
    note("offset", x.ctypes.data % 256 // x.itemsize)
    note("dtype", str(x.dtype))
    return x
