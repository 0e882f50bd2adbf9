"""PyTorch, and Triton through it."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch

from ..abi import Tensor, adjacent_axis
from ..dtypes import BY_ARRAY_NAME, DType, array_name_of
from .allocations import Blocks
from .base import Arrays, Framework
from .cuda import capsule_of_bytes
from .torch_allocations import GuardedAllocations

# The one packed dtype that PyTorch names. It has two elements in each of its own.
PAIRS = "float4_e2m1fn_x2"
_F4 = BY_ARRAY_NAME["float4_e2m1fn"]
_F4_SIZES = (0, 0.5, 1, 1.5, 2, 3, 4, 6)


def _axis_of_pairs(array: Any) -> int | None:
    if array_name_of(array.dtype) != PAIRS or array.dim() == 0:
        return None
    axis = adjacent_axis(tuple(array.shape), array.stride())
    return array.dim() - 1 if axis is None else axis


def _codes_of_pairs(array: Any, axis: int) -> Any:
    pairs = array.view(torch.uint8)
    return torch.stack([pairs & 15, pairs >> 4], axis + 1).flatten(axis, axis + 1)


class Torch(Framework):
    name = "torch"
    finished_type = torch.Tensor
    _held_before: int | None = None  # on the device, when the case began

    def begin_case(self, tensors: list[Tensor], threads: int, stream: int) -> None:
        if threads > 0 and torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        if tensors and tensors[0].on_cuda:
            index = tensors[0].device[1]
            torch.cuda.set_device(index)
            torch.cuda.synchronize()  # for what the module queued when it was imported
            if stream:
                torch.cuda.set_stream(torch.cuda.ExternalStream(stream, device=index))
            torch.cuda.reset_peak_memory_stats()
            self._held_before = torch.cuda.memory_allocated()

    def has_cuda(self) -> bool:
        return bool(torch.cuda.is_available())

    def peak_bytes(self) -> int:
        if self._held_before is None:
            return 0
        return int(torch.cuda.max_memory_allocated()) - self._held_before

    def end_case(self) -> None:
        # Cached blocks would be lost to the other worker.
        if torch.cuda.is_initialized():
            torch.cuda.empty_cache()

    def form_of(self, tensor: Tensor) -> tuple[tuple[int, ...], str]:
        if not tensor.dtype.is_packed:
            return super().form_of(tensor)
        has_pairs = tensor.dtype == _F4 and hasattr(torch, PAIRS)
        return tensor.as_bytes().shape, PAIRS if has_pairs else "uint8"

    def elements_of(self, array: Any) -> tuple[tuple[int, ...], DType | None]:
        if (axis := _axis_of_pairs(array)) is None:
            shape, dtype = super().elements_of(array)
            return shape, None if dtype is not None and dtype.is_packed else dtype
        return tuple(size * (1 + (at == axis)) for at, size in enumerate(array.shape)), _F4

    def view(self, tensor: Tensor) -> Any:
        dtype = getattr(torch, self.form_of(tensor)[1])
        tensor = tensor.as_bytes() if tensor.dtype.is_packed else tensor
        device = f"cuda:{tensor.device[1]}" if tensor.on_cuda else "cpu"
        if tensor.span == 0:
            return torch.empty_strided(tensor.shape, tensor.strides, dtype=dtype, device=device)
        storage = torch.from_dlpack(capsule_of_bytes(tensor)).untyped_storage()
        view = torch.empty(0, dtype=dtype, device=device)
        return view.set_(storage, 0, tensor.shape, tensor.strides).detach()

    def bytes_changed(self, view: Any, tensor: Tensor) -> None:
        # A kernel may rightly keep what it derives from a tensor until its version changes.
        torch.autograd.graph.increment_version(view)
        if view.grad_fn is not None:  # written from a module's parameters: drop that history
            view.detach_()

    def allocating_from(self, blocks: Blocks) -> AbstractContextManager[object]:
        return GuardedAllocations(blocks)

    def is_plain(self, array: Any) -> bool:
        return (
            type(array) in (torch.Tensor, torch.nn.Parameter)
            and array.device.type in ("cpu", "cuda")
            and array.layout == torch.strided
            and not array.is_neg()
        )

    def address_of(self, array: Any) -> int:
        return int(array.data_ptr())

    def copy(self, array: Any) -> Any:
        return array.detach().clone()

    def bytes_of(self, array: Any) -> bytes:
        if (axis := _axis_of_pairs(array)) is not None:
            codes = _codes_of_pairs(array, axis).flatten()
            array = codes[::2] | codes[1::2] << 4
        dense = array.detach().cpu().resolve_conj().contiguous()
        return bytes((ctypes.c_char * dense.nbytes).from_address(dense.data_ptr()))

    def strides_of(self, array: Any) -> tuple[int, ...] | None:
        if (axis := _axis_of_pairs(array)) is None:
            return tuple(array.stride())
        if array.stride(axis) != 1:
            return None
        return tuple(1 if at == axis else 2 * step for at, step in enumerate(array.stride()))

    def store(self, array: Any, tensor: Tensor) -> None:
        view, axis = self.view(tensor), _axis_of_pairs(array)
        if tensor.dtype.is_packed:
            view, array = view.view(torch.uint8), array.view(torch.uint8)
        elif axis is not None:  # a reference's, for the truth in f64
            values = [sign * size for sign in (1.0, -1.0) for size in _F4_SIZES]
            array = view.new_tensor(values)[_codes_of_pairs(array, axis).long()]
        view.copy_(array.detach())
        if tensor.on_cuda:
            torch.cuda.synchronize()

    def differentiate(
        self, forward: Callable[[Arrays], Arrays], inputs: Arrays, output_gradients: Arrays
    ) -> tuple[Arrays, Arrays]:
        leaves = {name: array.detach().requires_grad_() for name, array in inputs.items()}
        with torch.enable_grad():
            outputs = forward(leaves)
        if not output_gradients:
            return outputs, {}
        connected = [name for name in output_gradients if outputs[name].requires_grad]
        if not connected:
            raise RuntimeError(
                "no output requires grad: use differentiable operations or a "
                "torch.autograd.Function, or name grad_out and compute the gradients in the kernel"
            )
        gradients = torch.autograd.grad(
            [outputs[name] for name in connected],
            list(leaves.values()),
            [output_gradients[name] for name in connected],
            materialize_grads=True,
        )
        return outputs, {name: gradients[index] for index, name in enumerate(leaves)}


FRAMEWORK = Torch()
