"""What a check gives back."""

from __future__ import annotations

import html
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..errors import Error


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


class CaseFolder:
    """It lasts as long as this object. A TemporaryDirectory would warn when it ends that way."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="kernelgate-"))
        weakref.finalize(self, _remove, self.path, os.getpid())


class Finding(dict[str, Any]):
    """One of the report's findings, with its main keys as attributes too."""

    @property
    def kind(self) -> str:
        return str(self["kind"])

    @property
    def severity(self) -> str:
        return str(self["severity"])

    @property
    def message(self) -> str:
        return str(self["message"])


def _table(titles: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    def line(tag: str, cells: Iterable[object]) -> str:
        start = f'<{tag} style="text-align: left; white-space: pre-wrap">'
        return f"<tr>{''.join(f'{start}{html.escape(str(cell))}</{tag}>' for cell in cells)}</tr>"

    lines = [line("td", row) for row in rows]
    return f"<table>{line('th', titles)}{''.join(lines)}</table>" if lines else ""


def _figures_of(name: str, output: dict[str, Any]) -> list[object]:
    truth = output.get("candidate_vs_fp64_sample") or {}
    figures = (truth.get(key) for key in ("relative_l2", "tight_score"))
    shown = [f"{each:.3g}" if isinstance(each, (int, float)) else each or "" for each in figures]
    return [name, output["dtype"], output["shape"], *shown]


class Result:
    """`report` is the command's JSON, and `str(result)` its text. It is true if it has passed."""

    def __init__(self, report: dict[str, Any], text: str, folder: CaseFolder) -> None:
        self.report = report
        self._case = report["cases"][0]
        self._text = text
        self._folder = folder

    @property
    def passed(self) -> bool:
        """False too for a check that could not be judged."""
        return bool(self.report["status"] == "passed")

    @property
    def findings(self) -> list[Finding]:
        """Failures and warnings."""
        return [Finding(finding) for finding in self._case["findings"]]

    @property
    def speedup(self) -> float | None:
        """The original's time over the candidate's, if they were timed."""
        speedup = (self._case.get("timing") or {}).get("speedup")
        return None if speedup is None else float(speedup)

    def save_case(self, folder: str | os.PathLike[str]) -> Path:
        """Writes a case that the command runs, and gives its file. It overwrites nothing."""
        files = sorted(self._folder.path.iterdir())
        for file in files:
            if (taken := Path(folder, file.name)).exists():
                raise Error(f"{taken} exists already; name another folder")
        Path(folder).mkdir(parents=True, exist_ok=True)
        for file in files:
            shutil.copyfile(file, Path(folder, file.name))
        return Path(folder, "cases.json")

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        case = self._case
        speedup = "" if self.speedup is None else f"{self.speedup:.2f}x"
        status = ": ".join(filter(None, (case["status"], case.get("skip_reason"))))
        summary = [case["id"], status, len(case.get("probes", ())), speedup]
        outputs = (_figures_of(*output) for output in case.get("outputs", {}).items())
        findings = ((each.kind, each.severity, each.message) for each in self.findings)
        return (
            _table(("case", "status", "probes", "speed-up"), [summary])
            + _table(("output", "dtype", "shape", "vs fp64", "budget"), outputs)
            + _table(("finding", "severity", "message"), findings)
        )
