"""JAX. Its arrays have no strides, so only dense, aligned host tensors are shared uncopied."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ..abi import Tensor
from . import numpy_arrays
from .base import Arrays, Framework
from .cuda import host_copy


def _conjugated(gradients: Arrays) -> Arrays:
    """JAX's complex gradients are the conjugates of PyTorch's, which cases mean."""
    return {name: g.conj() if g.dtype.kind == "c" else g for name, g in gradients.items()}


class Jax(Framework):
    name = "jax"
    immutable = True
    own_streams = True

    def __init__(self) -> None:
        self._module_wants_x64 = bool(jax.config.jax_enable_x64)

    def begin_case(self, tensors: list[Tensor], threads: int, stream: int) -> None:
        # Only where it is needed: it also changes the types that a 32-bit kernel promotes to.
        wide = any(
            tensor.dtype.bits == (128 if tensor.dtype.is_complex else 64) for tensor in tensors
        )
        jax.config.update("jax_enable_x64", wide or self._module_wants_x64)

    def view(self, tensor: Tensor) -> Any:
        device = jax.devices("gpu" if tensor.on_cuda else "cpu")[tensor.device[1]]
        with host_copy(tensor) as reachable:
            return jax.device_put(numpy_arrays.host_view(reachable), device).block_until_ready()

    def wait(self, array: Any) -> None:
        array.block_until_ready()

    def is_consumed(self, view: Any) -> bool:
        return bool(view.is_deleted())  # by donation

    def is_plain(self, array: Any) -> bool:
        return not isinstance(array, jax.core.Tracer)

    def address_of(self, array: Any) -> int:
        return int(array.unsafe_buffer_pointer()) if array.size else 0

    def copy(self, array: Any) -> Any:
        return np.array(array)

    def bytes_of(self, array: Any) -> bytes:
        return numpy_arrays.FRAMEWORK.bytes_of(np.asarray(array))

    def store(self, array: Any, tensor: Tensor) -> None:
        numpy_arrays.FRAMEWORK.store(np.asarray(array), tensor)

    def differentiate(
        self, forward: Callable[[Arrays], Arrays], inputs: Arrays, output_gradients: Arrays
    ) -> tuple[Arrays, Arrays]:
        if not output_gradients:
            return jax.vjp(forward, inputs)[0], {}

        def split(leaves: Arrays) -> tuple[Arrays, Arrays]:
            outputs = forward(leaves)
            return {name: outputs[name] for name in output_gradients}, outputs

        _, pull_back, outputs = jax.vjp(split, inputs, has_aux=True)
        return outputs, _conjugated(pull_back(_conjugated(output_gradients))[0])


FRAMEWORK = Jax()
