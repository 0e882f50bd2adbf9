"""Which packages can be imported ahead of a kernel without changing what it does."""

from __future__ import annotations

import ast
import contextlib
import os
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path

from .imports import is_standard
from .kernel import Settings
from .pickled import read_header

# A backward pass or a traced softmax imports it, which takes a second.
_SYMBOLIC = "torch.fx.experimental.symbolic_shapes"
# In the order of importing. None of them opens a device, or keeps a thread that a fork would lose.
PACKAGES = ("numpy", "torch", _SYMBOLIC, "triton", "jax", "torch._dynamo")
_NEEDS = {"torch": "numpy", "jax": "numpy", "torch._dynamo": "torch"}


def _file_of(dotted: str, search: list[str]) -> Path | None:
    origin = None
    for part in dotted.split("."):
        if (spec := PathFinder.find_spec(part, search)) is None:
            return None
        origin, search = spec.origin, list(spec.submodule_search_locations or ())
    return Path(origin) if origin else None


def _first_imports(module: str, file: Path | None, search: list[str], depth: int) -> Iterator[str]:
    """Those that come before any code that could set a variable for them."""
    if (package := module.partition(".")[0]) in PACKAGES:
        yield package
    if package in PACKAGES or file is None or file.suffix != ".py" or depth == 0:
        return
    for statement in ast.parse(file.read_bytes()).body:
        if isinstance(statement, ast.Import):
            names = [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and statement.module and not statement.level:
            names = [statement.module]
        elif isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
            continue
        else:
            return
        for name in names:
            package = name.partition(".")[0]
            home = _file_of(package, search)
            if package in sys.builtin_module_names or (home and is_standard(str(home))):
                continue
            yield from _first_imports(name, _file_of(name, search), search, depth - 1)
            if package not in PACKAGES:
                return


def _imported_first(target: str, search: list[str]) -> set[str]:
    if target.endswith(".pkl"):  # it was made where they had all been imported
        imports = set(read_header(Path(target)).imports)
        return imports | {_SYMBOLIC} if "torch" in imports else imports
    if target.endswith(".py"):
        return set(_first_imports("", Path(target), search, 4))
    return set(_first_imports(target, _file_of(target, search), search, 4))


def _is_the_usual_one(package: str, nearby: list[str], settings: Settings) -> bool:
    top = package.partition(".")[0]
    file = _file_of(top, sys.path)
    if file is None or _file_of(top, nearby) not in (None, file):
        return False
    return settings.old_tree is None or not settings.old_tree.may_hold(top, file)


def _libraries_of(target: str, nearby: list[str], settings: Settings) -> list[str]:
    """One more step, with the other installed modules that a pickled function comes from."""
    # Such a library may open the card, and a child cannot use what its parent has.
    if not target.endswith(".pkl") or settings.on_cuda:
        return []
    names = [
        name
        for name in read_header(Path(target)).imports
        if (top := name.partition(".")[0]) not in (*PACKAGES, __name__.partition(".")[0])
        and "-packages/" in str(_file_of(top, sys.path))
        and _is_the_usual_one(top, nearby, settings)
    ]
    return [" ".join(names)] if names else []


def packages_to_preload(target: str, settings: Settings) -> list[str]:
    """In steps, each of which has one name or several with spaces between them."""
    nearby = [*map(str, (*settings.path, Path(target).parent, settings.folder)), os.getcwd()]
    with contextlib.suppress(Exception):  # loading it will say what is wrong
        nearby += read_header(Path(target)).path if target.endswith(".pkl") else []
        wanted = _imported_first(target, [*nearby, *sys.path])
        if target.endswith(".json") and settings.framework:  # its suite has imported that first
            wanted.add(settings.framework)
        for package in reversed(PACKAGES):
            if package in wanted and package in _NEEDS:
                wanted.add(_NEEDS[package])
        if settings.on_cuda:  # it may ask about cards, and a child cannot use what its parent has
            wanted.discard("torch._dynamo")
        packages = [package for package in PACKAGES if package in wanted]
        if all(_is_the_usual_one(package, nearby, settings) for package in packages):
            return packages + _libraries_of(target, nearby, settings)
    return []
