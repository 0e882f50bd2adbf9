"""Finds a definition's workloads, and their tensors' files."""

from __future__ import annotations

import functools
import json
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..dtypes import DType
from ..errors import Error
from .files import Json, Skip, read_lines

_MOST_HEADER_BYTES = 100 << 20


@dataclass
class Workload:
    file: Path
    line: int
    definition: str | None  # FlashInfer-Bench names it; in SOL-ExecBench it lies beside
    content: Json

    def blob(self, name: str, shape: list[int], dtype: DType) -> tuple[Path, str]:
        """Its path starts from the top of the data set, which is some folder above."""
        entry = self.content["inputs"][name]
        places = (folder / entry["path"] for folder in self.file.absolute().parents)
        file = next((each for each in places if each.is_file()), None)
        if file is None:
            raise Skip(f"the blob for {name} is missing: {entry['path']}")
        with file.open("rb") as stream:
            (length,) = struct.unpack("<Q", stream.read(8).ljust(8, b"\xff"))
            if length > min(_MOST_HEADER_BYTES, file.stat().st_size - 8):
                raise Skip(f"the blob for {name} is no safetensors file; Git LFS may still hold it")
            stored = json.loads(stream.read(length)).get(entry["tensor_key"], {})
        if (stored.get("shape"), stored.get("dtype")) != (shape, dtype.safetensors_name):
            raise Skip(f"{entry['path']} has no {entry['tensor_key']} of {dtype.name} {shape}")
        if 8 + length + stored["data_offsets"][1] > file.stat().st_size:
            raise Skip(f"the blob for {name} is cut short: {entry['path']}")
        return file, entry["tensor_key"]


@functools.cache
def _read(file: Path) -> list[Workload]:
    found = []
    for line, entry in read_lines(file).items():
        if not isinstance(entry, dict):
            raise Error(f"{file}:{line}: expected an object")
        content = entry.get("workload", entry)
        if isinstance(content, dict) and "axes" in content:
            found.append(Workload(file, line, entry.get("definition"), content))
    return found


class Workloads:
    def __init__(self, given: Sequence[Path]) -> None:
        self._given = given

    def of(self, name: str, definition: Path) -> list[Workload]:
        folder = definition.resolve().parent
        near = sorted(folder.glob("*.jsonl"))
        for above in (folder, *folder.parents):
            if above.name == "definitions":
                near += sorted(
                    f for f in above.parent.glob("workloads/**/*.jsonl") if f.stem == name
                )
        return self._among(self._given, name, folder) or self._among(near, name, folder)

    def _among(self, files: Sequence[Path], name: str, folder: Path) -> list[Workload]:
        by_id: dict[str, Workload] = {}
        for workload in (each for file in files for each in _read(file)):
            home = workload.file.resolve().parent
            is_its = home == folder or (len(files) == 1 and not any(home.glob("definition*.json")))
            if workload.definition == name or (workload.definition is None and is_its):
                by_id.setdefault(json.dumps(workload.content, sort_keys=True), workload)
        return list(by_id.values())
