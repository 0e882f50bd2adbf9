"""Fixtures that run the real command as a user would."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("KERNELGATE_BUILD", ROOT / "build"))

pytest_plugins = ["runner.time_limit", "runner.skips"]


@dataclass
class Outcome:
    code: int
    stdout: str
    stderr: str
    report: dict | None = None

    @property
    def case(self):
        (only,) = self.report["cases"]
        return only

    def kinds(self, severity="failure"):
        return {
            finding["kind"]
            for case in self.report["cases"]
            for finding in case["findings"]
            if finding["severity"] == severity
        }

    def __repr__(self):
        return f"exit {self.code}\n{self.stdout[-4000:]}\n{self.stderr[-4000:]}"


class Kernelgate:
    """The command, run in an empty folder of the test's own."""

    root = ROOT
    build = BUILD
    binary = BUILD / "kernelgate"
    sanitized = "KERNELGATE_SANITIZED" in os.environ

    def __init__(self, folder, cache):
        self.folder = folder
        self.env = {
            **{key: value for key, value in os.environ.items() if not key.startswith("GITHUB_")},
            "XDG_CACHE_HOME": str(cache),
            "HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface")),
            # Idle threads otherwise spin, on the cores that other tests need.
            "OPENBLAS_THREAD_TIMEOUT": "4",
            "OMP_WAIT_POLICY": "passive",
            # Or each worker would compile our Python package again.
            "PYTHONDONTWRITEBYTECODE": "",
            "VIRTUAL_ENV": sys.prefix,
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        }

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def run(self, *arguments, env=None, timeout=600):
        done = subprocess.run(
            [self.binary, *map(str, arguments)],
            cwd=self.folder,
            env={**self.env, **(env or {})},
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )
        return Outcome(done.returncode, done.stdout, done.stderr)

    def gate(self, cases, *flags, timing=False, command="gate", env=None):
        """Gates a case file, or what one would hold, and reads the report back."""
        path = cases if isinstance(cases, Path) else self.write("cases.json", cases)
        report = self.folder / "report.json"
        report.unlink(missing_ok=True)
        untimed = () if timing else ("--no-timing",)
        outcome = self.run(command, path, "-o", report, *untimed, *flags, env=env)
        if report.exists():
            outcome.report = json.loads(report.read_text())
        return outcome


@pytest.fixture(scope="session")
def cache_home(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def kg(tmp_path, cache_home):
    return Kernelgate(tmp_path, cache_home)


@pytest.fixture(scope="session")
def samples():
    """Other projects' result files, which are not part of this repository."""
    folder = Path(os.environ.get("KERNELGATE_SAMPLES", ROOT.parent / "shared/samples"))
    if not folder.is_dir():
        pytest.skip("no sample result files: set KERNELGATE_SAMPLES")
    return folder
