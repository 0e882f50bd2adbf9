"""Which device a case runs on, and what its workers see of the machine."""

import numpy as np
import pytest
from safetensors.numpy import save_file

TENSORS = {"x": {"shape": [3, 5]}, "y": {"shape": [3, 5], "role": "output"}}
NUMPY = """
import os
import numpy as np

def doubled(x):
    return np.add(x, x)

def into(x, y):
    np.add(x, x, out=y)

def tripled(x):
    return np.multiply(x, 3)
"""
TELLS_ITS_VARIABLES = """
#include <kernelgate/kernel.h>
#include <stdio.h>
#include <stdlib.h>

KG_EXPORT int tell(const kg_call* call) {
  char text[100];
  snprintf(text, sizeof text, "%s and %s", getenv("CUDA_VISIBLE_DEVICES"),
           getenv("CUDA_DEVICE_MAX_CONNECTIONS"));
  return call->fail(call, text);
}
"""


def test_the_key_chooses_and_the_flag_overrides(kg, simulator):
    case = {"op": "softmax", "params": {"rows": 2, "cols": 8}, "probes": False}
    case["candidate"] = "builtin:softmax_simple"
    cases = [case | {"name": "here"}, case | {"name": "there", "device": "CUDA:0"}]
    mixed = kg.gate(cases)
    assert [one["device"] for one in mixed.report["cases"]] == ["cpu", "cuda:0"], mixed
    assert "ran on cpu, cuda:0" in mixed.stdout
    assert "cuda:0" in next(line for line in mixed.stdout.splitlines() if line.startswith("there"))
    forced = kg.gate(cases, "--device", "cpu")
    assert {one["device"] for one in forced.report["cases"]} == {"cpu"}
    assert forced.stdout.rstrip().endswith("ran on cpu")


@pytest.mark.parametrize("device", ["gpu", "cuda:", "cuda:-1", "cuda:1x", 0])
def test_a_bad_device_is_named_with_its_place(kg, device):
    outcome = kg.gate({"op": "softmax", "candidate": "builtin:softmax_simple", "device": device})
    assert outcome.code == 2
    assert ".json:1:" in outcome.stderr
    assert "device" in outcome.stderr


def test_a_card_that_is_not_there_skips_the_case(kg, norm_case):
    for env in ({}, {"CUDA_VISIBLE_DEVICES": "0", "KERNELGATE_SIM_CARDS": "2"}):
        outcome = kg.gate(norm_case("right"), "--device", "cuda:1", env=env)
        assert outcome.code == 3
        assert "no cuda:1" in outcome.case["skip_reason"]
        assert "ran on" not in outcome.stdout


@pytest.mark.parametrize(
    ("env", "own", "seen"),
    [
        ({}, {}, "1 and 8"),
        ({"CUDA_VISIBLE_DEVICES": "3,2"}, {}, "2 and 8"),
        ({"CUDA_DEVICE_MAX_CONNECTIONS": "32"}, {}, "1 and 32"),
        ({}, {"CUDA_DEVICE_MAX_CONNECTIONS": "1"}, "1 and 1"),
    ],
)
def test_a_worker_sees_its_card_alone_and_has_several_queues(kg, simulator, env, own, seen):
    kernel = {"kernel": f"{kg.write('tell.c', TELLS_ITS_VARIABLES)}:tell", "env": own}
    case = {"op": "softmax", "params": {"rows": 2, "cols": 8}, "candidate": kernel}
    env = {"KERNELGATE_SIM_CARDS": "4", "CUDA_DEVICE_MAX_CONNECTIONS": "1"} | env
    (finding,) = kg.gate(case, "--device", "cuda:1", env=env).case["findings"]
    assert finding["message"] == seen


@pytest.mark.parametrize(("symbol", "kinds"), [("into", set()), ("tripled", {"mismatch"})])
def test_numpy_runs_on_the_host_of_a_cuda_case(kg, simulator, symbol, kinds):
    source = kg.write("ops.py", NUMPY)
    case = {"op": "custom", "tensors": TENSORS, "device": "cuda", "probes": False}
    outcome = kg.gate(case | {"reference": f"{source}:doubled", "candidate": f"{source}:{symbol}"})
    assert (outcome.code, outcome.kinds()) == (len(kinds), kinds), outcome
    assert "ran on cuda (the candidate on the host)" in outcome.stdout


def test_triton_goes_to_a_card_unless_something_holds_it_back(kg, simulator):
    source = (kg.root / "cases/examples/triton_softmax/softmax.py").read_text()
    kg.write("fused.py", source + "\nimport torch\ntorch.cuda.is_available = lambda: True\n")
    host_code = kg.build / "lib/kernelgate/builtins.so"
    defaults = {"op": "softmax", "params": {"rows": 2, "cols": 8}, "probes": False}
    defaults |= {"candidate": "fused.py:softmax", "original": "builtin:softmax_simple"}
    cases = [
        {"name": "triton"},
        {"name": "told", "device": "cpu"},
        {"name": "beside host code", "original": f"{host_code}:softmax_simple"},
    ]
    # PyTorch cannot start on the simulator, so the first case gets no further than the card.
    outcome = kg.gate({"defaults": defaults, "cases": cases})
    assert [case["device"] for case in outcome.report["cases"]] == ["cuda", "cpu", "cpu"]
    assert {case["status"] for case in outcome.report["cases"][1:]} == {"passed"}, outcome
    assert "cpu (Triton's interpreter)" in outcome.stdout


def test_a_pytorch_that_cannot_use_the_card_is_not_the_kernels_fault(kg, simulator):
    kg.write("plain.py", "import torch\n\ndef softmax(x):\n    return torch.softmax(x, -1)\n")
    case = {"op": "softmax", "params": {"rows": 2, "cols": 8}, "candidate": "plain.py:softmax"}
    outcome = kg.gate(case, "--device", "cuda", env={"CUDA_VISIBLE_DEVICES": "-1"})
    assert (outcome.code, "cannot use this card" in outcome.stderr) == (2, True), outcome


def test_a_saved_result_is_compared_with_a_cuda_kernel_and_never_timed(kg, norm_case):
    save_file({"old.out": np.zeros((3, 300), "f4")}, kg.folder / "saved.safetensors")
    case = norm_case("right", original="saved.safetensors:old", probes=False)
    outcome = kg.gate(case, "--device", "cuda", timing=True, env={"KERNELGATE_SIM_NAME": "a card"})
    assert (outcome.code, outcome.kinds("warning")) == (0, {"mismatch"}), outcome
    assert "timing" not in outcome.case
