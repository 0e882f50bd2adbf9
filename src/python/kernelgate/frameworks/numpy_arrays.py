"""NumPy, with ml_dtypes for narrow types. That packs nothing, so a packed tensor is copied."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from ..abi import Tensor
from ..dtypes import DType
from . import packing
from .allocations import MARGIN, Blocks
from .base import Framework
from .cuda import host_copy

_ALLOCATORS = {name: getattr(np, name) for name in ("empty", "empty_like", "zeros", "zeros_like")}


def numpy_dtype(dtype: DType) -> Any:
    if hasattr(np, dtype.array_name) or dtype.name == "bool":
        return np.dtype(dtype.array_name)
    try:
        return np.dtype(getattr(importlib.import_module("ml_dtypes"), dtype.array_name))
    except ImportError:
        raise ImportError(f"NumPy needs the package ml_dtypes for {dtype.name}") from None


def host_view(tensor: Tensor) -> Any:
    dtype = numpy_dtype(tensor.dtype)
    if tensor.span == 0:
        return np.empty(tensor.shape, dtype)
    if tensor.dtype.is_packed:
        return packing.read_codes(tensor).view(dtype)
    strides = [stride * tensor.dtype.size for stride in tensor.strides]
    return np.ndarray(tensor.shape, dtype, memoryview(tensor.host_bytes()), strides=strides)


def _allocate(blocks: Blocks, name: str, *arguments: Any, **keywords: Any) -> Any:
    array = _ALLOCATORS[name](*arguments, **keywords)
    if type(array) is not np.ndarray or array.size == 0 or array.dtype.hasobject:
        return array
    block = _ALLOCATORS["empty"](array.nbytes + 2 * MARGIN, np.uint8)
    blocks.add(block, f"{name} with shape {list(array.shape)}")
    moved = np.ndarray(array.shape, array.dtype, block, MARGIN, array.strides)
    if name.startswith("zeros"):
        moved[...] = array
    return moved


class NumPy(Framework):
    name = "numpy"
    finished_type = np.ndarray
    reaches_cuda = False

    def view(self, tensor: Tensor) -> Any:
        return host_view(tensor)

    def bytes_changed(self, view: Any, tensor: Tensor) -> None:
        if tensor.dtype.is_packed:
            view[...] = host_view(tensor)

    def write_back(self, view: Any, tensor: Tensor) -> None:
        if not tensor.dtype.is_packed or view.size == 0:
            return
        codes = view.view(np.uint8)
        # An input's memory may be read-only.
        if not np.array_equal(codes, packing.read_codes(tensor)):
            packing.write_codes(codes, tensor)
        if tensor.role == "output":  # or a later call that writes nothing would find it here
            codes[...] = (1 << tensor.dtype.bits) - 1

    @contextmanager
    def allocating_from(self, blocks: Blocks) -> Iterator[None]:
        for name in _ALLOCATORS:
            setattr(np, name, partial(_allocate, blocks, name))
        try:
            yield
        finally:
            vars(np).update(_ALLOCATORS)

    def is_plain(self, array: Any) -> bool:
        return type(array) is np.ndarray or isinstance(array, np.generic)

    def address_of(self, array: Any) -> int:
        return int(array.ctypes.data) if isinstance(array, np.ndarray) and array.size else 0

    def copy(self, array: Any) -> Any:
        return np.array(array)

    def bytes_of(self, array: Any) -> bytes:
        dtype = self.elements_of(array)[1]
        if dtype is not None and dtype.is_packed:
            return bytes(packing.pack(np.asarray(array).view(np.uint8), dtype.bits).tobytes())
        return bytes(np.asarray(array, array.dtype.newbyteorder("=")).tobytes())

    def strides_of(self, array: Any) -> tuple[int, ...] | None:
        if any(stride < 0 or stride % array.itemsize for stride in array.strides):
            return None
        return tuple(stride // array.itemsize for stride in array.strides)

    def store(self, array: Any, tensor: Tensor) -> None:
        with host_copy(tensor, write_back=True) as reachable:
            view = host_view(reachable)
            view[...] = array
            if tensor.dtype.is_packed and view.size:
                packing.write_codes(view.view(np.uint8), reachable)


FRAMEWORK = NumPy()
