"""Finds the user's function, and what belongs with it."""

from __future__ import annotations

import argparse
import difflib
import functools
import inspect
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from ..frameworks import cuda, framework_named
from ..frameworks.base import Framework
from .arguments import Function
from .classes import ClassKernel
from .errors import Refusal
from .guess import guess_framework, uses_triton
from .imports import OldTree, compile_from_source, import_target
from .sources import follow_imports, mapped_libraries


@dataclass
class Settings:
    folder: Path
    path: list[Path]
    framework: str | None
    on_cuda: bool
    old_tree: OldTree | None
    helper: str  # "reference", "generate" or "canonicalize"; empty for either side
    wants_interpreter: bool  # Triton's, at the user's own wish
    adapter: str | None


def read_settings(words: Sequence[str], helper: str) -> Settings:
    parser = argparse.ArgumentParser()
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--path", type=Path, action="append", default=[])
    parser.add_argument("--framework")
    parser.add_argument("--adapter")
    parser.add_argument("--cuda", action="store_true")
    parser.add_argument("--work-tree", type=Path)
    parser.add_argument("--old-tree", type=Path)
    options = parser.parse_args(words)
    old_tree = OldTree(options.work_tree, options.old_tree) if options.old_tree else None
    interprets = os.environ.get("TRITON_INTERPRET") == "1"
    return Settings(
        options.folder,
        options.path,
        options.framework,
        options.cuda,
        old_tree,
        helper,
        interprets,
        options.adapter,
    )


def set_environment(settings: Settings) -> None:
    """Before any framework is imported."""
    if settings.on_cuda:  # two workers share the card
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    else:
        os.environ.setdefault("TRITON_INTERPRET", "1")
        os.environ.setdefault("JAX_PLATFORMS", "cpu")


@dataclass
class Kernel:
    function: Function
    prepare: Function | None
    release: Any
    framework: Framework
    framework_is_guessed: bool
    uses_triton: bool
    sources: set[Path]


def _lookup(module: ModuleType, symbol: str) -> Any:
    try:
        return functools.reduce(getattr, symbol.split("."), module)
    except AttributeError:
        return None


def _no_symbol(module: ModuleType, symbol: str, target: str) -> Refusal:
    names = [name for name, value in vars(module).items() if callable(value) and name[0] != "_"]
    listed = difflib.get_close_matches(symbol, names, n=20, cutoff=0)
    return Refusal(
        f'no symbol "{symbol}" in {target}; it has: {", ".join(listed) or "no function"}'
    )


def _import(target: str, symbol: str, settings: Settings) -> ModuleType:
    try:
        return import_target(target, settings.path, settings.folder, settings.old_tree)
    except ModuleNotFoundError as error:
        if not f"{target}.".startswith(f"{error.name}."):
            raise
        if settings.old_tree is not None:  # the driver reads "no symbol" as absent
            raise Refusal(f'no symbol "{symbol}": {target} is not in that revision') from None
        raise Refusal(
            f'no module named {error.name}; install it, or name its folder in "path"'
        ) from None


def _find(target: str, symbol: str, settings: Settings) -> tuple[ModuleType, Any]:
    module = _import(target, symbol, settings)
    found = _lookup(module, symbol)
    if found is None:
        raise _no_symbol(module, symbol, target)
    if not callable(found):
        raise Refusal(f"expected {symbol} to be a function but got {type(found).__name__}")
    return module, found


def _as_function(symbol: str, kernel: Any) -> Function:
    if isinstance(kernel, Function):
        return kernel
    is_class = inspect.isclass(kernel) and any("__call__" in vars(base) for base in kernel.__mro__)
    return ClassKernel(symbol, kernel) if is_class else Function(symbol, kernel)


def load_kernel(target: str, symbol: str, settings: Settings, all_files: list[str]) -> Kernel:
    """`all_files` gains each Python file that is loaded, now or later."""
    libraries_before = mapped_libraries()
    loaded = compile_from_source(settings.old_tree, all_files)
    cuda.is_in_use = settings.on_cuda
    module, found = _find(target, symbol, settings)
    modules, kernel = [module], found
    if settings.adapter is not None:
        home, _, name = settings.adapter.rpartition(":")
        adapting, adapter = _find(home, name, settings)
        modules, kernel = [module, adapting], adapter(found)
    function = _as_function(symbol, kernel)

    libraries = mapped_libraries() - libraries_before
    if settings.old_tree is not None:
        for library in libraries:
            settings.old_tree.refuse_work_tree_file(library)
    # Even installed ones.
    own_files = [Path(file) for each in modules if (file := getattr(each, "__file__", None))]
    sources, imported = follow_imports([*loaded, *own_files])
    sources |= libraries

    prepare = _lookup(module, f"{symbol}_prepare")
    framework = settings.framework or guess_framework(
        found, function.signature, imported | {module.__name__}, settings.on_cuda
    )
    if settings.on_cuda and not framework_named(framework).has_cuda():
        raise Refusal(f"the {framework} of {sys.executable} cannot use this card, or its driver")
    return Kernel(
        function=function,
        prepare=Function(f"{symbol}_prepare", prepare) if callable(prepare) else None,
        release=_lookup(module, f"{symbol}_release"),
        framework=framework_named(framework),
        framework_is_guessed=settings.framework is None,
        uses_triton=framework == "torch" and uses_triton(imported),
        sources=sources,
    )
