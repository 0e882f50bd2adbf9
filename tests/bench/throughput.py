"""Small cases a second, and how time and memory grow with cases and with elements."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from bench.common import BUILD, show

GROWTH_TARGET = 11
SIZES = {
    "matmul": {"m": 16, "n": 16},
    "attention": {"heads": 2, "kv_len": 16, "head_dim": 16},
    "softmax": {"rows": 8},
    "rmsnorm": {"rows": 8},
}
VARIED = {"matmul": "k", "attention": "q_len", "softmax": "cols", "rmsnorm": "cols"}


def case(op, params, **keys):
    kernel = f"builtin:{op}_simple"
    return {"op": op, "params": params, "original": kernel, "candidate": kernel, **keys}


def small_cases(count, probes):
    ops = list(SIZES) * (count // len(SIZES))
    return [
        case(op, {**SIZES[op], VARIED[op]: 8 + i % 23}, name=f"{op}{i}", seed=i, probes=probes)
        for i, op in enumerate(ops)
    ]


def cost(cases, jobs=1):
    """The least seconds, and the peak bytes of the largest process, of a run with a report."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cases.json").write_text(json.dumps(cases))
        command = [BUILD / "kernelgate", "gate", "cases.json", "--no-timing", "-o", "report.json"]
        command += ["--jobs", str(jobs)]

        def once():
            start = time.perf_counter()
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            with subprocess.Popen(command, cwd=folder, **quiet) as process:
                _, status, usage = os.wait4(process.pid, 0)
            assert status == 0
            return time.perf_counter() - start, usage.ru_maxrss * 1024

        return min(once() for _ in range(3))


def show_growth(label, small, large):
    seconds, memory = (after / before for before, after in zip(small, large, strict=True))
    figures = (
        f"{small[0]:.2f} s to {large[0]:.2f} s, {seconds:.1f}x; "
        f"{small[1] >> 20} MiB to {large[1] >> 20} MiB, {memory:.1f}x"
    )
    show(label, figures, f"{GROWTH_TARGET}x at most", max(seconds, memory) <= GROWTH_TARGET)


def main():
    for probes, target in ((False, 500), (True, 100)):
        rate = 1000 / cost(small_cases(1000, probes))[0]
        label = f"1,000 small cases {'with' if probes else 'without'} probes"
        show(label, f"{rate:.0f} a second", target, rate >= target)
    both = 1000 / cost(small_cases(1000, True), jobs=2)[0]
    figures = f"{both:.0f} a second; {both / rate:.1f}x one job"
    show("the same with --jobs 2", figures, "2.5x", both >= 2.5 * rate)
    show_growth("ten times the cases", *(cost(small_cases(n, False)) for n in (1000, 10_000)))
    norms = (case("rmsnorm", {"rows": rows, "cols": 2048}) for rows in (1000, 10_000))
    show_growth("ten times the elements", *map(cost, norms))
