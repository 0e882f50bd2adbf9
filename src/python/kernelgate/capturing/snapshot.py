"""An array's values and layout at one moment, and the safetensors file that keeps them."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..dtypes import DType
from ..frameworks import framework_of
from .op_call import NotReplayable

_ALIGNMENT = 256  # what a case's `offset` counts from


@dataclass(frozen=True)
class Snapshot:
    framework: str
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None
    offset: int
    data: bytes

    @classmethod
    def of(cls, name: str, array: Any) -> Snapshot:
        framework = framework_of(array)
        if framework is None or not framework.is_plain(array):
            raise NotReplayable(f"{name} is a {type(array).__name__}, not a plain tensor")
        shape, dtype = framework.elements_of(array)
        if dtype is None:
            raise NotReplayable(f"{name} has the dtype {array.dtype}")
        strides = framework.strides_of(array)
        is_placed = strides and not dtype.is_packed
        offset = framework.address_of(array) % _ALIGNMENT // dtype.size if is_placed else 0
        data = framework.bytes_of(array)
        return cls(framework.name, dtype, shape, strides, offset, data)

    def dense_layout(self) -> dict[str, Any]:
        return {"shape": self.shape, "dtype": self.dtype.name}

    def layout(self) -> dict[str, Any]:
        stored = {"strides": self.strides, "offset": self.offset}
        return {**self.dense_layout(), **{key: value for key, value in stored.items() if value}}

    def record(self) -> dict[str, Any]:
        return {**self.layout(), "sha256": hashlib.sha256(self.data).hexdigest()}


def write_safetensors(
    path: Path, tensors: Mapping[str, Snapshot], metadata: Mapping[str, str]
) -> str:
    """Returns the file's SHA-256. The safetensors package cannot write bytes of just any dtype."""
    widest_first = sorted(tensors.items(), key=lambda item: -item[1].dtype.size)  # keeps alignment
    header: dict[str, object] = {}
    notes = dict(metadata)
    end = 0
    for name, tensor in widest_first:
        start, end = end, end + len(tensor.data)
        kind, shape = tensor.dtype.safetensors_name, tensor.shape
        # As src/tensor/safetensors.cpp saves what the format cannot name.
        if not kind or math.prod(shape) * tensor.dtype.bits % 8:
            notes[f"kernelgate.type.{name}"] = json.dumps(tensor.dense_layout())
            kind, shape = "U8", (len(tensor.data),)
        header[name] = {"dtype": kind, "shape": shape, "data_offsets": [start, end]}
    header = {"__metadata__": notes, **header} if notes else header
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    digest = hashlib.sha256()
    with path.open("wb") as file:
        for part in (len(text).to_bytes(8, "little"), text, *(t.data for _, t in widest_first)):
            file.write(part)
            digest.update(part)
    return digest.hexdigest()
