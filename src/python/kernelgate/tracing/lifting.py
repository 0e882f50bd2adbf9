"""Runs every operation in fp64, whatever dtypes the code names."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from ..dtypes import HELD_AS_BYTES, array_name_of
from ..frameworks.torch_dispatch import DispatchMode
from .guards import Untraceable

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]

_WIDER = {
    **dict.fromkeys((torch.float32, torch.float16, torch.bfloat16), torch.float64),
    torch.complex64: torch.complex128,
}


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


def is_real(value: object) -> bool:
    return isinstance(value, torch.Tensor) and value.dtype == torch.float64


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """Applies a function to an operation's arguments or results, through any lists."""
    if type(value) in (list, tuple):
        return type(value)([mapped(function, each) for each in value])
    if type(value) is dict:
        return {key: mapped(function, each) for key, each in value.items()}
    return function(value)


def tensors_in(value: Any) -> list[torch.Tensor]:
    if isinstance(value, (list, tuple)):
        return [tensor for each in value for tensor in tensors_in(each)]
    return [value] if isinstance(value, torch.Tensor) else []


def _is_lifted_type(dtype: torch.dtype) -> bool:
    return bool(dtype.is_floating_point) and array_name_of(dtype) not in HELD_AS_BYTES


def lifted(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        if value.dtype in _WIDER:
            return value.to(_WIDER[value.dtype])
        return value.double() if _is_lifted_type(value.dtype) else value
    return _WIDER.get(value, value) if isinstance(value, torch.dtype) else value


@functools.cache
def name_of(operation: Any) -> str:
    """The same for its in-place form. Raises Untraceable for one that cannot be lifted."""
    name = str(operation.overloadpacket.__name__).removesuffix("_")
    takes_tensors = any("Tensor" in str(each.type) for each in operation._schema.arguments)
    if operation.namespace not in ("aten", "prims", "prim") and takes_tensors:
        raise Untraceable(f"it calls {operation}, whose steps cannot be seen")
    if "sparse" in name:
        raise Untraceable("it uses sparse tensors")
    # Another dtype would draw other numbers from the same seed.
    if torch.Tag.nondeterministic_seeded in operation.tags and "attention" not in name:
        raise Untraceable(f"it draws random numbers, with {name}")
    return name


class Lifted(DispatchMode):
    def __init__(self, watch: Callable[[str, Arguments, Keywords], None] | None = None) -> None:
        super().__init__()
        self._watch = watch

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Arguments = (), kwargs: Keywords | None = None
    ) -> Any:
        name, kwargs = name_of(func), kwargs or {}
        is_recast = func is torch.ops.aten.view.dtype and args[0].dtype != args[1]
        if is_recast and any(map(_is_lifted_type, (args[0].dtype, args[1]))):
            raise Untraceable("it works on the bits of a float")
        if func.is_view and name != "lift_fresh":
            return func(*args, **kwargs)
        wide_args, wide_kwargs = mapped(lifted, args), mapped(lifted, kwargs)
        if func._schema.is_mutable and _differ(
            kwargs.get("out", args[0]), wide_kwargs.get("out", wide_args[0])
        ):
            raise Untraceable("it writes to a narrow tensor that it keeps between calls")
        if self._watch is not None:
            self._watch(name, wide_args, kwargs)
        return mapped(lifted, self.compute(func, name, wide_args, wide_kwargs, kwargs.get("dtype")))

    def compute(
        self, func: Any, name: str, args: Arguments, kwargs: Keywords, dtype: torch.dtype | None
    ) -> Any:
        """On lifted arguments. `dtype` is the one that the code asked for, if it did."""
        return func(*args, **kwargs)


def _differ(given: Any, wide: Any) -> bool:
    return any(a is not b for a, b in zip(tensors_in(given), tensors_in(wide), strict=True))
