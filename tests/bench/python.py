"""How long a check from Python takes, and each of many candidates."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from bench import common

CANDIDATES = 30
SOFTMAX = """import torch

def softmax(x):
    for _ in range({copies}):
        x = x.clone()
    return torch.softmax(x * {factor}, -1)
"""


def checks(import_seconds):
    import kernelgate
    import torch

    def reference(x, weight):
        return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6) * weight

    def check():
        x, weight = torch.randn(8, 256), torch.randn(256)
        fused = torch.nn.functional.rms_norm
        kernelgate.assert_correct(lambda x, w: fused(x, w.shape, w, 1e-6), reference, x, weight)

    torch.manual_seed(0)
    first, second = common.seconds_of(check), common.seconds_of(check)
    later = common.median_seconds(check, 9)
    figures = (
        f"{second:.2f} s, {second / import_seconds:.2f}x an import of PyTorch; "
        f"the first {first:.2f} s, and the median of 9 more {later:.2f} s"
    )
    common.show("a second small check", figures, "0.5 s", second < 0.5)


def candidates(folder, import_seconds):
    """One in five is wrong, and the others differ in speed."""
    for index in range(CANDIDATES + 1):
        source = SOFTMAX.format(copies=index % 7, factor=1.01 if index % 5 == 4 else 1)
        (folder / f"k{index}.py").write_text(f"{source}# {index}\n")
    kernels = dict.fromkeys(("reference", "original", "candidate"), f"k{CANDIDATES}.py:softmax")
    case = {"op": "custom", "tensors": {"x": {"shape": [16, 256]}}, **kernels}
    (folder / "cases.json").write_text(json.dumps(case))
    files = [f"k{index}.py" for index in range(CANDIDATES)]
    for label, flags in (("judged", ["--no-timing"]), ("judged and timed", [])):
        command = [common.BUILD / "kernelgate", "rank", "cases.json", *files, "-o", "ranking.json"]
        run = [*command, *flags]
        total = common.seconds_of(
            lambda run=run: subprocess.run(run, cwd=folder, capture_output=True, check=True)
        )
        rows = json.loads((folder / "ranking.json").read_text())["candidates"]
        assert sum(row["status"] == "passed" for row in rows) == CANDIDATES * 4 // 5
        each = total / CANDIDATES
        figures = f"{each:.2f} s each, {each / import_seconds:.2f}x an import of PyTorch"
        common.show(f"{CANDIDATES} small candidates, {label}", figures, "1 s", each < 1)


def main():
    os.environ["PATH"] = f"{common.BUILD}:{os.environ['PATH']}"
    importing = [sys.executable, "-c", "import os, torch; os._exit(0)"]
    import_seconds = common.median_seconds(lambda: subprocess.run(importing, check=True), 3)
    print(f"an import of PyTorch: {import_seconds:.2f} s")
    checks(import_seconds)
    with tempfile.TemporaryDirectory() as folder:
        candidates(Path(folder), import_seconds)


if __name__ == "__main__":
    main()
