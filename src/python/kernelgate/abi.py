"""kernel.h and host.h, as ctypes sees them."""

from __future__ import annotations

import ctypes
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_int32, c_int64, c_uint8, c_void_p
from dataclasses import dataclass

from .dtypes import BY_CODE_AND_BITS, DType

OK = 0
FAILED = 1
UNSUPPORTED = 77
OUT_OF_MEMORY = -1001
WRONG_RESULT = -1002
LAZY_RESULT = -1003
RESULT_REPLACED = -1004
ACCIDENT = -1005
OUT_OF_BOUNDS = -1006
UNJUDGED = -1007

ANYWHERE = 0
HOST_ONLY = 1
PREFERS_CUDA = 2
INTERPRETED = 3

DEVICE_CPU = 1
DEVICE_CUDA = 2


class CTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class CCall(ctypes.Structure):
    _fields_ = (
        ("abi_version", ctypes.c_uint32),
        ("size", ctypes.c_uint32),
        ("tensor", CFUNCTYPE(POINTER(CTensor), c_void_p, c_char_p)),
        ("number", CFUNCTYPE(ctypes.c_double, c_void_p, c_char_p, ctypes.c_double)),
        ("text", CFUNCTYPE(c_char_p, c_void_p, c_char_p, c_char_p)),
        ("workspace", CFUNCTYPE(c_void_p, c_void_p, ctypes.c_size_t)),
        ("note", CFUNCTYPE(None, c_void_p, c_char_p, c_char_p)),
        ("fail", CFUNCTYPE(c_int, c_void_p, c_char_p)),
        ("stream", c_void_p),
        ("state", c_void_p),
        ("threads", c_int32),
    )


# Text goes back as a bare address, since ctypes cannot keep a returned string alive.
HOST_CALLBACKS = {
    "load": CFUNCTYPE(c_void_p, c_char_p, c_char_p),
    "sources": CFUNCTYPE(c_void_p),
    "loaded": CFUNCTYPE(c_void_p),
    "prepare": CFUNCTYPE(c_int, c_void_p, c_void_p),
    "call": CFUNCTYPE(c_int, c_void_p),
    "collect": CFUNCTYPE(c_int, c_void_p),
    "tensors_changed": CFUNCTYPE(None),
    "release": CFUNCTYPE(None, c_void_p),
    "reads": CFUNCTYPE(c_int, c_char_p),
    "framework": CFUNCTYPE(c_void_p),
    "affinity": CFUNCTYPE(c_int),
    "peak_bytes": CFUNCTYPE(c_int64),
    "another": CFUNCTYPE(c_void_p, POINTER(c_char_p), c_int),
    "enter": CFUNCTYPE(None),
    "guard_allocations": CFUNCTYPE(None, c_int),
}


class CHost(ctypes.Structure):
    _fields_ = tuple(HOST_CALLBACKS.items())


@dataclass(frozen=True)
class Tensor:
    """Memory of the harness's, which a framework wraps without copying."""

    address: int
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    device: tuple[int, int] = (DEVICE_CPU, 0)
    role: str = "input"

    @classmethod
    def from_c(cls, tensor: CTensor, role: str) -> Tensor:
        axes = range(tensor.ndim)
        return cls(
            address=tensor.data or 0,
            dtype=BY_CODE_AND_BITS[tensor.code, tensor.bits],
            shape=tuple(tensor.shape[axis] for axis in axes),
            strides=tuple(tensor.strides[axis] for axis in axes),
            device=(tensor.device_type, tensor.device_id),
            role=role,
        )

    @property
    def on_cuda(self) -> bool:
        return self.device[0] == DEVICE_CUDA

    @property
    def span(self) -> int:
        """Bytes from the first element to the end of the last."""
        if 0 in self.shape:
            return 0
        last = sum((size - 1) * self.strides[axis] for axis, size in enumerate(self.shape))
        return (last + 1) * self.dtype.size

    def host_bytes(self) -> ctypes.Array[ctypes.c_char]:
        return (ctypes.c_char * self.span).from_address(self.address)
