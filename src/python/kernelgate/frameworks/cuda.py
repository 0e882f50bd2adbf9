"""Reaches device memory, by a DLPack capsule or a copy on the host, and waits for streams."""

from __future__ import annotations

import ctypes
import dataclasses
import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..abi import DEVICE_CPU, CTensor, Tensor

is_in_use = False  # whether this worker's cases are on a card


class ManagedTensor(ctypes.Structure):
    """DLPack's DLManagedTensor. It has no deleter, as the harness owns the memory."""

    _fields_ = (("tensor", CTensor), ("context", ctypes.c_void_p), ("deleter", ctypes.c_void_p))


# A consumer reads the description again when its tensor dies, which may be at any later time.
@functools.cache
def _describe_bytes(address: int, size: int, device: tuple[int, int]) -> ManagedTensor:
    shape, strides = (ctypes.c_int64 * 1)(size), (ctypes.c_int64 * 1)(1)
    return ManagedTensor(CTensor(address, *device, 1, 1, 8, 1, shape, strides, 0))


_CAPSULE_NAME = b"dltensor"
_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))


def capsule_of_bytes(tensor: Tensor) -> object:
    """The tensor's whole span as unsigned bytes, which every version of DLPack can describe."""
    managed = _describe_bytes(tensor.address, tensor.span, tensor.device)
    return _new_capsule(ctypes.addressof(managed), _CAPSULE_NAME, None)


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call_driver(function: str, *arguments: int) -> None:
    if status := getattr(_driver(), function)(*map(ctypes.c_void_p, arguments)):
        raise RuntimeError(f"{function} failed with CUDA error {status}")


def _copy(to: int, source: int, size: int) -> None:
    _call_driver("cuCtxSynchronize")
    _call_driver("cuMemcpy", to, source, size)
    _call_driver("cuCtxSynchronize")


def after_stream(stream: int, run: Callable[[], object]) -> object:
    """Waits until the stream has started the clock, which then sees work on any other stream."""
    _call_driver("cuStreamSynchronize", stream)
    return run()


@contextmanager
def host_copy(tensor: Tensor, write_back: bool = False) -> Iterator[Tensor]:
    """The tensor in host memory; on the CPU, the tensor itself."""
    if not tensor.on_cuda or tensor.span == 0:
        yield tensor
        return
    memory = ctypes.create_string_buffer(tensor.span)
    address = ctypes.addressof(memory)
    _copy(address, tensor.address, tensor.span)
    yield dataclasses.replace(tensor, address=address, device=(DEVICE_CPU, 0))
    if write_back:
        _copy(tensor.address, address, tensor.span)
