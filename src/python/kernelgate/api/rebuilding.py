"""Makes again, in a worker, what cannot be pickled as it is. Saved cases name these functions."""

from __future__ import annotations

import functools
import importlib
import linecache
from typing import Any

from ..frameworks import cuda


def attribute(module: str, name: str) -> Any:
    return functools.reduce(getattr, name.split("."), importlib.import_module(module))


def triton_kernel(function: Any, source: list[str], options: dict[str, Any]) -> Any:
    """Compiled or interpreted, as this worker needs it. Its file may have changed since."""
    code = function.__code__
    place = f"{code.co_filename} ({function.__qualname__})"
    lines = ["\n"] * (code.co_firstlineno - 1) + source
    linecache.cache[place] = (sum(map(len, lines)), None, lines, place)
    function.__code__ = code.replace(co_filename=place)
    triton = importlib.import_module("triton")
    function.__globals__.setdefault("tl", triton.language)  # annotations alone may name it
    function.__globals__.setdefault("triton", triton)
    return triton.jit(function, **options)


def decorated(decorator: Any, function: Any) -> Any:
    return decorator(function)


def cached(function: Any, options: dict[str, Any]) -> Any:
    return functools.lru_cache(**options)(function)


def custom_op(name: str, schema: str, function: Any, parts: dict[str, Any]) -> Any:
    torch = importlib.import_module("torch")
    arguments = torch._C.parse_schema(name + schema).arguments
    written = [each.name for each in arguments if each.alias_info and each.alias_info.is_write]
    op = torch.library.custom_op(name, function, mutates_args=written, schema=schema)
    vars(op).update(parts)
    return op


def card_tensor(tensor: Any, is_parameter: bool, requires_grad: bool) -> Any:
    """A reference gets it on the CPU."""
    tensor = tensor.cuda() if cuda.is_in_use else tensor
    if is_parameter:
        return importlib.import_module("torch").nn.Parameter(tensor, requires_grad)
    return tensor.requires_grad_(requires_grad)
