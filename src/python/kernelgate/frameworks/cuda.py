"""Two ways to reach a tensor in device memory: a DLPack capsule, and a copy on the host."""

from __future__ import annotations

import ctypes
import dataclasses
import functools
from collections.abc import Iterator
from contextlib import contextmanager

from ..abi import DEVICE_CPU, CTensor, Tensor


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


def _copy(to: int, source: int, size: int) -> None:
    driver = ctypes.CDLL("libcuda.so.1")
    status = (
        driver.cuCtxSynchronize()
        or driver.cuMemcpy(ctypes.c_uint64(to), ctypes.c_uint64(source), ctypes.c_size_t(size))
        or driver.cuCtxSynchronize()
    )
    if status != 0:
        raise RuntimeError(f"copying between host and device failed with CUDA error {status}")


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
