"""Sees allocations in the dispatcher, which C++ extensions and backward passes go through too."""

from __future__ import annotations

from typing import Any

import torch

from .allocations import MARGIN, Blocks
from .torch_dispatch import DispatchMode

_UNWRITTEN = {
    "empty",
    "empty_like",
    "empty_permuted",
    "empty_strided",
    "new_empty",
    "new_empty_strided",
}
_WRITTEN = {"clone", "_to_copy"} | {
    form.format(kind) for kind in ("zeros", "ones", "full") for form in ("{}", "{}_like", "new_{}")
}
_BACK_ENDS = {"cpu": torch._C.DispatchKey.CPU, "cuda": torch._C.DispatchKey.CUDA}


class GuardedAllocations(DispatchMode):
    def __init__(self, blocks: Blocks) -> None:
        super().__init__()
        self._blocks = blocks

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True  # compiled code goes on running as it is

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        first = next((each for each in args if isinstance(each, torch.Tensor)), None)
        if func.namespace != "aten" and first is not None and first.device.type in _BACK_ENDS:
            with self:  # a custom operator allocates inside
                keys = torch._C.DispatchKeySet(_BACK_ENDS[first.device.type])
                return func.redispatch(keys, *args, **kwargs)
        result = func(*args, **kwargs)
        name = func.overloadpacket.__name__
        if (name not in _UNWRITTEN and name not in _WRITTEN) or func._schema.is_mutable:
            return result
        can_move = type(result) is torch.Tensor and result.layout == torch.strided
        can_move = can_move and not kwargs.get("pin_memory")  # a card may read that directly
        if not can_move or result.device.type not in _BACK_ENDS or result.numel() == 0:
            return result
        return self._moved(result, name)

    def _moved(self, tensor: torch.Tensor, name: str) -> torch.Tensor:
        size = tensor.untyped_storage().nbytes()
        block = torch.empty(size + 2 * MARGIN, dtype=torch.uint8, device=tensor.device)
        self._blocks.add(block, f"{name} with shape {list(tensor.shape)}")
        inside = block.untyped_storage()[MARGIN : MARGIN + size]
        moved = tensor.new_empty(0).set_(inside, 0, tensor.shape, tensor.stride())
        return moved if name in _UNWRITTEN else moved.copy_(tensor)
