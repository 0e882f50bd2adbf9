"""The verdict on ops that are not built in: faulty kernels caught, right ones failed, PyTorch's own
ops passed, and the cost. KERNELGATE_ANYOP_SEEDS sets how often each right kernel runs."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from anyop import catalog, pytorch_ops
from bench.common import BUILD, gate, show
from bench.zoo import ASSERT_CLOSE_DEFAULTS

SEEDS = range(int(os.environ.get("KERNELGATE_ANYOP_SEEDS", "9")))
SETS = ("development", "held_out", "unseen")
FLAGS = ("--no-timing", "--threads", 1)
# In a small process of its own, since a child starts with its parent's peak.
PEAK_OF_COMMAND = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def results_of(cases):
    cases = list(cases)
    with ThreadPoolExecutor(2) as pool:
        runs = pool.map(lambda half: gate(cases[half::2], *FLAGS), range(2))
        return [result for run in runs for result in run.report["cases"]]


def ids_with(status, results):
    return sorted(result["id"] for result in results if result["status"] == status)


def fails_assert_close(cases):
    """Counts those that are not close to the original on the declared values."""
    plain = [
        case | {"probes": False, "tolerance": ASSERT_CLOSE_DEFAULTS[case["params"]["dtype"]]}
        for case in cases
    ]
    return sum(
        not result.get("outputs")
        or not all(x["candidate_vs_original"]["allclose"] for x in result["outputs"].values())
        for result in results_of(plain)
    )


def verdicts():
    caught = faulty = failed = runs = 0
    seconds = []
    for name in SETS:
        wrong = results_of(catalog.cases(name, "wrong"))
        # Odd seeds have no original, so that the reference in working precision is the witness.
        right = results_of(
            case for seed in SEEDS for case in catalog.cases(name, "right", seed, seed % 2 == 0)
        )
        hits, alarms = ids_with("failed", wrong), len(right) - len(ids_with("passed", right))
        print(
            f"{name}: caught {len(hits)} of {len(wrong)}, and {alarms} of {len(right)} right runs "
            f"did not pass; assert_close caught {fails_assert_close(catalog.cases(name, 'wrong'))} "
            f"and failed {fails_assert_close(catalog.cases(name, 'right'))} of "
            f"{len(right) // len(SEEDS)}"
        )
        print("  missed:", *ids_with("passed", wrong), *ids_with("skipped", wrong))
        print("  false alarms:", *ids_with("failed", right), *ids_with("skipped", right))
        caught, faulty = caught + len(hits), faulty + len(wrong)
        failed, runs = failed + alarms, runs + len(right)
        seconds += [result["wall_ms"] / 1e3 for result in right]
    show("faulty kernels caught", f"{caught} of {faulty}", "95%", caught >= 0.95 * faulty)
    show("right runs that failed", f"{failed} of {runs}", "1 in 1,000", 1000 * failed <= runs)
    median, longest = statistics.median(seconds), max(seconds)
    figures = f"median {median:.2f} s, longest {longest:.1f} s"
    show("a right kernel's gate", figures, "3 s and 60 s", median < 3 and longest < 60)


def own_ops():
    with tempfile.TemporaryDirectory() as folder:
        results = results_of(pytorch_ops.cases(Path(folder)))
    others = sorted((r for r in results if r["status"] != "passed"), key=lambda r: r["id"])
    ops = len(results) // 2
    passed = ops - len({result["id"].rpartition(".")[0] for result in others})
    show("PyTorch's ops that pass in f32 and bf16", f"{passed} of {ops}", "150", passed >= 150)
    for result in others:
        why = result.get("skip_reason") or result["findings"][0]["message"]
        print(f"  {result['id']}: {why.splitlines()[0]}")


def cost_at(case, batch):
    """Seconds beyond the imports, and the largest process's peak in MiB."""
    with tempfile.TemporaryDirectory() as folder:
        file, report = Path(folder, "cases.json"), Path(folder, "report.json")
        file.write_text(json.dumps(case | {"params": case["params"] | {"batch": batch}}))
        command = [BUILD / "kernelgate", "gate", file, "-o", report, *map(str, FLAGS)]
        peak = subprocess.check_output([sys.executable, "-c", PEAK_OF_COMMAND, *command])
        return json.loads(report.read_text())["cases"][0]["wall_ms"] / 1e3, int(peak) / 1024


def growth():
    (case,) = (
        case
        for case in catalog.cases("development", "right_two_pass")
        if case["name"] == "group_norm.right_two_pass.bf16.0"
    )
    before = None
    for batch in (2, 20, 200, 2000, 20000):
        now = cost_at(case, batch)
        if before:
            time, memory = (a / b for a, b in zip(now, before, strict=True))
            figures = f"{now[0]:.1f} s ({time:.1f}x), {now[1]:.0f} MiB ({memory:.1f}x)"
            show(f"group norm of {1600 * batch:,}", figures, "10x", max(time, memory) <= 10)
        before = now


def main():
    verdicts()
    own_ops()
    growth()
