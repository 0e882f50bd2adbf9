"""How many faulty kernels the gate catches and how many right ones it fails, beside three checks
in common use. KERNELGATE_ZOO_SEEDS, _RUNS and _EXPLORED set its length."""

import os
import tempfile
from collections import Counter
from pathlib import Path

from conftest import Kernelgate
from zoo import catalog, repeats

SEEDS = range(int(os.environ.get("KERNELGATE_ZOO_SEEDS", "20")))
RUNS = int(os.environ.get("KERNELGATE_ZOO_RUNS", "10000"))
# An explored run costs dozens of plain ones.
EXPLORED = int(os.environ.get("KERNELGATE_ZOO_EXPLORED", RUNS // 10))
ASSERT_CLOSE_DEFAULTS = {
    "f64": {"rtol": 1e-7, "atol": 1e-7},
    "f32": {"rtol": 1.3e-6, "atol": 1e-5},
    "f16": {"rtol": 1e-3, "atol": 1e-5},
    "bf16": {"rtol": 1.6e-2, "atol": 1e-5},
}
BITWISE = {"rtol": 0, "atol": 0}  # what assert_close asks of fp8


def compare_once(kg, cases, tolerance):
    """The figures of each case's one call; None for a kernel that gave no output."""
    plain = [
        {"original": f"builtin:{case['op']}_simple"}
        | case
        | {"probes": False, "tolerance": tolerance(case["params"]["dtype"])}
        for case in cases
    ]
    outputs = [result.get("outputs", {}).get("out", {}) for result in catalog.gate(kg, plain)]
    return [output if "candidate_vs_original" in output else None for output in outputs]


def is_close(output):
    return output is not None and output["candidate_vs_original"]["allclose"]


def is_within_twice(output):
    if output is None or not output["candidate_vs_fp64_sample"]["finite"]:
        return False
    ours, theirs = (
        output[f"{side}_vs_fp64_sample"]["max_abs"] for side in ("candidate", "original")
    )
    return float(ours) <= 2 * float(theirs)


def usual_rejections(kg, cases):
    """For each of the usual checks, whether it rejects each case."""
    wide = compare_once(kg, cases, lambda _: {"rtol": 1e-2, "atol": 1e-2})
    narrow = compare_once(kg, cases, lambda dtype: ASSERT_CLOSE_DEFAULTS.get(dtype, BITWISE))
    return {
        "allclose(1e-2)": [not is_close(output) for output in wide],
        "assert_close defaults": [not is_close(output) for output in narrow],
        "twice the original's error": [not is_within_twice(output) for output in wide],
    }


def count_caught(kg):
    print(f"{len(catalog.FAULTY)} faulty kernels; caught means on all of {len(SEEDS)} seeds")
    missed = Counter()
    for specimen, result in catalog.gate_faulty(kg, catalog.FAULTY, SEEDS):
        if not catalog.is_caught(specimen, result):
            missed[specimen.name] += 1
            print("missed:", catalog.explain(result))
    print(f"  {'kernelgate':<28}{len(catalog.FAULTY) - len(missed):>6} caught  (target: all)")
    runs = [
        (specimen.name, specimen.case(dtype, seed))
        for specimen in catalog.FAULTY
        for dtype in specimen.dtypes
        for seed in SEEDS
    ]
    for check, rejected in usual_rejections(kg, [case for _, case in runs]).items():
        passed = {name for (name, _), caught in zip(runs, rejected, strict=True) if not caught}
        print(f"  {check:<28}{len(catalog.FAULTY) - len(passed):>6} caught")


def print_alarms(label, results):
    alarms = [result for result in results if result["status"] == "failed"]
    for result in alarms:
        print("false alarm:", catalog.explain(result))
    print(f"  {label:<28}{len(alarms):>6} of {len(results)} runs failed  (target: none)")


def count_false_alarms(kg):
    print(f"{len(catalog.RIGHT)} right kernels on seeded sizes, dtypes, layouts and values")
    cases = [catalog.random_case(seed) for seed in range(RUNS)]
    print_alarms("kernelgate", catalog.gate(kg, cases))
    explored = catalog.gate(kg, cases[:EXPLORED], "--explore")
    print_alarms("kernelgate --explore", explored)
    neighbours = sum(result.get("neighbours_explored", 0) for result in explored)
    print(f"  {'':<28}{neighbours:>6} neighbours in those")
    for check, rejected in usual_rejections(kg, cases).items():
        print(f"  {check:<28}{sum(rejected):>6} of {RUNS} runs failed")
    print("the same kernels where few roundings decide the error")
    for label, draw in ("repeats", repeats.repetitive_case), ("one row", repeats.one_row_case):
        print_alarms(f"kernelgate, {label}", catalog.gate(kg, [draw(seed) for seed in range(RUNS)]))
    many_rows = [repeats.many_rows_case(seed) for seed in range(RUNS // 5)]
    print_alarms("kernelgate, many rows", catalog.gate(kg, many_rows))


def main():
    with tempfile.TemporaryDirectory() as folder:
        kg = Kernelgate(Path(folder), Path(folder) / "cache")
        count_caught(kg)
        count_false_alarms(kg)


if __name__ == "__main__":
    main()
