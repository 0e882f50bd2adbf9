"""What a run of 10,000 cases holds at its end, beyond what it held after 2,500."""

import tempfile
from pathlib import Path

from conftest import Kernelgate
from robust.census import growth, run_many

CASES = 10_000


def main():
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
        outcome, left = run_many(Kernelgate(Path(folder), cache), CASES, crash_every=100)
    assert outcome.kinds() == {"crash"}, outcome
    print(f"files left behind: {len(left)} (target 0)")
    descriptors = 0
    for process in ("driver", "worker"):
        grown = {
            figure: growth(outcome.report, process, figure)
            for figure in ("descriptors", "mappings", "kilobytes")
        }
        descriptors += grown["descriptors"]
        print(
            f"{process}: {grown['descriptors']:+} descriptors (target 0), "
            f"{grown['mappings']:+} mappings, {grown['kilobytes'] / (0.75 * CASES):+.2f} KiB a case"
        )
    print("The driver keeps each case's result, for the report.")
    return 1 if left or descriptors else 0
