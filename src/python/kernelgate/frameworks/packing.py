"""Between packed elements, and NumPy arrays that give each one's code a byte."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..abi import Tensor


def _groups(bits: int) -> tuple[int, int]:
    """The fewest bytes that hold whole codes, and how many codes that is."""
    common = math.lcm(bits, 8)
    return common // 8, common // bits


def _regrouped(numbers: Any, group: int, width: int, new_group: int, new_width: int) -> Any:
    padded = np.zeros(-(-numbers.size // group) * group, np.uint32)
    padded[: numbers.size] = numbers & ((1 << width) - 1)
    whole = sum(padded[place::group] << (place * width) for place in range(group))
    parts = [whole >> (place * new_width) & ((1 << new_width) - 1) for place in range(new_group)]
    return np.stack(parts, -1).astype(np.uint8).reshape(-1)


def pack(codes: Any, bits: int) -> Any:
    """In row-major order."""
    size, count = _groups(bits)
    return _regrouped(codes.reshape(-1), count, bits, size, 8)[: (codes.size * bits + 7) // 8]


def unpack(packed: Any, bits: int) -> Any:
    size, count = _groups(bits)
    return _regrouped(packed.reshape(-1), size, 8, count, bits)


def read_codes(tensor: Tensor) -> Any:
    """A copy, with the tensor's strides."""
    codes = unpack(np.frombuffer(tensor.host_bytes(), np.uint8), tensor.dtype.bits)
    return np.ndarray(tensor.shape, np.uint8, codes, strides=tensor.strides)


def write_codes(codes: Any, tensor: Tensor) -> None:
    """The bits between the elements stay as they are."""
    memory = np.frombuffer(tensor.host_bytes(), np.uint8)
    everything = unpack(memory, tensor.dtype.bits)
    np.ndarray(tensor.shape, np.uint8, everything, strides=tensor.strides)[...] = codes
    memory[:] = pack(everything, tensor.dtype.bits)[: memory.size]
