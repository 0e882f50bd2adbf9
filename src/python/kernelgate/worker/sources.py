"""The files behind a kernel, including those that it imports only once it is called."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder
from pathlib import Path

from .imports import is_installed
from .pickled import read_header


def mapped_libraries() -> set[Path]:
    """The user's own shared libraries in this process."""
    lines = os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines()
    files = {line[line.index("/") :] for line in lines if " r-xp " in line and "/" in line}
    return {Path(file) for file in files if not is_installed(file) and os.path.isfile(file)}


def _imports_in(file: Path) -> Iterator[tuple[str, list[str] | None]]:
    """Dotted names, each with the folder that it is relative to, if any."""
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError, OSError):
        return  # importing it will say so
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = [str(file.joinpath(*[".."] * node.level).resolve())] if node.level else None
            prefix = f"{node.module}." if node.module else ""
            yield from ((prefix + alias.name, start) for alias in node.names)


def _files_of(dotted: str, search: list[str] | None) -> Iterator[Path]:
    for part in dotted.split("."):
        spec = PathFinder.find_spec(part, search)
        if spec is None or (spec.origin and is_installed(Path(spec.origin))):
            return
        if spec.origin:
            yield Path(spec.origin)
            search = list(spec.submodule_search_locations or ())
        elif search is None:  # a namespace package
            search = list(spec.submodule_search_locations or ())
        else:
            search = [os.path.join(folder, part) for folder in search]


def follow_imports(files: Iterable[Path]) -> tuple[set[Path], set[str]]:
    """These files with the user's files that they import, and every module that they name."""
    found: set[Path] = set()
    modules: set[str] = set()
    pending = list(files)
    while pending:
        file = pending.pop()
        if file in found:
            continue
        found.add(file)
        if file.suffix == ".pkl":
            modules.update(read_header(file).imports)
        if file.suffix != ".py":
            continue
        for dotted, start in _imports_in(file):
            modules.add(dotted)
            pending.extend(_files_of(dotted, start))
    return found, modules
