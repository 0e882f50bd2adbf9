"""The Python files that this process has loaded, for a later run to check."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from .imports import is_installed, is_standard


def file_of(module: object) -> str | None:
    """Without touching an attribute, which would load a lazy module."""
    with contextlib.suppress(AttributeError, KeyError):
        spec = object.__getattribute__(module, "__dict__")["__spec__"]
        if spec.has_location:
            return str(getattr(spec.loader, "archive", spec.origin))
    return None


# What a fork server has imported. Each worker would otherwise list thousands of files again.
_preloaded_modules: set[str] = set()
_preloaded_files: set[str] = set()


def note_preloaded() -> None:
    for name in sys.modules.keys() - _preloaded_modules:
        file, package = file_of(sys.modules[name]), sys.modules.get(name.partition(".")[0])
        home = os.path.dirname(file_of(package) or "")
        # The driver takes any file of an installed package for all of it.
        is_covered = "." in name and "-packages/" in home and (file or "").startswith(home + "/")
        if file and not is_covered and not is_standard(file):
            _preloaded_files.add(file)
        _preloaded_modules.add(name)


class LoadedFiles:
    """Also a finder that finds nothing, and notes where each import during a call has looked."""

    def __init__(self) -> None:
        self.unreported = list(_preloaded_files)
        self._folder = os.getcwd()
        self._reported: set[str] = set()
        self._modules: set[str] = set()
        self._module_count = 0
        self._looked_for: set[str] = set()

    def watch_imports(self) -> None:
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def stop_watching(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> None:
        if name in self._looked_for:
            return
        self._looked_for.add(name)
        last = name.rpartition(".")[2]
        for folder in sys.path if path is None else path:
            if path is None or not is_installed(Path(folder)):  # or its package covers it
                stem = os.path.join(folder, last)
                self.unreported += [f"{stem}.py", f"{stem}/__init__.py"]

    def take_new(self) -> set[str]:
        if len(sys.modules) != self._module_count:
            self._module_count = len(sys.modules)
            names = sys.modules.keys() - _preloaded_modules - self._modules
            self.unreported += filter(None, (file_of(sys.modules.get(name)) for name in names))
            self._modules |= names
        new = set()
        while self.unreported:
            file = os.path.join(self._folder, self.unreported.pop())
            if file not in self._reported and not is_standard(file):
                new.add(file)
        self._reported |= new
        return new
