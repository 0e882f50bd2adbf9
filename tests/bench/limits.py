"""How long input that is past a limit takes to be refused."""

import re
import resource
import tempfile
from pathlib import Path

from conftest import Kernelgate
from suite.test_bad_case_files import BEYOND_LIMITS, OUT, custom, matmul


def processor_seconds():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def main():
    sizes = list(range(1, 301))
    inputs = {
        "sizes, strides and rank": [content for content, _, _ in BEYOND_LIMITS],
        "100,001 listed cases": [{"defaults": matmul(), "cases": [{}] * 100_001}],
        "two matrices": [[matmul(name=name, matrix={"m": sizes, "n": sizes}) for name in "ab"]],
        "the last of 90,000 cases": [matmul(matrix={"m": [*sizes[1:], 2**40], "n": sizes})],
        "100,000 tensors": [custom(**{f"t{i}": OUT for i in range(100_000)})],
        "nesting": ["[" * 30_000_000],
        "file size": [" " * 40_000_000],
    }
    with tempfile.TemporaryDirectory() as folder:
        kg = Kernelgate(Path(folder), folder)
        for name, contents in inputs.items():
            slowest = 0
            for content in contents:
                path = kg.write("cases.json", content)
                start = processor_seconds()
                refused = kg.run("gate", path, "--candidate", "builtin:matmul_simple")
                slowest = max(slowest, processor_seconds() - start)
                assert refused.code == 2 and re.search("limit|overflows", refused.stderr), refused
            print(f"{name}: refused in {slowest:.2f} s of processor time (target 1)")
