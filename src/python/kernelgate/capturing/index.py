"""The JSON files of a capture, which any number of processes and reruns add to."""

from __future__ import annotations

import hashlib
import itertools
import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]
_SCHEMA = "kernelgate.capture"


def _layered(under: Any, over: Any) -> Any:
    """As a case file lays a case over its defaults."""
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return {**under, **{key: _layered(under.get(key), value) for key, value in over.items()}}


def _first_usable(folder: Path, stem: str, is_ours: Callable[[Any], bool]) -> tuple[Path, Json]:
    """STEM.json, STEM_2.json and so on, until one is free or is a capture's."""
    for number in itertools.count(1):
        path = folder / (f"{stem}.json" if number == 1 else f"{stem}_{number}.json")
        try:
            content = json.loads(path.read_bytes())
            if is_ours(content):
                return path, content
        except FileNotFoundError:
            break
        except (ValueError, LookupError, TypeError, AttributeError):
            continue
    return path, {}


class Index:
    """Read it, change it and write `files` back, all under the folder's lock."""

    def __init__(self, folder: Path, function: str) -> None:
        self._folder = folder
        path, found = _first_usable(folder, "manifest", lambda file: file["schema"] == _SCHEMA)
        self._manifest: Json = {
            "schema": _SCHEMA,
            "schema_version": 1,
            "function": function,
            "manifest_sha256": "",
            "skipped": {},
            "defaults": {},
            "calls": [],
            **found,
        }
        self._names = {call["name"] for call in self._manifest["calls"]}
        self._files = {path: self._manifest}
        self.case_files: dict[str, Path] = {}

    def add_skipped(self, skipped: Counter[str]) -> None:
        self._manifest["skipped"] = Counter(self._manifest["skipped"]) + skipped

    def add_call(self, digest: str, tensors: Json) -> tuple[str, str]:
        """Returns the name of the call and of its file, which no other has."""
        names = (f"call_{number:04}" for number in itertools.count(len(self._names)))
        name = next(
            name
            for name in names
            if name not in self._names and not (self._folder / f"{name}.safetensors").exists()
        )
        self._names.add(name)
        file = f"{name}.safetensors"
        call = {"name": name, "file": file, "sha256": digest, "tensors": tensors}
        self._manifest["calls"].append(call)
        return name, file

    def add_case(self, stem: str, case: Json, defaults: Json) -> None:
        """Earlier cases keep their meaning, and a user's edits to the file stay."""
        file = self._case_file(stem, defaults)
        shared = file.setdefault("defaults", {})
        # What the captures so far have agreed on, whatever the user has made of it since.
        agreed = self._manifest["defaults"].setdefault(self.case_files[stem].name, dict(shared))
        for key in [key for key in agreed if agreed[key] != defaults.get(key)]:
            del agreed[key]
            if key in shared:
                moved = {key: shared.pop(key)}
                file["cases"] = [_layered(moved, earlier) for earlier in file["cases"]]
        own = {key: value for key, value in defaults.items() if key not in agreed}
        file["cases"].append(_layered(own, case))

    def files(self) -> dict[Path, Json]:
        """The manifest comes first, since it tells which case files are a capture's."""
        calls = self._manifest["calls"]
        listing = "".join(f"{call['sha256']}  {call['file']}\n" for call in calls)
        self._manifest["manifest_sha256"] = hashlib.sha256(listing.encode()).hexdigest()
        return self._files

    def _case_file(self, stem: str, defaults: Json) -> Json:
        if stem not in self.case_files:
            path, found = _first_usable(self._folder, stem, self._holds_a_call)
            if not found:
                self._manifest["defaults"].pop(path.name, None)
            self.case_files[stem] = path
            self._files[path] = found or {"defaults": dict(defaults), "cases": []}
        return self._files[self.case_files[stem]]

    def _holds_a_call(self, file: Json) -> bool:
        return any(case.get("name") in self._names for case in file["cases"])
