"""Which framework's arrays a kernel expects, where its case does not say."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from types import ModuleType
from typing import Any

# In order of preference: code written for the others often uses NumPy on the side.
_PACKAGES = {
    "torch": {"torch", "triton"},
    "jax": {"jax", "jaxlib", "jnp"},
    "mlx": {"mlx", "mx"},
    "numpy": {"numpy", "np", "ml_dtypes", "scipy", "numba"},
}


def _first_of(packages: Iterable[str]) -> str | None:
    roots = {name.partition(".")[0] for name in packages}
    return next((name for name, known in _PACKAGES.items() if roots & known), None)


def _annotated(signature: inspect.Signature) -> Iterator[str]:
    for parameter in signature.parameters.values():
        yield from re.findall(r"\w+", str(parameter.annotation))


def _named_imports(kernel: Any) -> Iterator[str]:
    """The imports that its own body names, and those that its class is built on."""
    if not inspect.isfunction(kernel):
        kind = kernel if inspect.isclass(kernel) else type(kernel)
        yield from (base.__module__ for base in kind.__mro__)
        kernel = getattr(kernel, "func", None) or getattr(kernel, "__func__", kind.__call__)
    if not inspect.isfunction(kernel):
        return
    for name in kernel.__code__.co_names:
        value = kernel.__globals__.get(name)
        if isinstance(value, ModuleType):
            yield value.__name__
        elif value is not None:
            yield str(getattr(value, "__module__", ""))
            yield type(value).__module__


def guess_framework(
    kernel: object, signature: inspect.Signature, imported: set[str], on_cuda: bool
) -> str:
    """By its annotations, else by the imports that it names, else by those of its files."""
    named = _first_of(_named_imports(kernel))
    if named == "numpy" and on_cuda:  # it may serve only for a constant
        named = None
    usual = "torch" if on_cuda or find_spec("numpy") is None else "numpy"
    return _first_of(_annotated(signature)) or named or _first_of(imported) or usual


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
