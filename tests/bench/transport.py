"""The streaming log-sum-exp: its speed beside PyTorch's dense form, and its memory at scale."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import torch
from bench.builtins import milliseconds
from bench.common import BUILD
from kernelgate.shipped import call_builtin
from kernelgate.torch_kernels import pairwise_lse

CASES = Path(__file__).resolve().parents[2] / "cases/sinkhorn.json"
SPEEDUP_TARGET = 10
MEMORY_TARGET_MB = 100
PAIRS = 9

# A child starts with its parent's peak, so the parent must be a process without PyTorch.
# ru_maxrss is then that of the largest among the command and the workers that it waited for.
MEASURE = """
import resource, subprocess, sys
code = subprocess.run(sys.argv[1:]).returncode
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
sys.exit(code)
"""


def verdict(met):
    return "met" if met else "MISSED"


def speed(n=8192, d=8, epsilon=0.5):
    x, y, log_weights = torch.randn(n, d), torch.randn(n, d), 0.1 * torch.randn(n)
    tensors = {"x": x, "y": y, "log_weights": log_weights, "out": torch.empty(n)}
    arrays = {name: tensor.numpy() for name, tensor in tensors.items()}
    threads = torch.get_num_threads()

    def ours():
        call_builtin("pairwise_lse_streaming", arrays, epsilon=epsilon, threads=threads)
        return tensors["out"]

    def theirs():
        return pairwise_lse(x, y, log_weights, epsilon)

    torch.testing.assert_close(ours(), theirs(), rtol=0, atol=1e-3)
    pairs = [(milliseconds(ours), milliseconds(theirs)) for _ in range(PAIRS)]
    our_ms, their_ms = map(statistics.median, zip(*pairs, strict=True))
    ratio = statistics.median(dense / own for own, dense in pairs)
    print(
        f"pairwise_lse_streaming, n = m = {n}, d = {d}, {threads} threads: {our_ms:.1f} ms, "
        f"PyTorch dense {their_ms:.1f} ms, {ratio:.1f}x  "
        f"target {SPEEDUP_TARGET}x {verdict(ratio >= SPEEDUP_TARGET)}"
    )


def memory(n=131072):
    command = [BUILD / "kernelgate", "gate", CASES, "--only", "scale[*forward]", "--set", f"n={n}"]
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", MEASURE, *command, "--no-timing", "-o", "-"],
        capture_output=True,
        text=True,
        check=True,
    )
    seconds = time.perf_counter() - started
    (case,) = json.loads(done.stdout)["cases"]
    peak_mb = int(done.stderr.split()[-1]) * 1024 / 1e6
    print(
        f"n = m = {n}, d = {case['params']['d']}: {case['status']} in {seconds:.0f} s, "
        f"{case['outputs']['out']['rows_checked']} rows against fp64; "
        f"largest process {peak_mb:.0f} MB, a dense matrix {4 * n * n / 1e6:.0f} MB  "
        f"target {MEMORY_TARGET_MB} MB {verdict(peak_mb < MEMORY_TARGET_MB)}"
    )


def main():
    os.environ["KERNELGATE_RESOURCES"] = str(BUILD / "lib/kernelgate")
    torch.manual_seed(0)
    speed()
    memory()


if __name__ == "__main__":
    main()
