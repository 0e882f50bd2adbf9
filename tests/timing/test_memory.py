"""Peak memory is the same in any order of cases, and gets a verdict when one is asked for."""

import json

import jsonschema
import pytest
from plugins.placed import case

HUNGRY = """
#include <kernelgate/kernel.h>
#include <stdlib.h>
#include <string.h>

static char* touched(size_t bytes) {
  volatile char* memory = malloc(bytes);
  for (size_t i = 0; i < bytes; i += 512) memory[i] = 1;
  return (char*)memory;
}

int copy(const kg_call* call) {
  static char* table;
  const size_t kept = (size_t)call->number(call, "kept", 0) << 20;
  if (table == NULL && kept > 0) table = touched(kept);
  free(touched((size_t)call->number(call, "scratch", 0) << 20));
  memcpy(call->tensor(call, "y")->data, call->tensor(call, "x")->data, 256);
  return 0;
}
"""

HUNGRY_PYTHON = """
import numpy as np

tables = []


def copy(x, kept=0, scratch=0):
    if kept and not tables:
        tables.append(np.ones(kept << 20, np.uint8))
    return x * np.ones(max(1, scratch << 20), np.uint8)[0]
"""


@pytest.fixture(params=["hungry.c:copy", "hungry.py:copy"])
def kernel(request, kg):
    if kg.sanitized:
        pytest.skip("AddressSanitizer holds freed memory back")
    kg.write("hungry.c", HUNGRY)
    kg.write("hungry.py", HUNGRY_PYTHON)
    return request.param


def test_reordering_cases_changes_no_peak(kg, kernel):
    sizes = {"a": 0, "b": 30, "c": 6}
    cases = [
        case({"kept": 16, "scratch": size}, {}, kernel, name=name) for name, size in sizes.items()
    ]
    kept = 16 if kernel.startswith("hungry.c") else 0
    for name, order in (("old.json", cases), ("new.json", cases[::-1])):
        report = kg.gate(order).report
        for result in report["cases"]:
            mebibytes = result["sides"]["candidate"]["peak_bytes"] / 2**20
            assert mebibytes == pytest.approx(kept + sizes[result["id"]], abs=1), result["id"]
        kg.write(name, report)
    assert kg.run("diff", "old.json", "new.json").code == 0
    assert kg.run("diff", "new.json", "old.json").code == 0


def test_what_is_slight_beside_the_tensors_is_recorded_and_no_regression(kg):
    kg.write("hungry.c", HUNGRY.replace("256", "1 << 24"))
    tensors = {"x": {"shape": [1 << 22]}, "y": {"shape": [1 << 22], "role": "output"}}
    cases = [case({"kept": 2}, {}, "hungry.c:copy", name=name, tensors=tensors) for name in "ab"]
    for name, order in (("old.json", cases), ("new.json", cases[::-1])):
        report = kg.gate(order).report
        assert report["cases"][1]["sides"]["candidate"]["inherited_bytes"] >= 2 << 20
        kg.write(name, report)
    assert kg.run("diff", "old.json", "new.json").code == 0
    judged = kg.gate(cases, "--max-memory-growth", "10").report["cases"]
    assert [result["memory_verdict"] for result in judged] == ["more", "more"]


def test_growth_beyond_the_limit_fails_and_keeps_its_timing(kg, kernel):
    sizes = {"more": 12, "same": 9, "less": 2}
    cases = [
        case({"scratch": size}, {"scratch": 8}, kernel, name=name) for name, size in sizes.items()
    ]
    assert kg.gate(cases).code == 0
    flags = "--max-memory-growth", "30%", "--max-slowdown", "1e6"
    outcome = kg.gate(cases, *flags, timing=True)
    assert (outcome.code, outcome.kinds()) == (1, {"memory_growth"}), outcome
    for result in outcome.report["cases"]:
        assert result["memory_verdict"] == result["id"] and "timing" in result
        assert (result["status"] == "failed") == (result["id"] == "more")
    schema = json.loads((kg.root / "reports/report.schema.json").read_text())
    jsonschema.validate(outcome.report, schema)
    assert kg.run("verify", "report.json").code == 0
    outcome.report["cases"][0]["memory_verdict"] = "same"
    assert kg.run("verify", kg.write("edited.json", outcome.report)).code == 1


ATTENTION = """
import torch


def attend(x, unused=0):
    return (x @ x.T * 0.25).softmax(-1) @ x
"""


def test_the_peak_of_pytorch_is_what_it_holds_whatever_the_heap_has_been_through(kg):
    kg.write("k.py", ATTENTION)
    sizes = [1500, 400, 1100, 700, 1500, 128, 1100]
    cases = [
        case({"unused": 1}, {}, "k.py:attend", name=f"case{index}")
        | {"tensors": {"x": {"shape": [n, 16]}, "y": {"shape": [n, 16], "role": "output"}}}
        for index, n in enumerate(sizes)
    ]
    outcome = kg.gate(cases, "--max-memory-growth", "5")
    assert outcome.code == 0, outcome
    for n, result in zip(sizes, outcome.report["cases"], strict=True):
        for side in result["sides"].values():
            assert side["peak_bytes"] == pytest.approx(2 * 4 * n * n, abs=1 << 20), n


def test_a_few_pages_are_no_growth(kg, kernel):
    outcome = kg.gate(case({"scratch": 0}, {}, kernel), "--max-memory-growth", "0")
    assert (outcome.code, outcome.case["memory_verdict"]) == (0, "same"), outcome
