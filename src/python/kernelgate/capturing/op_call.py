"""A function call in a case's terms."""

from __future__ import annotations

import inspect
import math
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..frameworks import framework_of


class NotReplayable(Exception):
    """No case could stand for this call. It still runs, and the manifest counts it."""


@dataclass
class OpCall:
    op: str
    params: dict[str, Any]
    inputs: dict[str, Any]  # arrays in the op's logical shapes
    # The function's result as the op's outputs; by default "out", or "out_0", "out_1", ...
    outputs: Callable[[Any], dict[str, Any]] = field(default=lambda result: name_outputs(result))


def name_outputs(result: Any) -> dict[str, Any]:
    if isinstance(result, Mapping):
        return dict(result)
    if isinstance(result, (tuple, list)):
        return {f"out_{index}": array for index, array in enumerate(result)}
    return {} if result is None else {"out": result}


def _as_param(name: str, value: object) -> object:
    if isinstance(value, (bool, str)):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real) and math.isfinite(value):
        return float(value)
    raise NotReplayable(f"{name} is neither a tensor, a finite number nor text")


def translate_custom(function: Callable[..., Any], *args: Any, **kwargs: Any) -> OpCall:
    """Arrays become tensors and scalars params, under the names in the function's signature."""
    try:
        signature = inspect.signature(function)
    except ValueError:
        raise NotReplayable("the function has no signature; wrap it in one that has") from None
    call = OpCall("custom", {}, {})
    for key, given in signature.bind(*args, **kwargs).arguments.items():
        parameter = signature.parameters[key]
        if given is parameter.default:
            continue
        named = given if parameter.kind is parameter.VAR_KEYWORD else {key: given}
        for name, value in named.items():
            if framework_of(value) and not isinstance(value, numbers.Number):
                call.inputs[name] = value
            else:
                call.params[name] = _as_param(name, value)
    return call
