"""The .pkl files of `kernelgate.check`: a header, and then named objects."""

from __future__ import annotations

import importlib
import linecache
import pickle
import sys
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

from .errors import Refusal


@dataclass
class Header:
    python: tuple[int, int] = sys.version_info[:2]
    path: list[str] = field(default_factory=list)  # import folders that it would not have
    imports: list[str] = field(default_factory=list)  # every module that the objects come from
    registering: list[str] = field(default_factory=list)  # modules that may define torch.ops
    libraries: list[str] = field(default_factory=list)  # and shared libraries that do
    cells: dict[str, list[str]] = field(default_factory=dict)  # source that is in no file


def read_header(file: Path) -> Header:
    with file.open("rb") as stream:
        return Header(**pickle.load(stream))


def import_pickled(file: Path) -> ModuleType:
    with file.open("rb") as stream:
        header = Header(**pickle.load(stream))
        if header.python != sys.version_info[:2]:
            made_by = ".".join(map(str, header.python))
            raise Refusal(f"it holds bytecode of Python {made_by}; name that one with --python")
        sys.path[:0] = header.path
        for name, lines in header.cells.items():
            linecache.cache[name] = (sum(map(len, lines)), None, lines, name)
        for name in header.registering:
            importlib.import_module(name)
        for library in header.libraries:
            importlib.import_module("torch").ops.load_library(library)
        module = ModuleType("_pickled")
        vars(module).update(pickle.load(stream), __file__=str(file))
    sys.modules.update(vars(module)["_modules"])
    return module
