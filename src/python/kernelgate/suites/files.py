"""What the suites' readers share: JSON with places for errors, and what an import gives."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import Error

Json = dict[str, Any]


class Skip(Exception):
    """Why a problem cannot be judged."""


@dataclass
class Imported:
    cases: list[Json] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)  # by their paths in the folder

    def unused_name(self, name: str) -> str:
        taken = {case["name"] for case in self.cases}
        names = (name, *(f"{name}_{copy}" for copy in range(2, len(taken) + 3)))
        return next(each for each in names if each not in taken)

    def add_file(self, folder: str, stem: str, content: bytes) -> str:
        stem = "".join(each if each.isalnum() or each in "_-" else "_" for each in stem)
        while self.files.setdefault(path := f"{folder}/{stem}.py", content) != content:
            stem += "_"
        return path

    def skip(self, name: str, reason: object) -> None:
        self.cases.append({"name": self.unused_name(name), "op": "custom", "skip": str(reason)})


def _text_of(file: Path) -> str:
    data = file.read_bytes()
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise Error(f"{file}: {error}") from None


def _parsed(text: str, file: Path, lines_before: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise Error(f"{file}:{lines_before + error.lineno}:{error.colno}: {error.msg}") from None


def read_json(file: Path) -> Any:
    return _parsed(_text_of(file), file, 0)


def read_lines(file: Path) -> dict[int, Any]:
    """By line number."""
    lines = enumerate(_text_of(file).split("\n"))
    return {index + 1: _parsed(line, file, index) for index, line in lines if line.strip()}
