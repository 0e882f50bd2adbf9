"""Puts calls into a folder that other threads and processes may be writing to as well."""

from __future__ import annotations

import contextlib
import fcntl
import json
import shutil
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .index import Index, Json
from .recording import Recording
from .snapshot import write_safetensors


@dataclass
class StagedCall:
    """Its tensors are on the disk, under a name that nothing refers to."""

    file: Path
    digest: str
    tensors: Json
    case: Json
    sides: list[str]
    kernels: Json


def _lines(content: Json) -> str:
    """A line for each case or call. `indent` would take Python's slow encoder."""

    def text_of(value: object) -> str:
        if isinstance(value, list):
            return "[\n  " + ",\n  ".join(map(json.dumps, value)) + "\n ]"
        return json.dumps(value)

    members = (f" {json.dumps(key)}: {text_of(value)}" for key, value in content.items())
    return "{\n" + ",\n".join(members) + "\n}\n"


def _temporary_in(folder: Path) -> Path:
    return folder / f".{uuid.uuid4().hex}.tmp"


class CaptureFolder:
    def __init__(self, path: Path, function: str, settings: Json) -> None:
        self.path = path
        self.case_files = {stem: path / f"{stem}.json" for stem in ("cases", "saved")}
        self._function = function
        self._settings = settings

    def stage(self, recording: Recording, kernels: Json) -> StagedCall:
        self.path.mkdir(parents=True, exist_ok=True)
        tensors = recording.tensors()
        records = {key: value.record() for key, value in tensors.items()}
        case = recording.case()
        file = _temporary_in(self.path)
        try:
            digest = write_safetensors(file, tensors, recording.metadata())
        except BaseException:
            file.unlink(missing_ok=True)
            raise
        return StagedCall(file, digest, records, case, list(recording.sides), kernels)

    def commit(self, calls: Sequence[StagedCall], skipped: Counter[str]) -> None:
        """Everything is written before anything is renamed, so a full disk changes nothing."""
        renames: dict[Path, Path] = {}
        try:
            with self._locked():
                index = Index(self.path, self._function)
                index.add_skipped(skipped)
                for call in calls:
                    renames[call.file] = self.path / self._add(index, call)
                for path, content in index.files().items():
                    target = path.resolve()
                    temporary = _temporary_in(target.parent)
                    renames[temporary] = target
                    temporary.write_text(_lines(content))
                    if target.exists():
                        shutil.copymode(target, temporary)
                for temporary, target in renames.items():
                    temporary.replace(target)
                self.case_files.update(index.case_files)
        finally:
            for temporary in (*renames, *(call.file for call in calls)):
                temporary.unlink(missing_ok=True)

    def _add(self, index: Index, call: StagedCall) -> str:
        name, file = index.add_call(call.digest, call.tensors)
        tensors = {
            key: entry if entry.get("role") == "output" else {**entry, "file": f"{file}:{key}"}
            for key, entry in call.case["tensors"].items()
        }
        case = {"name": name, **call.case, "tensors": tensors}
        index.add_case("cases", case, {**call.kernels, **self._settings})
        if call.sides:
            stored = {side: f"{file}:{side}" for side in call.sides}
            # Stored outputs answer only the stored inputs, and take no time worth measuring.
            defaults = {**self._settings, "probes": False, "timing": False}
            index.add_case("saved", {**case, **stored}, defaults)
        return file

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        with (self.path / ".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                yield
            finally:  # closing is not enough if another thread has forked meanwhile
                fcntl.flock(lock, fcntl.LOCK_UN)
