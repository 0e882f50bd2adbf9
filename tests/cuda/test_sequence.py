"""Sequences on the simulator, where state lives in the device's memory between steps."""

from pathlib import Path

import pytest

KERNEL = f"{Path(__file__).parent / 'kernels/running_sum.cu'}:running_sum"


def running_sum(params, **others):
    return {
        "op": "custom",
        "original": KERNEL,
        "candidate": {"kernel": KERNEL, "params": params},
        "sequence": {"steps": 6, "fresh": "x"},
        "tensors": {
            "x": {"shape": [32]},
            "total": {"shape": [32], "role": "inout"},
            "out": {"shape": [32], "role": "output"},
        },
        **others,
    }


@pytest.mark.parametrize("clock", ["device", "graph", "wall"])
def test_timed_runs_repeat_the_validated_one(kg, simulator, clock):
    case = running_sum({"forgets_at": 99}, timing={"clock": clock})
    outcome = kg.gate(case, "--time-budget", "0.5", "--max-slowdown", "900", timing=True)
    assert (outcome.case["status"], outcome.case["findings"]) == ("passed", []), outcome


@pytest.mark.parametrize(
    ("fault", "kind", "step"), [("forgets_at", "mismatch", 3), ("clears_at", "input_modified", 3)]
)
def test_the_wrong_step_is_named(kg, simulator, fault, kind, step):
    outcome = kg.gate(running_sum({fault: 3}))
    assert outcome.kinds() == {kind}, outcome
    assert outcome.case["sequence"]["divergence"]["step"] == step
