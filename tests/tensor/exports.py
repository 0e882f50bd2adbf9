"""The tensor library's conversions and comparison, on NumPy arrays."""

import ctypes as c
from functools import cache
from typing import NamedTuple

import numpy as np
from conftest import BUILD


class Difference(NamedTuple):
    allclose: bool
    relative_l2: float
    max_abs: float
    finite: bool


@cache
def library():
    return c.CDLL(str(BUILD / "tests/libtensor_exports.so"))


def pointer(array):
    return c.c_void_p(array.ctypes.data)


def convert(function, narrow, values, to):
    result = np.empty(values.size, to)
    name = np.dtype(narrow).name.encode()
    library()[function](name, pointer(values), pointer(result), c.c_size_t(values.size))
    return result


def decode(values, wide):
    return convert(f"decode_{np.dtype(wide).name}", values.dtype, values, wide)


def encode(values, narrow):
    return convert(f"encode_{values.dtype.name}", narrow, values, narrow)


def compare(a, b, rtol, atol):
    figures = np.empty(4)
    sizes = c.c_size_t(a.size), c.c_double(rtol), c.c_double(atol)
    library().compare(a.dtype.name.encode(), pointer(a), pointer(b), *sizes, pointer(figures))
    return Difference(bool(figures[0]), figures[1], figures[2], bool(figures[3]))
