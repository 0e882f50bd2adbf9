"""Runs the bundle's kernelgate on this machine, and hands over each case as it finishes."""

import contextlib
import ctypes
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

HERE = Path(__file__).resolve().parent
KERNELS = HERE / "kernels"


class Skipped(Exception):
    """The machine lacks what a check needs."""


def spare_libraries(folder):
    """Copies the bundle's spare libraries into `folder`, but only those that this machine lacks."""
    folder.mkdir()
    for library in (HERE / "spare").iterdir():
        try:
            ctypes.CDLL(library.name)
        except OSError:
            shutil.copy(library, folder)
    return folder


def toolkit_folders():
    """Where cuBLAS may be here: in a toolkit, or in NVIDIA's Python packages."""
    roots = [os.environ.get("CUDA_HOME"), "/usr/local/cuda"]
    if nvcc := shutil.which("nvcc"):
        roots.append(Path(nvcc).resolve().parents[1])
    folders = [Path(root) / "lib64" for root in roots if root]
    for site in sys.path:
        folders += sorted(Path(site).glob("nvidia/*/lib"))
    return [str(folder) for folder in folders if any(folder.glob("libcublas.so.*"))]


def kinds(case, severity="failure"):
    return {finding["kind"] for finding in case["findings"] if finding["severity"] == severity}


def median_ms(case, side="candidate"):
    return case.get("timing", {}).get(side, {}).get("median_ms", float("nan"))


def summary(case):
    timing = case.get("timing", {})
    words = sorted(kinds(case)) or [case["status"]]
    if "skip_reason" in case:
        words.append(case["skip_reason"])
    if "speedup" in timing:
        low, high = (float(end) for end in timing["speedup_interval"])
        words.append(
            f"{timing['verdict']}, speedup {timing['speedup']:.4f} [{low:.4f}, {high:.4f}]"
        )
    if timing:
        words.append(f"{median_ms(case):.4f} ms by {timing['clock']}")
    return ", ".join(words)


def judged(case, *wanted):
    """The row for a case that must fail with one of these kinds, or pass if there are none."""
    good = bool(kinds(case).intersection(wanted)) if wanted else case["status"] == "passed"
    return case["id"], good, summary(case)


def judge_all(machine, name, wanted, *flags, **options):
    """`wanted` pairs each case with the kinds that it must fail with."""
    by_name = {case["name"]: expected for case, expected in wanted}
    for case in machine.gate(name, [case for case, _ in wanted], *flags, **options):
        yield judged(case, *by_name[case["id"]])


class Machine:
    def __init__(self, output, device, simulator, seconds):
        self.output, self.device, self.simulator = output, device, simulator
        self.deadline = time.monotonic() + seconds
        self.faulty = simulator / "faulty.so" if simulator else HERE / "faulty_cuda.so"
        self.environment = {}
        self._scratch = tempfile.TemporaryDirectory()
        self.scratch = Path(self._scratch.name)
        search = [os.environ.get("LD_LIBRARY_PATH"), str(spare_libraries(self.scratch / "lib"))]
        self.env = os.environ | {"LD_LIBRARY_PATH": ":".join(filter(None, search))}
        self.env["XDG_CACHE_HOME"] = str(self.scratch)
        if simulator:
            self.env["KERNELGATE_CUDA_BACKEND"] = str(simulator / "device_cuda.so")
            self.env["CUDACXX"] = str(simulator / "nvcc")

    def card(self):
        facts = self.environment
        return f"{facts.get('gpu', 'no card')}, driver {facts.get('gpu_driver', 'unknown')}"

    def need(self, *needs):
        """Each is "card", a program or a Python package."""
        if self.simulator and needs != ("nvcc",):
            raise Skipped("needs a real card")
        for name in () if self.simulator else needs:
            if name != "card" and not shutil.which(name) and not find_spec(name):
                raise Skipped(f"no {name}")

    def builtin(self, name):
        return {"kernel": f"builtin:{name}", "env": self._with_cublas() if "cublas" in name else {}}

    def _with_cublas(self):
        return {"LD_LIBRARY_PATH": ":".join([self.env["LD_LIBRARY_PATH"], *toolkit_folders()])}

    def rmsnorm(self, symbol, params=None, **more):
        rows, cols = (3, 300) if self.simulator else (512, 4096)
        return {
            "name": symbol,
            "op": "rmsnorm",
            "params": {"rows": rows, "cols": cols},
            "original": f"{self.faulty}:right",
            "candidate": {"kernel": f"{self.faulty}:{symbol}", "params": params or {}},
            **more,
        }

    def _run(self, *command):
        return subprocess.run(
            command,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=max(self.deadline - time.monotonic(), 0.001),
            check=False,
        )

    def kernelgate(self, *arguments):
        return self._run(HERE / "kernelgate", *arguments)

    def python(self, *arguments):
        done = self._run(sys.executable, *arguments)
        if done.returncode != 0:
            raise RuntimeError(done.stderr)
        return json.loads(done.stdout)

    def case_file(self, name, cases):
        path = self.scratch / f"{name}.json"
        path.write_text(json.dumps(cases))
        return path

    def gate(self, name, cases, *flags, device=None, env=None):
        """Yields each case's result. With `device=""`, kernelgate chooses."""
        if not isinstance(cases, Path):
            cases = self.case_file(name, cases)
        report = self.output / f"{name}.json"
        journal = self.output / f"{name}.json.journal"
        report.unlink(missing_ok=True)
        journal.unlink(missing_ok=True)
        if device != "":
            flags += ("--device", device or self.device)
        # Unlike `gate`, it adds each case to a journal.
        command = [HERE / "kernelgate", "sweep", cases, *flags, "--python", sys.executable]
        log = self.output / f"{name}.log"
        given = set()
        with log.open("w") as printed:
            running = subprocess.Popen(
                [*command, "-o", report], env=self.env | (env or {}), stdout=printed, stderr=printed
            )
        try:
            while running.poll() is None:
                if time.monotonic() > self.deadline:
                    raise subprocess.TimeoutExpired(command, 0)
                yield from self._new_cases(whole_entries(journal), given)
                time.sleep(0.2)
        finally:
            running.kill()
            running.wait()
        if running.returncode not in (0, 1, 3):
            raise RuntimeError(log.read_text())
        yield from self._new_cases([json.loads(report.read_text())], given)

    def _new_cases(self, reports, given):
        for report in reports:
            self.environment = report.get("environment", self.environment)
            for case in report.get("cases", ()):
                if case.get("skip_reason", "").startswith("no cuda"):
                    raise Skipped(case["skip_reason"])
                if case["id"] not in given:
                    given.add(case["id"])
                    yield case


def whole_entries(journal):
    """The journal may not be there yet, and its last line may be half written."""
    with contextlib.suppress(FileNotFoundError, ValueError):
        yield from map(json.loads, filter(None, journal.read_text().split("\n")))
