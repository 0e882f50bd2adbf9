"""`kernelgate import`: tells each file's kind from its content, and writes the folder."""

from __future__ import annotations

import contextlib
import hashlib
import json
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..errors import Error
from .definition_cases import add_definition
from .files import Imported, Json, read_json
from .workloads import Workloads

_PROBLEM = (rb"^class Model\b", rb"^def get_inputs\b")


def _in_natural_order(file: Path) -> list[str]:
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", str(file))]


def _files_in(path: Path, output: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    own = [(output / name).resolve() for name in ("problems", "references", "cases.json")]
    found = (
        file
        for file in path.rglob("*")
        if file.suffix in (".py", ".json", ".jsonl")
        and file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
        and not any(map(file.resolve().is_relative_to, own))
    )
    return sorted(found, key=_in_natural_order)


def _problems_in(files: Sequence[Path]) -> Iterator[tuple[Path, Json | None]]:
    """Each definition with its content, and each of KernelBench's with none."""
    for file in files:
        data = file.read_bytes().removeprefix(b"\xef\xbb\xbf")
        if file.suffix == ".json":
            # A file that is cut short must not pass for one of another kind.
            content = read_json(file) if b'"axes"' in data.replace(b"\0", b"") else None
            if isinstance(content, dict) and "axes" in content and "uuid" not in content:
                yield file, content
        elif all(re.search(pattern, data, re.MULTILINE) for pattern in _PROBLEM):
            yield file, None


def _read(paths: Sequence[Path], output: Path, shrinks: bool) -> Imported:
    files = {path: _files_in(path, output) for path in paths}
    workloads = Workloads([f for each in files.values() for f in each if f.suffix == ".jsonl"])
    problems: dict[Path, tuple[Path, Json | None]] = {}
    for path in paths:
        found = {problem[0].resolve(): problem for problem in _problems_in(files[path])}
        if not found and not any(file.suffix == ".jsonl" for file in files[path]):
            raise Error(
                f"{path}: expected a KernelBench problem, with Model and get_inputs, or a "
                "definition of FlashInfer-Bench or SOL-ExecBench"
            )
        problems.update(found)
    if not problems:
        raise Error(f"{paths[0]}: these are workloads; name their definition too")
    imported = Imported()
    for file, definition in problems.values():
        if definition is None:
            from .kernelbench_cases import add_problem  # it imports PyTorch

            add_problem(imported, file, shrinks)
        else:
            add_definition(imported, file, definition, workloads, output, shrinks)
    return imported


def _case_file(cases: object) -> bytes:
    digest = hashlib.sha256(json.dumps(cases).encode()).hexdigest()[:16]
    content = {"description": f"Imported; the digest of its cases is {digest}.", "cases": cases}
    return json.dumps(content, indent=1).encode() + b"\n"


def _is_as_imported(file: Path) -> bool:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        return file.read_bytes() == _case_file(json.loads(file.read_bytes())["cases"])
    return False


def _write(imported: Imported, output: Path) -> None:
    files = {output / name: content for name, content in imported.files.items()}
    cases = output / "cases.json"
    for file, content in files.items():
        if file.exists() and file.read_bytes() != content:
            raise Error(f"{file} exists already, with other content; name another folder")
    if cases.exists() and not _is_as_imported(cases):
        raise Error(f"{cases} exists already, and is not as it was imported; name another folder")
    for file, content in {**files, cases: _case_file(imported.cases)}.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)


def main() -> None:
    folder, size, *paths = sys.argv[1:]
    del sys.argv[1:]  # a problem may read them
    try:
        with contextlib.redirect_stdout(sys.stderr):
            imported = _read([*map(Path, paths)], Path(folder), size == "shrink")
        _write(imported, Path(folder))
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}")
    except ModuleNotFoundError as error:
        sys.exit(f"{sys.executable} lacks {error.name}; install it, or name another with --python")
    except Error as error:
        sys.exit(str(error))
    skipped = [case for case in imported.cases if "skip" in case]
    for case in skipped:
        print(f"{case['name']} will be skipped: {case['skip']}")
    count = len(imported.cases)
    print(f"Wrote {Path(folder, 'cases.json')}: {count} case{'s' * (count != 1)}", end="")
    print(f", {len(skipped)} to be skipped" if skipped else "")
