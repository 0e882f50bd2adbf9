"""Importing this gives libdevice's functions, which the interpreter lacks, their values."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import triton.language as tl
from triton.language.extra import cuda, libdevice

from . import Gap
from .arithmetic import narrowed, widened

_SAME_NAME = """abs acos acosh asin asinh atan atan2 atanh ceil copysign cos cosh erf erfc erfinv
    exp exp2 expm1 floor fmod hypot isinf isnan lgamma log log10 log1p log2 pow rsqrt signbit sin
    sinh sqrt tan tanh trunc"""
_FUNCTIONS: dict[str, Callable[..., torch.Tensor]] = {
    **{name: getattr(torch, name) for name in _SAME_NAME.split()},
    **dict.fromkeys(("rint", "nearbyint", "llrint", "float2int_rn"), torch.round),
    **dict.fromkeys(("round", "llround"), lambda x: (x.abs() + 0.5).floor().copysign(x)),
    **dict.fromkeys(("finitef", "isfinited"), torch.isfinite),
    **dict.fromkeys(("ldexp", "scalbn"), torch.ldexp),
    "add": torch.add,
    "cbrt": lambda x: x.abs().pow(1 / 3).copysign(x),
    "cospi": lambda x: torch.cos(math.pi * x),
    "div": torch.div,
    "divide": torch.div,
    "erfcx": torch.special.erfcx,
    "exp10": lambda x: 10**x,
    "fma": lambda x, y, z: x * y + z,
    "mul": torch.mul,
    "normcdf": torch.special.ndtr,
    "normcdfinv": torch.special.ndtri,
    "rcp": torch.reciprocal,
    "saturatef": lambda x: x.nan_to_num(0).clamp(0, 1),
    "sinpi": lambda x: torch.sin(math.pi * x),
    "sub": torch.sub,
}
_RESULT_TYPES = {"llrint": tl.int64, "llround": tl.int64, "float2int_rn": tl.int32}


def _function_named(name: str) -> Callable[..., torch.Tensor]:
    plain = name[len("fast_") : -1] if name.startswith("fast_") else name.removesuffix("_rn")
    if found := _FUNCTIONS.get(name) or _FUNCTIONS.get(plain):
        return found
    raise Gap(f"libdevice.{name}")


def _call(name: str, *arguments: Any, **_keywords: Any) -> Any:
    """In fp64, rounded to the type of its first floating tensor."""
    tensors = [each for each in arguments if isinstance(each, tl.tensor)]
    types = [each.dtype for each in tensors if each.dtype.is_floating()]
    if name == "abs" and tensors and not types:
        return tl.abs(tensors[0])
    numbers = [
        widened(each.handle).data if isinstance(each, tl.tensor) else [getattr(each, "value", each)]
        for each in arguments
    ]
    result = _function_named(name)(*(torch.from_numpy(np.array(n, np.float64)) for n in numbers))
    dtype = _RESULT_TYPES.get(name) or (types[0] if types else tl.float32)
    dtype = tl.int1 if result.dtype == torch.bool else dtype
    is_block = any(each.type.is_block() for each in tensors)
    kind = tl.block_type(dtype, list(result.shape)) if is_block else dtype
    return tl.tensor(narrowed(result.numpy(), dtype), kind)


for _name, _ in inspect.getmembers(libdevice, inspect.isfunction):
    for _module in (libdevice, cuda.libdevice):
        setattr(_module, _name, functools.partial(_call, _name))
