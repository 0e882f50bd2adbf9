"""scripts/gpu-check, as far as it goes without a card."""

import subprocess

import pytest
from conftest import Kernelgate


@pytest.mark.skipif(Kernelgate.sanitized, reason="a sanitized build is not bundled")
def test_the_bundle_runs_where_it_is_put(kg, simulator):
    def gpu_check(bundle, *arguments):
        env = {**kg.env, "KERNELGATE_GPU_BUNDLE": str(bundle), "KERNELGATE_BUILD": str(kg.build)}
        command = [kg.root / "scripts/gpu-check", *arguments]
        return subprocess.run(command, env=env, capture_output=True, text=True, check=False)

    assert gpu_check(kg.folder / "made").returncode == 2
    made = gpu_check(kg.folder / "made", "--bundle")
    assert made.returncode == 0, made.stderr
    moved = (kg.folder / "made").rename(kg.folder / "moved")
    done = gpu_check(moved, "--simulator", simulator)
    assert done.returncode == 3, done.stdout + done.stderr
    card, *rows = done.stdout.splitlines()
    assert card.startswith("simulated")
    assert sum(row.startswith("ok ") for row in rows) > 30
    assert {"packed:", "debugging:"} <= {row.split()[1] for row in rows if row.startswith("ok ")}
    assert all(row.startswith("ok ") or row.endswith("needs a real card") for row in rows)
    assert (moved / "reports/rows.txt").read_text() == done.stdout
    assert " ms" not in done.stdout

    cut_short = gpu_check(moved, "--simulator", simulator, "--only", "memory", "--seconds", "0")
    assert (cut_short.returncode, "out of time" in cut_short.stdout) == (1, True), cut_short.stdout
