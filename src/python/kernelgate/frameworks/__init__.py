"""The array libraries. A new one is a module here and a row of ARRAY_TYPES."""

from __future__ import annotations

import functools
import importlib
import sys

from .base import Framework

ARRAY_TYPES = {
    "torch": ("Tensor",),
    "jax": ("Array",),
    "mlx.core": ("array",),
    "numpy": ("ndarray", "generic"),
}


@functools.cache
def framework_named(name: str) -> Framework:
    framework: Framework = importlib.import_module(f".{name}_arrays", __name__).FRAMEWORK
    return framework


def framework_of(value: object) -> Framework | None:
    """The library whose array this is. It imports none that is not already in use."""
    for name, types in ARRAY_TYPES.items():
        module = sys.modules.get(name)
        if module is not None and isinstance(value, tuple(getattr(module, t) for t in types)):
            return framework_named(name.partition(".")[0])
    return None
