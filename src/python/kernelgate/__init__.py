"""Checks kernels from Python, captures calls to replay, and runs kernels for the command."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .api.check import assert_correct, check
    from .api.result import Finding, Result
    from .capturing.attention import translate_sdpa
    from .capturing.capture import Capture, capture
    from .capturing.op_call import NotReplayable, OpCall
    from .errors import Error

__all__ = [
    "Capture",
    "Error",
    "Finding",
    "NotReplayable",
    "OpCall",
    "Result",
    "assert_correct",
    "capture",
    "check",
    "translate_sdpa",
]

pytest_plugins = ["kernelgate.pytest_plugin"]

_MODULES = {
    "Capture": "capturing.capture",
    "NotReplayable": "capturing.op_call",
    "OpCall": "capturing.op_call",
    "Error": "errors",
    "Finding": "api.result",
    "Result": "api.result",
    "assert_correct": "api.check",
    "check": "api.check",
    "capture": "capturing.capture",
    "translate_sdpa": "capturing.attention",
}


def __getattr__(name: str) -> object:
    """Imports on first use, since every worker imports this package and needs none of these."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)
