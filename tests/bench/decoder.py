"""Chunked prefill against token by token, at 512 tokens, through `kernelgate tune`.

With KERNELGATE_CHECKPOINT set to a Llama or Qwen3 folder it runs on that model, for many minutes.
"""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from bench.common import BUILD, ROOT

TARGET = 3


def main():
    command = [BUILD / "kernelgate", "tune", ROOT / "cases/chunked_prefill.json"]
    if checkpoint := os.environ.get("KERNELGATE_CHECKPOINT"):
        command += ["--set", f"checkpoint={checkpoint}"]
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "report.json"
        subprocess.run([*command, "-o", path], check=True)
        report = json.loads(path.read_text())
    phase = report["cases"][-1]["timing"]["phases"]["first_token"]
    print(
        f"first of {phase['tokens']} tokens, {report['tuning']['choice']}: "
        f"{phase['candidate']['median_ms']:.1f} ms, "
        f"token by token {phase['original']['median_ms']:.1f} ms, {phase['speedup']:.2f}x  "
        f"target {TARGET}x {'met' if phase['speedup'] >= TARGET else 'MISSED'}; "
        f"the run took {time.perf_counter() - start:.0f} s"
    )


if __name__ == "__main__":
    main()
