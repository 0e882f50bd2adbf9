"""Triton's interpreter gives values and no times."""

import pytest

KERNELS = """
import time
import torch
import triton
import triton.language as tl

@triton.jit
def twice(x, out, N: tl.constexpr):
    at = tl.arange(0, N)
    tl.store(out + at, 2 * tl.load(x + at))

def launched(x):
    out = torch.empty_like(x)
    twice[(1,)](x, out, 16)
    return out

def plain(x):
    return 2 * x

def sleepy(x):
    time.sleep(0.005)
    return 2 * x
"""


def gate(kg, candidate, original):
    kg.write("twice.py", KERNELS)
    sides = {"candidate": f"twice.py:{candidate}", "original": f"twice.py:{original}"}
    case = {"op": "custom", "reference": "twice.py:plain", "probes": False, **sides}
    return kg.gate(case | {"tensors": {"x": {"shape": [16]}}}, timing=True)


@pytest.mark.parametrize("sides", [("launched", "plain"), ("plain", "launched")])
def test_a_case_with_an_interpreted_side_is_neither_slower_nor_faster(kg, sides):
    outcome = gate(kg, *sides)
    assert (outcome.code, outcome.report["waived"]) == (0, {"interpreted": 1}), outcome
    assert "timing" not in outcome.case
    assert "a kernel in Triton's interpreter cannot be timed" in outcome.stdout
    assert not any(side.get("notes") for side in outcome.case["sides"].values())


def test_a_kernel_that_only_imports_triton_is_timed(kg):
    outcome = gate(kg, "sleepy", "plain")
    assert (outcome.code, outcome.kinds()) == (1, {"slower"}), outcome
    assert "ran_on" not in outcome.case["sides"]["candidate"]
