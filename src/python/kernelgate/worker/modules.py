"""Keeps kernels' imports apart in one interpreter, where two revisions have the same names."""

from __future__ import annotations

import io
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from .imports import is_installed
from .loaded import file_of


def _is_the_users(module: ModuleType) -> bool:
    if file := file_of(module):
        return not is_installed(Path(file))
    folders = vars(module).get("__path__", ()) if type(module) is ModuleType else ()
    return any(not is_installed(Path(folder)) for folder in folders)  # a namespace package


class Modules:
    """The user's modules, and all that decides how more are found and compiled."""

    def __init__(self) -> None:
        self._own: dict[str, ModuleType] = {}
        self._note_finders()

    def _note_finders(self) -> None:
        self._path, self._meta_path = list(sys.path), list(sys.meta_path)
        self._get_code, self._open_code = SourceFileLoader.get_code, io.open_code

    def put_aside(self, installed: set[str]) -> None:
        """`installed` has the names that are known to be no user's, and gains more."""
        self._note_finders()
        self._own = {}
        for name in sys.modules.keys() - installed:
            if _is_the_users(sys.modules[name]):
                self._own[name] = sys.modules.pop(name)
            else:
                installed.add(name)

    def bring_back(self) -> None:
        sys.modules.update(self._own)
        sys.path[:], sys.meta_path[:] = self._path, self._meta_path
        SourceFileLoader.get_code = self._get_code  # type: ignore[method-assign]
        io.open_code = self._open_code
