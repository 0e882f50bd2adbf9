"""An operation with no rule errs as PyTorch's own kernel does, on inputs that are rounded anew."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

from .lifting import Arguments, Keywords, mapped, tensors_in
from .rounding import Rounding, holds


def _is_floating(value: object) -> bool:
    return isinstance(value, torch.Tensor) and (value.is_floating_point() or value.is_complex())


def _parts(tensor: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def _narrowed(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return tensor.to(torch.complex64 if tensor.is_complex() else dtype)


def _on_copies(
    func: Any, args: Arguments, kwargs: Keywords, change: Callable[[torch.Tensor], torch.Tensor]
) -> list[torch.Tensor] | None:
    """Its results on changed floats; None if it takes neither that dtype nor those values."""

    def copied(value: Any) -> Any:
        if _is_floating(value):
            return change(value)
        return value.clone() if isinstance(value, torch.Tensor) else value

    try:
        return tensors_in(func(*mapped(copied, args), **mapped(copied, kwargs)))
    except (RuntimeError, ValueError):
        return None


def _only_moves(func: Any, args: Arguments, kwargs: Keywords) -> bool:
    """Whether f32 holds all its results, on inputs that use every bit of f32."""
    results = _on_copies(
        func, args, kwargs, lambda x: _narrowed(x * 0.99876543, torch.float32).to(x.dtype)
    )
    return results is not None and all(
        holds(torch.float32, _parts(each).nan_to_num(0, 0, 0)).all()
        for each in filter(_is_floating, results)
    )


def _in_working_precision(
    rounding: Rounding, func: Any, args: Arguments, kwargs: Keywords, dtype: torch.dtype
) -> list[torch.Tensor] | None:
    def rounded_anew(tensor: torch.Tensor) -> torch.Tensor:
        copy = tensor.resolve_conj().clone()
        _parts(copy).add_(rounding.error(_parts(copy), dtype), alpha=1.5 / rounding.weight(dtype))
        return _narrowed(copy, dtype)

    return _on_copies(func, args, kwargs, rounded_anew)


def opaque(rounding: Rounding, func: Any, name: str, args: Arguments, kwargs: Keywords) -> Any:
    inputs = list(filter(_is_floating, tensors_in(args)))
    if inputs and _only_moves(func, args, kwargs):
        return func(*args, **kwargs)
    narrow = None
    for dtype in dict.fromkeys((rounding.stage, torch.float32)):
        if inputs and (narrow := _in_working_precision(rounding, func, args, kwargs, dtype)):
            break
    result = func(*args, **kwargs)
    outputs = tensors_in(result)
    # Other pivots, say, make another factorisation and not an error.
    if narrow and not all(
        a.shape == b.shape and (_is_floating(a) or torch.equal(a, b))
        for a, b in zip(outputs, narrow, strict=True)
    ):
        narrow = _on_copies(
            func,
            args,
            kwargs,
            lambda x: x + 8 * rounding.error(x.real, dtype) / rounding.weight(dtype),
        )
    for index, output in enumerate(outputs):
        if not _is_floating(output) or output.numel() == 0 or output.is_conj():
            continue
        values = _parts(output)
        if not inputs:  # a table, such as linspace's
            values.add_(rounding.inexact_error(values, rounding.arithmetic), alpha=2)
            continue
        error = rounding.error(values, rounding.stage)
        error.add_(rounding.error(values, rounding.arithmetic), alpha=2)
        terms = max(each.numel() for each in inputs) / output.numel()
        if name in ("cumprod", "logcumsumexp", "_logcumsumexp") and output.dim() > 0:
            terms = output.shape[args[1]]
        if terms > 2:  # PyTorch sums in a better order than a kernel has to
            error += rounding.noise(values.abs() * math.sqrt(terms / 4), rounding.arithmetic)
        if narrow and narrow[index].shape == output.shape:
            seen = (_parts(narrow[index]).double() - values).nan_to_num_(0, 0, 0)
            error.add_(seen, alpha=rounding.weight(dtype))
        values.add_(error)
    return result
