"""Fills the gaps in Triton's interpreter, so that a kernel is not blamed for them."""

from __future__ import annotations

import importlib.util
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from ..abi import INTERPRETED_NOTE, Tensor

# Loop counters are Python's numbers there, and tensors once they are compiled.
_PLAIN_NUMBER = re.compile(r"'(int|float|bool)' object has no attribute '(to|dtype|type|shape)'")


class Gap(NotImplementedError):
    """The interpreter cannot compute this as a card would."""


class CurrentCall:
    """The harness's call, as far as the interpreter needs it."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.tensors: Iterable[Tensor] = ()
        self.note: Callable[[str, object], None] | None = None

    def report_launch(self) -> None:
        """So that the call is not timed. To import Triton is no sign that it is used."""
        if self.note is not None:
            self.note(INTERPRETED_NOTE, True)

    def digest(self) -> int:
        """Tells one call's inputs from another's."""
        inputs = (each for each in self.tensors if each.role == "input" and not each.on_cuda)
        return sum(zlib.crc32(each.host_bytes()) for each in inputs if each.span)


CALL = CurrentCall()


def gap_behind(error: BaseException) -> str:
    """What the interpreter lacks, if that has caused the error."""
    cause, is_inside = error, False
    while type(cause).__name__ == "InterpreterError" and cause.__cause__ is not None:
        cause, is_inside = cause.__cause__, True
    is_number = isinstance(cause, AttributeError) and _PLAIN_NUMBER.search(str(cause))
    if isinstance(cause, Gap) or (
        is_inside and (isinstance(cause, NotImplementedError) or is_number)
    ):
        return f"Triton's interpreter cannot run it, so it needs a GPU: {cause}"
    return ""


def _fill_gaps() -> None:
    if os.environ.get("TRITON_INTERPRET") == "1" and importlib.util.find_spec("torch"):
        importlib.import_module(".arithmetic", __name__)
        importlib.import_module(".libdevice", __name__)


class _AfterImport:
    """A finder that fills them before the kernel's file can take any name from Triton."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "triton" or self not in sys.meta_path:
            return None
        place = sys.meta_path.index(self)
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        sys.meta_path.insert(place, self)
        loader: Any = spec and spec.loader
        if loader is not None:
            execute = loader.exec_module

            def exec_module(module: ModuleType) -> None:
                execute(module)
                _fill_gaps()

            loader.exec_module = exec_module
        return spec


def fill_gaps_on_import() -> None:
    sys.meta_path.insert(0, _AfterImport())
