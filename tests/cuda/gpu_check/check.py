"""Checks the CUDA back end on a real card, and prints one table. It runs from its bundle."""

import argparse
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
BUDGET_SECONDS = 450
AGREEMENT = 1.25  # between our time and do_bench's, either way


class Skipped(Exception):
    """The machine lacks what a check needs."""


def missing_libraries(folder):
    """Links the bundle's spare libraries into `folder`, but only those that this machine lacks."""
    folder.mkdir(exist_ok=True)
    for library in (HERE / "spare").iterdir():
        try:
            ctypes.CDLL(library.name)
        except OSError:
            shutil.copy(library, folder)
    return folder


def kinds(case, severity="failure"):
    return {finding["kind"] for finding in case["findings"] if finding["severity"] == severity}


def summary(case):
    timing = case.get("timing", {})
    words = [*sorted(kinds(case))] or [case["status"]]
    if "speedup" in timing:
        words.append(f"{timing['verdict']}, speedup {timing['speedup']:.3f}")
    if timing:
        words.append(f"{timing['candidate']['median_ms']:.4f} ms")
    return ", ".join(words)


class Checks:
    """Each check yields rows of (name, whether it went as it should, what was seen)."""

    def __init__(self, output, device, simulator):
        self.output, self.device, self.simulator = output, device, simulator
        self.deadline = time.monotonic() + BUDGET_SECONDS
        self.faulty = simulator / "faulty.so" if simulator else HERE / "faulty_cuda.so"
        self.environment = {}
        self.scratch = tempfile.TemporaryDirectory()
        scratch = Path(self.scratch.name)
        search = [os.environ.get("LD_LIBRARY_PATH"), str(missing_libraries(scratch / "lib"))]
        self.env = os.environ | {"LD_LIBRARY_PATH": ":".join(filter(None, search))}
        self.env["XDG_CACHE_HOME"] = str(scratch)
        if simulator:
            self.env["KERNELGATE_CUDA_BACKEND"] = str(simulator / "device_cuda.so")
            self.env["CUDACXX"] = str(simulator / "nvcc")

    def run(self, *command):
        left = max(self.deadline - time.monotonic(), 0.001)
        return subprocess.run(
            command, env=self.env, capture_output=True, text=True, timeout=left, check=False
        )

    def gate(self, name, cases, *flags):
        if not isinstance(cases, Path):
            text, cases = json.dumps(cases), Path(self.scratch.name) / "cases.json"
            cases.write_text(text)
        path = self.output / f"{name}.json"
        path.unlink(missing_ok=True)
        flags += ("--device", self.device, "--python", sys.executable, "-o", path)
        done = self.run(HERE / "kernelgate", "gate", cases, *flags)
        if not path.exists():
            raise RuntimeError(done.stderr.strip())
        report = json.loads(path.read_text())
        if all(case["status"] == "skipped" for case in report["cases"]):
            raise Skipped(report["cases"][0]["skip_reason"])
        self.environment = report["environment"]
        return report["cases"]

    def rmsnorm(self, symbol, **more):
        rows, cols = (3, 300) if self.simulator else (512, 4096)
        case = {"name": symbol, "op": "rmsnorm", "params": {"rows": rows, "cols": cols}}
        kernels = {"original": f"{self.faulty}:right", "candidate": f"{self.faulty}:{symbol}"}
        return case | kernels | more

    def need_hardware(self):
        if self.simulator:
            raise Skipped("needs a real card")

    def shipped(self):
        cases = self.gate("shipped", HERE / "kernels/shipped.json", "--no-timing")
        # An original that is wrong or missing only warns.
        bad = [
            case["id"]
            for case in cases
            if case["status"] != "passed" or kinds(case, "warning") - {"insensitive_case"}
        ]
        yield "shipped kernels, awkward shapes", not bad, ", ".join(bad) or f"{len(cases)} passed"

    def faults(self):
        expected = json.loads((HERE / "kernels/faulty_findings.json").read_text())
        for case in self.gate("faults", [self.rmsnorm(name) for name in expected], "--no-timing"):
            wanted = set(expected[case["id"]])
            good = bool(wanted & kinds(case)) if wanted else case["status"] == "passed"
            yield case["id"], good, summary(case)

    def source_file(self):
        if not (self.simulator or shutil.which("nvcc")):
            raise Skipped("no nvcc")
        case = self.rmsnorm("right", candidate=f"{HERE}/kernels/faulty.cu:right")
        (case,) = self.gate("source", case, "--no-timing")
        yield "a .cu file", case["status"] == "passed", summary(case)

    def timing(self):
        self.need_hardware()
        # The param keeps it from passing for unchanged.
        same = self.rmsnorm(
            "right", candidate={"kernel": f"{self.faulty}:right", "params": {"unused": 1}}
        )
        cases = [
            same | {"name": f"{clock}, {cache}", "timing": {"clock": clock, "cache": cache}}
            for clock in ("device", "graph", "wall")
            for cache in ("cold", "warm")
        ]
        cases += [self.rmsnorm("forks_and_joins"), self.rmsnorm("runs_twice")]
        *selves, joined, twice = self.gate("timing", cases, "--time-budget", "3")
        for case in selves:
            verdict = case.get("timing", {}).get("verdict")
            yield (
                f"against itself: {case['id']}",
                verdict in ("same", "inconclusive"),
                summary(case),
            )
        yield "fork and join, timed", kinds(joined) <= {"slower"}, summary(joined)
        yield "twice the work", kinds(twice) == {"slower"}, summary(twice)

    def tuned(self):
        self.need_hardware()
        attention = {"heads": 8, "q_len": 1024, "kv_len": 1024, "head_dim": 128}
        matrices, rows = {"m": 1024, "n": 1024, "k": 1024}, {"rows": 2048, "cols": 4096}
        cases = [
            {
                "name": f"{op}_{name}",
                "op": op,
                "params": params | {"dtype": "bf16"},
                "original": f"builtin:{op}_simple",
                "candidate": f"builtin:{op}_{name}",
            }
            for op, name, params in [
                ("attention", "flash", attention),
                ("matmul", "tiled", matrices),
                ("matmul", "cublas", matrices),
                ("softmax", "tuned", rows),
                ("rmsnorm", "tuned", rows),
                ("pairwise_lse", "streaming", {"n": 8192, "m": 8192, "d": 8, "epsilon": 0.5}),
            ]
        ]
        for case in self.gate("tuned", cases):
            yield case["id"], case.get("timing", {}).get("verdict") == "faster", summary(case)

    def frameworks(self):
        self.need_hardware()
        if not (find_spec("torch") and find_spec("triton")):
            raise Skipped("no PyTorch or no Triton")
        source = HERE / "framework_kernels.py"
        shape = {"rows": 4096, "cols": 4096}
        cases = [
            {
                "name": name,
                "op": "softmax",
                "params": shape | {"dtype": "f16"},
                "candidate": f"{source}:{name}",
                "probes": False,
            }
            for name in ("with_torch", "with_triton", "on_a_side_stream")
        ]
        *timed, aside = self.gate("frameworks", cases)
        yield "PyTorch on a side stream", "untimed_work" in kinds(aside), summary(aside)
        done = self.run(sys.executable, source, *map(str, shape.values()))
        if done.returncode != 0:
            raise RuntimeError(done.stderr.strip())
        for case in timed:
            theirs = json.loads(done.stdout)[case["id"]]
            ratio = case.get("timing", {}).get("candidate", {}).get("median_ms", 0) / theirs
            seen = f"{summary(case)}; do_bench {theirs:.4f} ms; ratio {ratio:.2f}"
            yield case["id"], 1 / AGREEMENT <= ratio <= AGREEMENT, seen

    def rows(self):
        for name in ("shipped", "faults", "timing", "frameworks", "tuned", "source_file"):
            print(f"checking {name}", file=sys.stderr, flush=True)
            try:
                for row, good, seen in getattr(self, name)():
                    yield row, "ok" if good else "FAILED", seen
            except Skipped as reason:
                yield name, "skipped", str(reason)
            except subprocess.TimeoutExpired:
                yield name, "FAILED", "out of time"
            except RuntimeError as error:
                yield name, "FAILED", " ".join(str(error).splitlines()[-3:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cuda or cuda:N")
    parser.add_argument("--output", type=Path, default=HERE / "reports", help="for the reports")
    parser.add_argument("--simulator", type=Path, help="a build's simulator/, in place of a card")
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    checks = Checks(
        options.output, options.device, options.simulator and options.simulator.resolve()
    )
    rows = [("check", "result", "seen"), *checks.rows()]
    facts = checks.environment
    print(f"{facts.get('gpu', 'no card')}, driver {facts.get('gpu_driver', 'unknown')}\n")
    width = max(len(name) for name, _, _ in rows)
    for name, result, seen in rows:
        print(f"{name:{width}}  {result:7}  {seen}")
    results = {result for _, result, _ in rows}
    return 1 if "FAILED" in results else 3 if "skipped" in results else 0


if __name__ == "__main__":
    sys.exit(main())
