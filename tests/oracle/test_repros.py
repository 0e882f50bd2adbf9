"""Small cases that a guessed budget and one probe got wrong. Each ends as its name says."""

import json
import re
import shutil
from pathlib import Path

HERE = Path(__file__).parent
STATUS = {"wrong": "failed", "right": "passed", "unjudged": "skipped"}
# One function for them all, since each kernel that fails starts a Python of its own.
DISPATCH = """
import functools
import inspect
import torch_ops

signature = functools.cache(inspect.signature)  # or it would cost as much as a small kernel

def call(function, **given) -> "torch.Tensor":
    target = getattr(torch_ops, function)
    return target(**{name: given[name] for name in signature(target).parameters})
"""


def failures_by_id(outcome):
    cases = outcome.report["cases"]
    for case in cases:
        assert case["status"] == STATUS[case["id"].partition("_")[0]], (case["id"], outcome)
    return {
        case["id"]: {f["kind"] for f in case["findings"] if f["severity"] == "failure"}
        for case in cases
    }


def test_c_kernels(kg):
    failures = failures_by_id(kg.gate(HERE / "values.json"))
    assert failures["wrong_relu_nan"] == {"swallowed_nan"}
    assert failures["wrong_exp_zero"] == failures["wrong_int8_saturation"] == {"mismatch"}


def test_pytorch_kernels(kg):
    shutil.copy(HERE / "torch_ops.py", kg.folder)
    kg.write("dispatch.py", DISPATCH)
    text = re.sub(
        r'"torch_ops.py:(\w+)"',
        lambda name: json.dumps({"kernel": "dispatch.py:call", "params": {"function": name[1]}}),
        (HERE / "torch_ops.json").read_text(),
    )
    outcome = kg.gate(kg.write("ops.json", text), "--threads", 1, timing=True)
    failures = failures_by_id(outcome)
    assert failures["wrong_memoised[variant=by_version]"] == {"stale_result"}
    assert failures["wrong_memoised[variant=when_familiar]"] == {"stale_result"}
