"""What a kernel returns: waiting for it, matching it with outputs, and storing it."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..abi import Tensor
from ..dtypes import array_name_of
from ..frameworks import framework_of
from ..frameworks.base import Arrays
from .errors import LazyResult, WrongResult


def _await(awaitable: Any) -> object:
    import asyncio  # slow to import, and seldom needed

    async def wait() -> object:
        return await awaitable

    return asyncio.run(wait())


def settle(result: Any) -> Any:
    """On the clock: finishes all that the result has left to do, and unpacks its containers."""
    if result is None:
        return None
    if isinstance(result, (tuple, list)):
        return [settle(each) for each in result]
    framework = framework_of(result)
    if framework is not None:
        framework.wait(result)
        return result
    if isinstance(result, Mapping):
        return {name: settle(result[name]) for name in result}
    if inspect.isawaitable(result):
        return settle(_await(result))
    if type(result).__name__ == "Future":  # of concurrent.futures or of torch
        return settle(result.result() if hasattr(result, "result") else result.wait())
    return result


@dataclass
class Returns:
    """Which of a case's tensors a kernel's result stands for."""

    written: list[str]  # outputs and inouts, in the op's order
    required: list[str]  # those that it has no other way to write
    ignored: set[str] = field(default_factory=set)  # those that it writes directly
    optional: set[str] = field(default_factory=set)  # a reference's NAME_scale

    def match(self, result: Any) -> Arrays:
        arrays = result if isinstance(result, dict) else self._by_position(result)
        for name in arrays:
            if name not in self.written:
                raise WrongResult(f"returned {name!r}, but the outputs are {self._listed()}")
        for name in self.required:
            if arrays.get(name) is None:
                raise WrongResult(
                    f"did not return {name}: return it, or name it as an argument and write into it"
                )
        return {
            name: array
            for name, array in arrays.items()
            if array is not None and name not in self.ignored
        }

    def _by_position(self, result: Any) -> Arrays:
        if result is None or self.ignored.issuperset(self.written):
            return {}
        values = result if isinstance(result, list) else [result]
        if not self.required and not any(map(framework_of, values)):
            return {}  # such as a launch's handle or a status
        essential = [name for name in self.written if name not in self.optional]
        unwritten = [name for name in self.written if name not in self.ignored]
        for names in (self.written, essential, self.required, unwritten):
            if len(names) == len(values):
                return {name: values[index] for index, name in enumerate(names)}
        raise WrongResult(
            f"returned {len(values)} values, but it may write {self._listed()}; "
            "to return only some, use a dict with their names"
        )

    def _listed(self) -> str:
        return ", ".join(self.written)


def _from_number(value: float, tensor: Tensor) -> Any:
    from ..frameworks.numpy_arrays import numpy_dtype  # a kernel need not have NumPy otherwise

    return numpy_dtype(tensor.dtype).type(value)


def _may_cast(found: str, tensor: Tensor, helper: str) -> bool:
    """A helper's numbers may come in any width, and made-up values in any type."""
    both_whole = "int" in found and not tensor.dtype.is_floating
    is_number = "float" in found or ("complex" in found and tensor.dtype.is_complex)
    both_floating = is_number and tensor.dtype.is_floating
    return (
        helper == "generate"
        or (bool(helper) and both_whole)
        or (helper == "reference" and both_floating)
    )


def _checked(name: str, array: Any, tensor: Tensor, helper: str) -> Any:
    if type(array) in (bool, int, float) and tensor.shape == ():
        array = _from_number(array, tensor)
    framework = framework_of(array)
    kind = f"{type(array).__module__}.{type(array).__qualname__}".removeprefix("builtins.")
    if framework is None and not hasattr(array, "__array__") and not inspect.isgenerator(array):
        raise WrongResult(f"{name}: expected a tensor but got {kind}")
    if framework is None or not framework.is_plain(array):
        raise LazyResult(
            f"{name}: returned a {kind} that could do its work after the clock has stopped; "
            "return a plain, dense tensor"
        )
    shape, dtype = framework.form_of(tensor)
    found, found_shape = array_name_of(array.dtype), tuple(array.shape)
    if dtype.endswith("_x2") and found == "uint8":  # as most kernels hold them
        dtype = found
    if found != dtype and not tensor.dtype.is_packed:
        found_shape = framework.elements_of(array)[0]
    if found_shape != shape:
        raise WrongResult(f"{name}: expected shape {list(shape)} but got {list(found_shape)}")
    if found != dtype and (shape != tensor.shape or not _may_cast(found, tensor, helper)):
        raise WrongResult(f"{name}: expected dtype {dtype} but got {found}")
    return array


def addresses_in(result: Any) -> set[int]:
    """Where the mutable arrays of a settled result lie."""
    if isinstance(result, (list, dict)):
        parts = result.values() if isinstance(result, dict) else result
        return {address for part in parts for address in addresses_in(part)}
    framework = framework_of(result)
    if framework is None or framework.immutable or not framework.is_plain(result):
        return set()
    return {framework.address_of(result)} - {0}


def store(arrays: Arrays, tensors: Mapping[str, Tensor], helper: str) -> None:
    """Off the clock."""
    targets = [tensors[name] for name in arrays]
    safe = {}
    for name, result in arrays.items():
        array = _checked(name, result, tensors[name], helper)
        framework = framework_of(array)
        assert framework is not None
        address = framework.address_of(array)
        # A view of a tensor that is about to be overwritten, as in `return b, a`.
        overlaps = any(0 <= address - target.address < target.span for target in targets)
        safe[name] = framework, framework.copy(array) if overlaps else array
    for name, (framework, array) in safe.items():
        framework.store(array, tensors[name])
