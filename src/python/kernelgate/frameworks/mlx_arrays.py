"""MLX. Its arrays are lazy copies of the harness's memory."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import mlx.core as mx
import numpy as np

from ..abi import Tensor
from ..dtypes import BY_ARRAY_NAME
from . import numpy_arrays
from .base import Arrays, Framework


def _as_bits(tensor: Tensor) -> Tensor:
    """MLX keeps narrow floats and packed elements in bytes. NumPy has no bf16, but f16 can do."""
    if tensor.dtype.is_packed or (tensor.dtype.is_floating and tensor.dtype.bits == 8):
        return tensor.as_bytes()
    if tensor.dtype.name != "bf16":
        return tensor
    return dataclasses.replace(tensor, dtype=BY_ARRAY_NAME["float16"])


def _to_numpy(array: Any) -> Any:
    return np.array(array.view(mx.float16) if array.dtype == mx.bfloat16 else array)


class Mlx(Framework):
    name = "mlx"
    immutable = True
    reaches_cuda = False

    def form_of(self, tensor: Tensor) -> tuple[tuple[int, ...], str]:
        return super().form_of(tensor if tensor.dtype.name == "bf16" else _as_bits(tensor))

    def view(self, tensor: Tensor) -> Any:
        if tensor.dtype.name == "c128":
            raise NotImplementedError("MLX has no c128")
        bits = _as_bits(tensor)
        dtype = mx.bool_ if bits.dtype.name == "bool" else getattr(mx, bits.dtype.array_name)
        array = mx.array(np.array(numpy_arrays.host_view(bits), order="C"), dtype=dtype)
        array = array.view(mx.bfloat16) if tensor.dtype.name == "bf16" else array
        mx.eval(array)
        return array

    def wait(self, array: Any) -> None:
        mx.eval(array)

    def is_plain(self, array: Any) -> bool:
        return type(array) is mx.array

    def address_of(self, array: Any) -> int:
        return 0

    def copy(self, array: Any) -> Any:
        return mx.array(array)

    def bytes_of(self, array: Any) -> bytes:
        return bytes(_to_numpy(array).tobytes())

    def store(self, array: Any, tensor: Tensor) -> None:
        if array.dtype == mx.bfloat16 and tensor.dtype.name != "bf16":
            array = array.astype(mx.float32)
        if tensor.dtype.name == "bf16":
            array = array.astype(mx.bfloat16)
        numpy_arrays.FRAMEWORK.store(_to_numpy(array), _as_bits(tensor))

    def differentiate(
        self, forward: Callable[[Arrays], Arrays], inputs: Arrays, output_gradients: Arrays
    ) -> tuple[Arrays, Arrays]:
        if not output_gradients:
            return forward(inputs), {}
        outputs: Arrays = {}

        def differentiable(*leaves: Any) -> list[Any]:
            outputs.update(forward({name: leaves[index] for index, name in enumerate(inputs)}))
            return [outputs[name] for name in output_gradients]

        _, gradients = mx.vjp(differentiable, [*inputs.values()], [*output_gradients.values()])
        return outputs, {name: gradients[index] for index, name in enumerate(inputs)}


FRAMEWORK = Mlx()
