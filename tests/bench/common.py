"""What the benchmarks share: running the command, and printing a figure beside its target."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KERNELGATE_BUILD", ROOT / "build"))


@dataclass
class Run:
    code: int
    seconds: float
    report: dict


def gate(cases, *flags):
    """Gates what a case file would hold, in a process of its own."""
    with tempfile.TemporaryDirectory() as folder:
        file, report = Path(folder, "cases.json"), Path(folder, "report.json")
        file.write_text(json.dumps(cases))
        command = [BUILD / "kernelgate", "gate", file, "-o", report, *map(str, flags)]
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - start
        assert report.exists(), done.stderr
        return Run(done.returncode, seconds, json.loads(report.read_text()))


def seconds_of(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_seconds(work, repeats):
    return statistics.median(seconds_of(work) for _ in range(repeats))


def show(label, figures, target, met):
    print(f"{label}: {figures}; target {target}: {'met' if met else 'MISSED'}", flush=True)
