"""Runs Python kernels for the kernelgate command, and captures calls for it to replay."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .capturing.attention import translate_sdpa
    from .capturing.capture import Capture, capture
    from .capturing.op_call import NotReplayable, OpCall

__all__ = ["Capture", "NotReplayable", "OpCall", "capture", "translate_sdpa"]

_MODULES = {
    "Capture": "capturing.capture",
    "NotReplayable": "capturing.op_call",
    "OpCall": "capturing.op_call",
    "capture": "capturing.capture",
    "translate_sdpa": "capturing.attention",
}


def __getattr__(name: str) -> object:
    """Imports on first use, since every worker imports this package and needs none of these."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)
