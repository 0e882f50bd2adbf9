"""Finds the command and the libraries that belong with this package."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from .errors import Error


def command() -> Path:
    """In a wheel's environment or an installation, in a build tree, on PATH, or in a checkout."""
    package = Path(__file__).resolve().parent
    beside = [package / place for place in ("../../../../bin", "../../../..", "../bin")]
    folders = [*beside, *os.get_exec_path(), package / "../../../build"]
    search = os.pathsep.join(os.path.normpath(str(folder)) for folder in folders)
    if found := shutil.which("kernelgate", path=search):
        return Path(found)
    raise Error("the kernelgate command was not found: install the wheel, or put it on PATH")


def resources() -> Path:
    if given := os.environ.get("KERNELGATE_RESOURCES"):
        return Path(given)
    built, installed = (root / "lib/kernelgate" for root in command().resolve().parents[:2])
    return built if built.is_dir() else installed
