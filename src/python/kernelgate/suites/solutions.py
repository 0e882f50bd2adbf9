"""Loads a solution file of FlashInfer-Bench or SOL-ExecBench, which holds its own sources."""

from __future__ import annotations

import hashlib
import importlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from ..errors import Error
from ..frameworks import cuda
from ..worker.errors import Refusal
from ..worker.imports import import_file
from .files import Json, read_json

_HOST_SOURCES = (".c", ".cc", ".cpp", ".cxx")


@dataclass
class Solution:
    entry: Callable[..., Any]
    definition: str | None = None
    takes_outputs: bool | None = None  # if it does not say, its signature does

    def __call__(self, *arguments: Any) -> Any:
        return self.entry(*arguments)


def _unpacked(file: Path, sources: list[Json]) -> Path:
    """In a folder named for its content, where a compiler's work also lasts."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "kernelgate/solutions")
    folder = cache / f"solution_{hashlib.sha256(file.read_bytes()).hexdigest()[:24]}"
    if folder.exists():
        return folder
    cache.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(dir=cache)).resolve()
    try:
        for source in sources:
            if not (path := (draft / source["path"]).resolve()).is_relative_to(draft):
                raise Refusal(f"the source {source['path']} would lie outside the solution")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(source["content"].encode())
        if not folder.exists():
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return folder


def _compiled(folder: Path, content: Json) -> Any:
    spec, name = content["spec"], folder.name
    files = [folder / source["path"] for source in content["sources"]]
    host = [str(file) for file in files if file.suffix in _HOST_SOURCES]
    device = [str(file) for file in files if file.suffix == ".cu"]
    if device and not cuda.is_in_use:
        raise Refusal("it has CUDA sources, so it needs a card and --device cuda")
    given = spec.get("compile_options") or {}
    options = {
        "extra_cflags": given.get("cflags"),
        "extra_cuda_cflags": given.get("cuda_cflags"),
        "extra_ldflags": given.get("ld_flags"),
        "extra_include_paths": [str(folder)],
    }
    # Each suite has its own default, and its own key for the language.
    if (spec.get("binding") or ("torch" if "languages" in spec else "tvm-ffi")) == "torch":
        extensions = importlib.import_module("torch.utils.cpp_extension")
        return extensions.load(name, host + device, **options)
    library = importlib.import_module("tvm_ffi.cpp").build(
        name, cpp_files=host, cuda_files=device, **options
    )
    return importlib.import_module("tvm_ffi").load_module(library)


def import_solution(file: Path) -> ModuleType:
    try:
        content = read_json(file)
        spec, folder = content["spec"], _unpacked(file, content["sources"])
        entry_file, _, function = spec["entry_point"].rpartition("::")
    except Error as error:
        raise Refusal(str(error)) from None
    except (KeyError, TypeError) as error:
        raise Refusal(f'expected a solution, with "spec" and "sources": {error!r}') from None
    takes_outputs = spec.get("destination_passing_style")
    if entry_file.endswith(".py"):
        sys.path.insert(0, str(folder))
        (folder / entry_file).with_name("__init__.py").touch()  # its imports may be relative
        entry = getattr(import_file(folder / entry_file), function)
    else:
        entry, takes_outputs = (
            getattr(_compiled(folder, content), function),
            takes_outputs is not False,
        )
    solution = Solution(entry, content.get("definition"), takes_outputs)
    module = ModuleType("_solution")
    vars(module).update({"run": solution, function: solution, "__file__": str(file)})
    return module
