"""Imports the user's code from source, and at a git revision from the old tree alone."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

RESOURCES = Path(__file__).resolve().parents[3]
_NOT_THE_USERS = (
    *(f"{sysconfig.get_path(name)}/" for name in ("stdlib", "platstdlib")),
    *(f"{prefix}/lib/" for prefix in (sys.base_prefix, "/usr", "")),
    "/usr/lib64/",
    f"{RESOURCES}/",
)


def is_installed(file: Path) -> bool:
    """Whether it belongs to Python, the system, an installed package or kernelgate."""
    name = str(file)
    return name.startswith(_NOT_THE_USERS) or "/site-packages" in name or "/dist-packages" in name


@dataclass(frozen=True)
class OldTree:
    """A finder that sends to the old tree whatever any other finds in the work tree."""

    work_tree: Path
    root: Path

    def is_versioned(self, path: Path) -> bool:
        path = path.resolve()
        return (
            path.is_relative_to(self.work_tree)
            and not path.is_relative_to(self.root)
            and not is_installed(path)
        )

    def relocate(self, path: str | Path) -> Path:
        if not self.is_versioned(Path(path)):
            return Path(path)
        return self.root / Path(path).resolve().relative_to(self.work_tree)

    def refuse_work_tree_file(self, file: Path) -> None:
        if self.is_versioned(file):
            raise ImportError(
                f"the old code loads {file} from the work tree; find that file through __file__"
            )

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if path is None:  # editable installs and the user's own code add to it
            sys.path[:] = [str(self.relocate(entry)) for entry in sys.path]
        for finder in sys.meta_path:
            if finder is self or not hasattr(finder, "find_spec"):
                continue
            spec = finder.find_spec(name, path, target)
            if spec is not None:
                return self._old_spec(spec)
        return None

    def _old_spec(self, spec: ModuleSpec) -> ModuleSpec:
        if not spec.has_location or spec.origin is None:
            if spec.submodule_search_locations:  # a namespace package
                folders = [str(self.relocate(entry)) for entry in spec.submodule_search_locations]
                spec.submodule_search_locations = folders
            return spec
        if not self.is_versioned(Path(spec.origin)):
            return spec
        file = self.relocate(spec.origin)
        folder = file.parents[1] if file.stem == "__init__" else file.parent
        old = (
            importlib.util.spec_from_file_location(spec.name, file)
            if file.exists()
            else PathFinder.find_spec(spec.name, [str(folder)])
        )
        if old is None:
            raise ModuleNotFoundError(f"No module named {spec.name!r} yet", name=spec.name)
        return old


def compile_from_source(old_tree: OldTree | None) -> list[Path]:
    """Bypasses bytecode for the user's files, and returns a list that grows as they are loaded.

    Python trusts a .pyc whose source has the same size and was saved in the same second.
    """
    loaded: list[Path] = []
    with_bytecode = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        file = Path(loader.path)
        if is_installed(file):
            return with_bytecode(loader, name)
        if old_tree is not None:
            old_tree.refuse_work_tree_file(file)
        loaded.append(file.absolute())
        return compile(file.read_bytes(), loader.path, "exec", dont_inherit=True)

    SourceFileLoader.get_code = get_code  # type: ignore[assignment, method-assign]
    sys.dont_write_bytecode = False  # installed packages start faster with theirs
    return loaded


def import_file(file: Path) -> ModuleType:
    """As part of its package if it is in one, so that relative imports work."""
    parts = [] if file.stem == "__init__" else [file.stem]
    root = file.parent
    while (root / "__init__.py").exists() and root.name.isidentifier():
        parts.insert(0, root.name)
        root = root.parent
    sys.path.insert(0, str(root))
    if root != file.parent:
        sys.path.append(str(file.parent))
        if parts[0] not in sys.modules and "." not in file.stem:
            return importlib.import_module(".".join(parts))
    is_free = file.stem.isidentifier() and file.stem not in sys.modules
    spec = importlib.util.spec_from_file_location(file.stem if is_free else "_kernel", file)
    assert spec is not None and spec.loader is not None  # so for any .py file
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def import_target(
    target: str, path: list[Path], folder: Path, old_tree: OldTree | None
) -> ModuleType:
    """A file or a module. `folder` is the case file's."""
    nearby = [str(folder), os.getcwd()]
    if old_tree is not None:
        sys.meta_path.insert(0, old_tree)
    if target.endswith(".py"):
        sys.path[:] = [*map(str, path), *sys.path, *nearby]
        return import_file(Path(os.path.normpath(target)))
    sys.path[:0] = [*map(str, path), *nearby]
    return importlib.import_module(target)
