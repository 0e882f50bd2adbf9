"""`diff` of two large reports, against the time that Python's json module takes to parse them."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

from bench.common import BUILD
from report.made_up import case, report, timing

CASES = 10_000
PARSE_TARGET = 1
GROWTH_TARGET = 12


def write_reports(folder, count):
    """The new one is in reverse order, and one case in a hundred has slowed."""
    old = [case(f"case[n={i}]") for i in range(count)]
    new = [{**one, "timing": timing(4.5)} if i % 100 == 0 else one for i, one in enumerate(old)]
    files = folder / "old.json", folder / "new.json"
    for file, cases in zip(files, (old, new[::-1]), strict=True):
        file.write_text(json.dumps(report(*cases)))
    return files


def best_seconds(work, repeats):
    def once():
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(once() for _ in range(repeats))


def diff(files):
    done = subprocess.run([BUILD / "kernelgate", "diff", *files], capture_output=True, check=False)
    assert done.returncode == 1, done.stderr


def main():
    with tempfile.TemporaryDirectory() as folder:
        files = write_reports(Path(folder), CASES)
        parse = best_seconds(lambda: [json.loads(file.read_bytes()) for file in files], 3)
        small = best_seconds(lambda: diff(files), 3)
        files = write_reports(Path(folder), 10 * CASES)
        large = best_seconds(lambda: diff(files), 1)
    print(
        f"diff of {CASES:,} cases: {small:.2f} s; json.loads {parse:.2f} s; "
        f"ratio {small / parse:.2f}; target under {PARSE_TARGET}"
    )
    print(
        f"diff of {10 * CASES:,} cases: {large:.2f} s; of {CASES:,} {small:.2f} s; "
        f"ratio {large / small:.1f}; target under {GROWTH_TARGET}"
    )
