"""kernel.h and host.h, as ctypes sees them."""

from __future__ import annotations

import ctypes
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_int32, c_int64, c_uint8, c_void_p
from dataclasses import dataclass, replace

from .dtypes import BY_CODE_AND_BITS, BYTE, DType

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
INTERPRETED_NOTE = "kernelgate.interpreted"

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


def adjacent_axis(shape: tuple[int, ...], strides: tuple[int, ...]) -> int | None:
    """The axis along which packed elements share bytes."""
    axes = [axis for axis, stride in enumerate(strides) if stride == 1]
    return max(axes, key=lambda axis: (shape[axis] > 1, axis), default=None)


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
        return self.dtype.bytes_for(last + 1)

    def as_bytes(self) -> Tensor:
        """Elements of 8 bits or fewer as unsigned bytes. Their adjacent axis gets shorter."""
        bits = self.dtype.bits
        if bits == 8:
            return replace(self, dtype=BYTE)
        adjacent = adjacent_axis(self.shape, self.strides)
        shape, strides = [], []
        for axis, (size, stride) in enumerate(zip(self.shape, self.strides, strict=True)):
            if axis != adjacent and size > 1 and stride * bits % 8:
                raise NotImplementedError(
                    f"the rows of {self.dtype.name} {list(self.shape)} start within a byte, which "
                    "this framework cannot show; pad the strides"
                )
            shape.append(self.dtype.bytes_for(size) if axis == adjacent else size)
            strides.append(1 if axis == adjacent else self.dtype.bytes_for(stride))
        return replace(self, dtype=BYTE, shape=tuple(shape), strides=tuple(strides))

    def host_bytes(self) -> ctypes.Array[ctypes.c_char]:
        return (ctypes.c_char * self.span).from_address(self.address)
