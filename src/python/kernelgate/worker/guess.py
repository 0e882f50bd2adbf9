"""Which framework's arrays a kernel expects, where its case does not say."""

from __future__ import annotations

import dis
import functools
import inspect
import re
import sys
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

from .imports import is_installed

# In order of preference: code written for the others often uses NumPy on the side.
_PACKAGES = {
    "torch": {"torch", "triton"},
    "jax": {"jax", "jaxlib", "jnp"},
    "numpy": {"numpy", "np", "ml_dtypes", "scipy", "numba"},
}
_TORCH_METHODS = re.compile(
    r"(copy|add|sub|mul|div|zero|fill)_|float|to|contiguous|unsqueeze|permute|masked_fill|data_ptr"
)


def _first_of(packages: Iterable[str]) -> str | None:
    roots = {name.partition(".")[0] for name in packages}
    return next((name for name, known in _PACKAGES.items() if roots & known), None)


def _annotated(signature: inspect.Signature) -> Iterator[str]:
    for parameter in signature.parameters.values():
        yield from re.findall(r"\w+", str(parameter.annotation))


class _Walk:
    """The packages that a callable reaches, through the user's functions and its own package's."""

    def __init__(self, entry: object) -> None:
        self._seen: set[int] = set()
        self._home = _package_of(entry)

    def used_by(self, value: object) -> Iterator[str]:
        if id(value) in self._seen:
            return
        self._seen.add(id(value))
        if isinstance(value, ModuleType):
            yield value.__name__
        elif isinstance(value, functools.partial):
            yield from self.used_by(value.func)
        elif isinstance(value, FunctionType) and self._is_followed(value):
            scope = {**value.__globals__, **inspect.getclosurevars(value).nonlocals}
            yield from self._used_by_code(value.__code__, scope)
        elif inspect.ismethod(value):
            yield from self.used_by(value.__func__)
        elif callable(value) and not isinstance(value, (type, FunctionType)):
            yield from self.used_by(type(value).__call__)
            yield from _defined_in(value)
        else:
            yield from _defined_in(value)

    def _is_followed(self, function: FunctionType) -> bool:
        if not is_installed(Path(function.__code__.co_filename)):
            return True
        return _package_of(function) == self._home and _first_of([self._home]) is None

    def _used_by_code(self, code: CodeType, scope: dict[str, object]) -> Iterator[str]:
        for step in dis.get_instructions(code):
            if step.opname == "IMPORT_NAME":
                yield step.argval
            elif step.opname in ("LOAD_GLOBAL", "LOAD_DEREF") and step.argval in scope:
                yield from self.used_by(scope[step.argval])
            elif step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                if _TORCH_METHODS.fullmatch(step.argval):
                    yield "torch"
            elif isinstance(step.argval, CodeType):
                yield from self._used_by_code(step.argval, scope)


def _package_of(value: object) -> str:
    return str(getattr(value, "__module__", "")).partition(".")[0]


def _defined_in(value: object) -> Iterator[str]:
    yield from (base.__module__ for base in type(value).__mro__)
    yield str(getattr(value, "__module__", ""))


def guess_framework(
    function: object, signature: inspect.Signature, imported: set[str], on_cuda: bool
) -> str:
    """By its annotations, else by what its code uses, else by what its files import."""
    used = _first_of(_Walk(function).used_by(function))
    if used == "numpy" and on_cuda:  # it may serve only for a constant
        used = None
    usual = "torch" if on_cuda or find_spec("numpy") is None else "numpy"
    return _first_of(_annotated(signature)) or used or _first_of(imported) or usual


def uses_triton(imported: set[str]) -> bool:
    """Whether the kernel's files, or a library of kernels that they import, import Triton."""
    packages = {name.partition(".")[0] for name in imported} - {"torch"}
    triton = sys.modules.get("triton")
    if triton is None or "triton" in packages:
        return "triton" in packages
    return any(
        name.partition(".")[0] in packages and vars(module).get("triton") is triton
        for name, module in sys.modules.copy().items()
        if type(module) is ModuleType
    )
