"""Runs clang-tidy on files in parallel, skipping those that have passed with the same content.

usage: tidy.py BUILD_FOLDER CACHE_FOLDER FILE...
"""

import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path.cwd()
# Earlier releases also walk the system's headers, and take twice as long.
TIDY = shutil.which("clang-tidy-22") or "clang-tidy"


@dataclass(frozen=True)
class Unit:
    source: Path
    compiler: str
    flags: list[str]


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)


def parser_flags(flags: list[str]) -> list[str]:
    """Those that decide what the code means. The rest may be GCC's own."""
    kept = []
    for before, flag in zip(["", *flags], flags, strict=False):
        if flag.startswith(("-D", "-I", "-isystem", "-std=", "-m")) or before == "-isystem":
            kept.append(flag)
    return kept


def built_units(build: Path) -> dict[Path, Unit]:
    units = {}
    for entry in json.loads((build / "compile_commands.json").read_text(encoding="utf-8")):
        compiler, *flags = shlex.split(entry["command"])
        source = Path(entry["file"]).resolve()
        units[source] = Unit(source, compiler, parser_flags(flags))
    return units


def precompile(model: Unit, target: Path) -> list[str]:
    """The flags that spare each file from parsing the standard headers, which is half its time."""
    clang = Path(shutil.which(TIDY) or TIDY).resolve().with_name("clang++")
    flags = [flag for flag in model.flags if not flag.startswith("-D")]
    header = ("-fpch-instantiate-templates", "-x", "c++-header", "src/precompiled.hpp")
    if clang.exists() and run(clang, *flags, *header, "-o", target).returncode == 0:
        return ["-include-pch", str(target)]
    return []


def standalone_unit(source: Path) -> Unit:
    """A file that CMake does not build, such as an example's kernel."""
    compiler, standard = ("cc", "gnu11") if source.suffix == ".c" else ("c++", "c++20")
    return Unit(source, compiler, [f"-std={standard}", f"-I{ROOT}/src", f"-I{ROOT}/src/abi"])


@cache
def digest_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@cache
def linter_version() -> str:
    return run(TIDY, "--version").stdout.partition("Host CPU")[0]


def cache_key(unit: Unit) -> str | None:
    """Covers all that a result depends on, but not where the checkout lies."""
    rule = run(unit.compiler, *unit.flags, "-M", "-MT", "unit", unit.source)
    if rule.returncode != 0:
        return None
    inputs = [Path(name) for name in shlex.split(rule.stdout.replace("\\\n", " "))[1:]]
    inputs += filter(Path.exists, (folder / ".clang-tidy" for folder in unit.source.parents))
    text = json.dumps([linter_version(), unit.flags, [f"{p} {digest_of(p)}" for p in inputs]])
    return hashlib.sha256(text.replace(str(ROOT), "").encode()).hexdigest()


def is_clean(unit: Unit, passed: Path, precompiled: list[str]) -> bool:
    key = cache_key(unit)
    if key and (passed / key).exists():
        return True
    shortcut = precompiled if "-std=c++20" in unit.flags else []
    result = run(TIDY, "--quiet", unit.source, "--", *unit.flags, *shortcut)
    if result.returncode != 0:
        print(result.stdout or result.stderr, end="", flush=True)
    elif key:
        (passed / key).touch()
    return result.returncode == 0


def main() -> int:
    build, passed, *names = map(Path, sys.argv[1:])
    passed.mkdir(parents=True, exist_ok=True)
    built = built_units(build)
    units = []
    for name in names:
        source = name.resolve()
        if source not in built and "cuda" in name.parts:
            print(f"{name}: skipped, since this build has no CUDA Toolkit for it")
        else:
            units.append(built.get(source) or standalone_unit(source))
    precompiled = precompile(built[ROOT / "src/base/error.cpp"], build / "tidy.pch")
    with ThreadPoolExecutor(int(os.environ.get("KERNELGATE_JOBS", "2"))) as pool:
        results = list(pool.map(lambda unit: is_clean(unit, passed, precompiled), units))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
