"""The interpreter keeps bf16 and fp8 as integers, and would compute with those.

Importing this makes it compute in f32 and round, and take arguments as compiled code does.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import triton.language as tl
from triton.runtime import autotuner, interpreter

from . import CALL, Gap

_Handle = interpreter.TensorHandle
_Builder = interpreter.InterpreterBuilder
_FP8 = {"fp8e4nv": torch.float8_e4m3fn, "fp8e5": torch.float8_e5m2}


def _is_packed(value: Any) -> bool:
    if not isinstance(value, _Handle):
        return False
    dtype = value.dtype.scalar
    return bool(dtype.is_bf16() or dtype.name in _FP8)


def widened(value: Any) -> Any:
    if not _is_packed(value):
        return value
    if value.dtype.scalar.is_bf16():
        return _Handle((value.data.astype(np.uint32) << 16).view(np.float32), tl.float32)
    codes = torch.from_numpy(value.data.copy()).view(_FP8[value.dtype.scalar.name])
    return _Handle(codes.float().numpy(), tl.float32)


def narrowed(values: Any, dtype: Any, toward_zero: bool = False) -> Any:
    if dtype.is_bf16():
        values = np.array(values, np.float32)
        bits = values.view(np.uint32)
        rounded = bits if toward_zero else bits + 0x7FFF + ((bits >> 16) & 1)
        return _Handle(np.where(np.isnan(values), 0x7FFF, rounded >> 16).astype(np.uint16), dtype)
    if dtype.name not in _FP8:
        return _Handle(np.asarray(values).astype(interpreter._get_np_dtype(dtype)), dtype)
    largest = torch.finfo(_FP8[dtype.name]).max  # a card saturates
    wide = torch.from_numpy(np.array(np.clip(values, -largest, largest), np.float32))
    codes = wide.to(_FP8[dtype.name])
    grew = (codes.float().abs() > wide.abs()) & toward_zero
    return _Handle((codes.view(torch.uint8) - grew.to(torch.uint8)).numpy(), dtype)


def _replaces(owner: Any, *names: str) -> Callable[[Callable[..., Any]], None]:
    """The function gets the usual one first."""

    def install(function: Callable[..., Any]) -> None:
        for name in names:
            wrap = functools.partialmethod if isinstance(owner, type) else functools.partial
            setattr(owner, name, wrap(function, usual=getattr(owner, name)))

    return install


@_replaces(_Builder, "binary_op", "unary_op", "ternary_op", "create_fma", "create_dot")
def _compute(builder: Any, *arguments: Any, usual: Any) -> Any:
    if not any(map(_is_packed, arguments)):
        return usual(builder, *arguments)
    result = usual(builder, *map(widened, arguments))
    last = [each for each in arguments if isinstance(each, _Handle)][-1]
    is_number = result.data.dtype != np.bool_
    return narrowed(result.data, last.dtype.scalar) if is_number and _is_packed(last) else result


@_replaces(_Builder, "cast_impl", "create_fp_to_fp")
def _convert(builder: Any, source: Any, to: Any, *mode: Any, usual: Any) -> Any:
    dtype = to.scalar
    toward_zero = any("RTZ" in str(each) for each in mode)
    makes_packed = dtype.is_bf16() or dtype.name in _FP8
    if makes_packed or (_is_packed(source) and not toward_zero):
        if source.dtype.scalar.is_fp8() and not _is_packed(source):
            raise Gap(f"a conversion from {source.dtype.scalar}")
        return narrowed(widened(source).data, dtype, toward_zero)
    return usual(builder, widened(source), to, *mode)


_Builder.get_bf16 = lambda _builder, value: narrowed([value], tl.bfloat16)


@_replaces(_Builder, "create_atomic_rmw")
def _atomic(
    builder: Any, kind: Any, pointers: Any, values: Any, mask: Any, *rest: Any, usual: Any
) -> Any:
    if not _is_packed(values) or "FADD" not in str(kind):
        return usual(builder, kind, pointers, values, mask, *rest)
    before = np.zeros_like(values.data)
    allowed = _Handle(np.ones(1, bool), tl.int1)
    for index in map(tuple, np.argwhere(np.broadcast_to(mask.data, before.shape))):
        pointer = _Handle(pointers.data[index].reshape(1), pointers.dtype)
        held = interpreter._interpreter.load(
            pointer.data, allowed.data, before[index].reshape(1), before.dtype
        )
        total = builder.create_fadd(
            _Handle(held, values.dtype), _Handle(values.data[index].reshape(1), values.dtype)
        )
        interpreter._interpreter.store(pointer.data, total.data, allowed.data)
        before[index] = held[0]
    return _Handle(before, values.dtype.scalar)


def _in_f32(operation: Any, tensor: Any, *rest: Any, usual: Any, **keywords: Any) -> Any:
    """A reduction or a scan that the interpreter hands to NumPy whole."""
    if not _is_packed(tensor.handle):
        return usual(operation, tensor, *rest, **keywords)

    def narrow(result: Any) -> Any:
        if isinstance(result, (list, tuple)):
            return type(result)(map(narrow, result))
        if not result.dtype.is_floating():
            return result
        return operation.to_tensor(
            narrowed(result.handle.data, tensor.dtype).data.reshape(
                [int(size) for size in result.shape]
            ),
            tensor.dtype,
        )

    wide = operation.to_tensor(widened(tensor.handle).data, tl.float32)
    return narrow(usual(operation, wide, *rest, **keywords))


_replaces(interpreter.ReduceOps, "sum", "min_max")(_in_f32)
_replaces(interpreter.ScanOps, "cumsum", "cumprod")(_in_f32)


@_replaces(interpreter, "_implicit_cvt")
def _argument(value: Any, usual: Any) -> Any:
    if isinstance(value, float):
        return tl.tensor(narrowed([value], tl.float32), tl.float32)
    return usual(value)


@_replaces(interpreter.GridExecutor, "__call__")
def _launch(*arguments: Any, usual: Any, **keywords: Any) -> Any:
    CALL.report_launch()
    return usual(*arguments, **keywords)


@_replaces(autotuner.Autotuner, "run")
def _tune(tuner: Any, *arguments: Any, usual: Any, **keywords: Any) -> Any:
    """A card might choose any configuration, so other values meet another."""
    first = CALL.digest() % len(tuner.configs)
    places = {id(each): (at - first) % len(tuner.configs) for at, each in enumerate(tuner.configs)}
    tuner._bench = lambda *_arguments, config, **_keywords: [places.get(id(config), 0)] * 3
    tuner.cache_results = False
    tuner.cache.clear()
    return usual(tuner, *arguments, **keywords)
