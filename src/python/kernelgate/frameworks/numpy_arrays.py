"""NumPy, with ml_dtypes for bf16 and fp8."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

from ..abi import Tensor
from ..dtypes import DType
from .base import Framework
from .cuda import host_copy


def numpy_dtype(dtype: DType) -> Any:
    if dtype.name not in ("bf16", "f8e4m3", "f8e5m2"):
        return np.dtype(dtype.array_name)
    try:
        return np.dtype(getattr(importlib.import_module("ml_dtypes"), dtype.array_name))
    except ImportError:
        raise ImportError(f"NumPy needs the package ml_dtypes for {dtype.name}") from None


def host_view(tensor: Tensor) -> Any:
    dtype = numpy_dtype(tensor.dtype)
    if tensor.span == 0:
        return np.empty(tensor.shape, dtype)
    strides = [stride * tensor.dtype.size for stride in tensor.strides]
    return np.ndarray(tensor.shape, dtype, memoryview(tensor.host_bytes()), strides=strides)


class NumPy(Framework):
    name = "numpy"
    finished_type = np.ndarray
    reaches_cuda = False

    def view(self, tensor: Tensor) -> Any:
        return host_view(tensor)

    def is_plain(self, array: Any) -> bool:
        return type(array) is np.ndarray or isinstance(array, np.generic)

    def address_of(self, array: Any) -> int:
        return int(array.ctypes.data) if isinstance(array, np.ndarray) and array.size else 0

    def copy(self, array: Any) -> Any:
        return np.array(array)

    def bytes_of(self, array: Any) -> bytes:
        return bytes(np.asarray(array, array.dtype.newbyteorder("=")).tobytes())

    def strides_of(self, array: Any) -> tuple[int, ...] | None:
        if any(stride < 0 or stride % array.itemsize for stride in array.strides):
            return None
        return tuple(stride // array.itemsize for stride in array.strides)

    def store(self, array: Any, tensor: Tensor) -> None:
        with host_copy(tensor, write_back=True) as reachable:
            host_view(reachable)[...] = array


FRAMEWORK = NumPy()
