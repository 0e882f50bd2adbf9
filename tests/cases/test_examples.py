"""The worked examples pass as they ship, and fail once their kernel is broken."""

import shutil
from pathlib import Path

import pytest

CASES = Path(__file__).parents[2] / "cases"
EXAMPLES = sorted(folder.name for folder in (CASES / "examples").iterdir() if folder.is_dir())
EXAMPLES.remove("flow_matching")  # it trains for minutes; tests/transport runs it short
FAULTS = {
    "add_rmsnorm": ("fused.c", "(double)cols", "(double)(cols - 1)"),
    "cblas_sgemm": ("adapter.c", "1.0f", "1.001f"),
    "complex_fft": ("fft.c", "-3.14159265F", "-3.1415F"),
    "int4_matmul": ("int4.py", "b & 15, b >> 4", "b >> 4, b & 15"),
    "int8_matmul": ("int8.c", "int32_t sum", "int16_t sum"),
    "mxfp4_matmul": ("mxfp4.c", "b_scales, block, j", "b_scales, 0, j"),
    "kv_cache": ("online.c", "total * shrink", "total"),
    "paged_attention": ("paged.py", "total * shrink", "total"),
    "quantised_dot": ("q4.c", "part[i + HALF]", "part[i]"),
    "top_k": ("top_k.py", "[:, -k:]", "[:, -k - 1 : -1]"),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_passes(kg, name):
    outcome = kg.gate(CASES / "examples" / name / "cases.json")
    assert outcome.code == 0, outcome
    assert {result["status"] for result in outcome.report["cases"]} == {"passed"}
    assert outcome.kinds("warning") == set(), outcome


@pytest.mark.parametrize("name", FAULTS)
def test_fails_when_broken(kg, name):
    shutil.copytree(CASES / "examples" / name, kg.folder, dirs_exist_ok=True)
    file, right, wrong = FAULTS[name]
    kg.write(file, (kg.folder / file).read_text().replace(right, wrong))
    outcome = kg.gate(kg.folder / "cases.json")
    assert outcome.code == 1, outcome
    assert "mismatch" in outcome.kinds()


def test_pytorch_passes_every_op(kg):
    outcome = kg.gate(CASES / "pytorch.json")
    assert outcome.code == 0, outcome
    passed = {
        (result["op"], result["params"]["dtype"])
        for result in outcome.report["cases"]
        if result["status"] == "passed"
    }
    assert len(passed) == 10 * 3
