"""Forward and backward are phases, each with a verdict of its own."""

import json

import jsonschema
import pytest
from plugins.placed import KERNEL, case

WAITING = """
import time

import torch


def wait(us):
    end = time.perf_counter() + us / 1e6
    while time.perf_counter() < end:
        pass


class Copy(torch.autograd.Function):
    @staticmethod
    def forward(context, x, us, backward_us):
        context.backward_us = backward_us
        wait(us if context.needs_input_grad[0] else 0)
        return x.clone()

    @staticmethod
    def backward(context, upstream):
        wait(context.backward_us)
        return upstream.clone(), None, None


def copy(x, us, backward_us):
    return Copy.apply(x, us, backward_us)
"""


def passes(candidate, original, kernel=KERNEL):
    return case(candidate, original, kernel, mode="forward_backward")


@pytest.mark.parametrize("kernel", [KERNEL, "k.py:copy"], ids=["c", "autograd"])
def test_a_gain_in_one_pass_does_not_hide_a_loss_in_the_other(kg, kernel):
    kg.write("k.py", WAITING)
    quick_start, quick_end = {"us": 600, "backward_us": 2400}, {"us": 6000, "backward_us": 600}
    cases = [
        passes(quick_start, quick_end, kernel) | {"name": "backward"},
        passes({"us": 2400, "backward_us": 600}, {"us": 600, "backward_us": 6000}, kernel)
        | {"name": "forward"},
    ]
    outcome = kg.gate(cases, "--time-budget", "60", timing=True)
    assert outcome.code == 1
    for result in outcome.report["cases"]:
        verdicts = {name: phase["verdict"] for name, phase in result["timing"]["phases"].items()}
        others = dict.fromkeys(("forward", "backward", "total"), "faster")
        assert verdicts == others | {result["id"]: "slower"}, outcome
        assert result["findings"][0]["message"].startswith(f"{result['id']} is ")
    schema = json.loads((kg.root / "reports/report.schema.json").read_text())
    jsonschema.validate(outcome.report, schema)
    assert kg.run("verify", "report.json").code == 0


@pytest.mark.parametrize("side", [0, 1])
def test_a_kernel_that_needs_its_gradients_is_timed_as_one(kg, side):
    sides = [{"us": 200}, {"us": 800}]
    sides[side] |= {"needs_gradients": True}
    outcome = kg.gate(passes(*sides), timing=True)
    timing = outcome.case["timing"]
    assert (outcome.code, outcome.case["findings"], timing["verdict"]) == (0, [], "faster"), outcome
    assert "phases" not in timing and "without gradients" in outcome.stdout
