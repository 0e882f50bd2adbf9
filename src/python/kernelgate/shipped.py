"""Calls the shipped CPU kernels, `builtin:NAME`, on NumPy arrays in this process."""

from __future__ import annotations

import ctypes
import functools
import json
from collections.abc import Mapping
from typing import Any

from .abi import DEVICE_CPU, OK, UNSUPPORTED, CCall, CTensor
from .dtypes import BY_ARRAY_NAME, array_name_of
from .installation import resources


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(str(resources() / "builtins.so"))


def _describe(name: str, array: Any) -> CTensor:
    dtype = BY_ARRAY_NAME.get(array_name_of(getattr(array, "dtype", None)))
    if dtype is None or dtype.is_packed or not hasattr(array, "ctypes"):
        raise TypeError(f"{name} is not a NumPy array of a dtype that kernels take")
    if not array.flags.aligned or any(step < 0 or step % dtype.size for step in array.strides):
        raise ValueError(f"{name} is misaligned or has a negative stride: pass a copy")
    sizes = ctypes.c_int64 * array.ndim
    return CTensor(
        data=array.ctypes.data,
        device_type=DEVICE_CPU,
        ndim=array.ndim,
        code=dtype.code,
        bits=dtype.bits,
        lanes=1,
        shape=sizes(*array.shape),
        strides=sizes(*(step // dtype.size for step in array.strides)),
    )


class _Services:
    """What a kg_call's callbacks answer from. Pointers go back as bare addresses."""

    def __init__(self, tensors: Mapping[str, Any], params: Mapping[str, float | str]) -> None:
        self._tensors = {name.encode(): _describe(name, each) for name, each in tensors.items()}
        self._numbers = {k.encode(): float(v) for k, v in params.items() if not isinstance(v, str)}
        self._texts = {
            key.encode(): ctypes.create_string_buffer(value.encode())
            for key, value in params.items()
            if isinstance(value, str)
        }
        self._scratch: list[object] = []
        self.notes: dict[str, bytes] = {}
        self.message = ""

    def tensor(self, _call: int, name: bytes) -> int | None:
        return ctypes.addressof(self._tensors[name]) if name in self._tensors else None

    def number(self, _call: int, name: bytes, fallback: float) -> float:
        return self._numbers.get(name, fallback)

    def text(self, _call: int, name: bytes, fallback: int | None) -> int | None:
        return ctypes.addressof(self._texts[name]) if name in self._texts else fallback

    def workspace(self, _call: int, size: int) -> int | None:
        try:
            self._scratch.append(buffer := ctypes.create_string_buffer(size + 256))
        except (MemoryError, OverflowError):
            return None
        return (ctypes.addressof(buffer) + 255) // 256 * 256

    def note(self, _call: int, key: bytes, value: bytes) -> None:
        self.notes[key.decode(errors="replace")] = value

    def fail(self, _call: int, message: bytes) -> int:
        self.message = message.decode(errors="replace")
        return 1


_CALLBACKS: dict[str, Any] = {field[0]: field[1] for field in CCall._fields_}
_POINTER, _TEXT = ctypes.c_void_p, ctypes.c_char_p
_BY_ADDRESS = {
    "tensor": ctypes.CFUNCTYPE(_POINTER, _POINTER, _TEXT),
    "text": ctypes.CFUNCTYPE(_POINTER, _POINTER, _TEXT, _POINTER),
}


def call_builtin(
    name: str, tensors: Mapping[str, Any], *, threads: int = 1, **params: float | str
) -> dict[str, Any]:
    """Runs the kernel once and returns its notes. `tensors` holds its outputs too.

    Nothing here guards or judges the call, as the command would.
    """
    kernel = getattr(_library(), name, None)
    if kernel is None:
        raise ValueError(f"there is no builtin named {name}")
    services = _Services(tensors, params)
    call = CCall(abi_version=1, size=ctypes.sizeof(CCall), threads=threads)
    for field in ("tensor", "number", "text", "workspace", "note", "fail"):
        callback = _BY_ADDRESS.get(field, _CALLBACKS[field])(getattr(services, field))
        setattr(call, field, ctypes.cast(callback, _CALLBACKS[field]))
    state = ctypes.c_void_p()
    prepare = getattr(_library(), f"{name}_prepare", None)
    status = prepare(ctypes.byref(call), ctypes.byref(state)) if prepare else OK
    if status == OK:
        call.state = state
        status = kernel(ctypes.byref(call))
        if release := getattr(_library(), f"{name}_release", None):
            release(state)
    if status == UNSUPPORTED:
        raise NotImplementedError(f"{name} does not support these tensors")
    if status != OK:
        raise RuntimeError(f"{name}: {services.message}")
    return {key: json.loads(value) for key, value in services.notes.items()}
