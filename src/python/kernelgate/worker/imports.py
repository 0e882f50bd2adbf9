"""Imports the user's code from source, and at a git revision from the old tree alone."""

from __future__ import annotations

import csv
import functools
import importlib
import importlib.util
import io
import json
import os
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import IO
from urllib.parse import unquote, urlparse

from .pickled import import_pickled

RESOURCES = Path(__file__).resolve().parents[3]
_STANDARD = tuple(f"{sysconfig.get_path(name)}/" for name in ("stdlib", "platstdlib"))
_NOT_THE_USERS = (
    *_STANDARD,
    *(f"{prefix}/lib/" for prefix in (sys.base_prefix, "/usr", "")),
    "/usr/lib64/",
    f"{RESOURCES}/",
)
_get_code_with_bytecode = SourceFileLoader.get_code


def is_installed(file: Path | str) -> bool:
    """Whether it belongs to Python, the system, an installed package or kernelgate."""
    return str(file).startswith(_NOT_THE_USERS) or _is_in_a_package(str(file))


def is_standard(file: str) -> bool:
    """Whether it comes with the interpreter."""
    return file.startswith(_STANDARD) and not _is_in_a_package(file)


def _is_in_a_package(file: str) -> bool:
    return "/site-packages" in file or "/dist-packages" in file


@functools.cache
def _local_installs(site: Path) -> dict[str, Path]:
    """Each file that `pip install FOLDER` has copied there, with that folder."""
    sources = {}
    for origin in site.glob("*.dist-info/direct_url.json"):
        told = json.loads(origin.read_bytes())
        if "dir_info" in told and not told["dir_info"].get("editable"):
            source = Path(unquote(urlparse(told["url"]).path)).resolve()
            record = origin.with_name("RECORD").read_text(encoding="utf-8")
            sources.update({row[0]: source for row in csv.reader(record.splitlines()) if row})
    return sources


def _installed_from(name: str, file: Path) -> Path | None:
    if "." in name or not _is_in_a_package(str(file)):
        return None
    site = file.parents[1] if file.stem == "__init__" else file.parent
    return _local_installs(site).get(str(file.relative_to(site)))


@dataclass(frozen=True)
class OldTree:
    """A finder that sends to the old tree whatever any other finds in the work tree."""

    work_tree: Path
    root: Path
    kernel_packages: set[str] = field(default_factory=set)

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

    def may_hold(self, package: str, file: Path) -> bool:
        """Whether the package comes from the work tree, in place or as an installed copy."""
        source = _installed_from(package, file)
        return self.is_versioned(file) or bool(source and source.is_relative_to(self.work_tree))

    def _refuse_installed_copy(self, name: str, file: Path) -> None:
        """Both sides would import it, which is right only for a vendored dependency."""
        source = _installed_from(name, file)
        is_the_kernels = (
            source and source.is_relative_to(self.work_tree) and name in self.kernel_packages
        )
        if source == self.work_tree or is_the_kernels:
            raise ImportError(
                f"{name} was installed from the work tree, so the old code would import today's; "
                "install it with pip install -e"
            )

    def _old_spec(self, spec: ModuleSpec) -> ModuleSpec:
        if not spec.has_location or spec.origin is None:
            if spec.submodule_search_locations:  # a namespace package
                folders = [str(self.relocate(entry)) for entry in spec.submodule_search_locations]
                spec.submodule_search_locations = folders
            return spec
        if not self.is_versioned(Path(spec.origin)):
            self._refuse_installed_copy(spec.name, Path(spec.origin))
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


def _outran_its_bytecode(file: str) -> bool:
    """Python trusts a .pyc as long as its source keeps its size and the second of its mtime."""
    try:
        source, bytecode = os.stat(file), os.stat(importlib.util.cache_from_source(file))
    except OSError:
        return False
    # Unpacking an image touches both, a moment apart and in either order.
    was_unpacked = bytecode.st_ctime - bytecode.st_mtime > 1
    return source.st_ctime - bytecode.st_ctime > (1 if was_unpacked else 0)


def compile_from_source(old_tree: OldTree | None, all_files: list[str]) -> list[Path]:
    """Bypasses bytecode for the user's files, and returns a list that grows as they are loaded."""
    loaded: list[Path] = []

    def note(path: str) -> None:
        file = Path(path).absolute()
        all_files.append(str(file))
        if not is_installed(file):
            if old_tree is not None:
                old_tree.refuse_work_tree_file(file)
            loaded.append(file)

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        note(loader.path)
        if is_installed(Path(loader.path)) and not _outran_its_bytecode(loader.path):
            return _get_code_with_bytecode(loader, name)
        return compile(Path(loader.path).read_bytes(), loader.path, "exec", dont_inherit=True)

    def open_code(path: str) -> IO[bytes]:
        note(path)
        return open(path, "rb")

    io.open_code = open_code  # runpy reads through it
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
        old_tree.kernel_packages.add(target.partition(".")[0])
    if target.endswith((".py", ".json")):
        sys.path[:] = dict.fromkeys([*map(str, path), *sys.path, *nearby])
        file = Path(os.path.normpath(target))
        if file.suffix == ".py":
            return import_file(file)
        from ..suites.solutions import import_solution  # it imports this module

        return import_solution(file)
    sys.path[:0] = [*map(str, path), *nearby]
    if target.endswith(".pkl"):
        return import_pickled(Path(target))
    return importlib.import_module(target)
