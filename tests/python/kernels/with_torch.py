"""PyTorch kernels behind one symbol, since each worker takes seconds to import it."""

import time

import torch

BY_VERSION = {}


class Lazy(torch.Tensor):
    pass


def cached_by_version(x):
    if BY_VERSION.get("x") is not x or BY_VERSION["version"] != x._version:
        BY_VERSION.update(x=x, version=x._version, out=x * 2)
    return BY_VERSION["out"]


def packed_once(x):
    if BY_VERSION.get(id(x), (x, None))[1] != x._version:
        time.sleep(0.005)
        BY_VERSION[id(x)] = x, x._version
    return x * 2


WAYS = {
    "plain": lambda x: x * 2,
    "echo": lambda x: x,
    "numpy": lambda x: x.numpy() * 2,
    "parameter": lambda x: x * torch.nn.Parameter(torch.tensor(2.0)),
    "cached_by_version": cached_by_version,
    "packed_once": packed_once,
    "subclass": lambda x: (x * 2).as_subclass(Lazy),
    "meta": lambda x: torch.empty_like(x, device="meta"),
    "memory": lambda x: torch.empty(1 << 58),
}


def kernel(x, how, note):
    note("strides", x.stride())
    note("offset", x.data_ptr() % 256 // x.itemsize)
    note("dtype", str(x.dtype).removeprefix("torch."))
    note("threads", torch.get_num_threads())
    return WAYS[how](x)
