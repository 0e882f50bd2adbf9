"""Many candidates against one original."""

import json

KERNEL = """
#include <kernelgate/kernel.h>
#include <stdlib.h>
#include <unistd.h>
KG_EXPORT int twice(const kg_call* call) {
  const float* x = call->tensor(call, "x")->data;
  float* out = call->tensor(call, "out")->data;
  for (int i = 0; i < 16; ++i) out[i] = 2 * x[i];
  %s;
  return KG_OK;
}
"""
REFERENCE = """
def twice(x):
    with open("calls", "a") as log:
        log.write("x")
    return 2 * x
"""
CASE = {
    "op": "custom",
    "tensors": {"x": {"shape": [16]}},
    "reference": "reference.py:twice",
    "original": "original.c:twice",
}


def rank(kg, bodies, *flags):
    for name, body in {"original": "usleep(2000)", **bodies}.items():
        kg.write(f"{name}.c", KERNEL % body)
    kg.write("reference.py", REFERENCE)
    kg.write("cases.json", CASE)
    kg.write("calls", "")
    files = [f"{name}.c" for name in bodies]
    outcome = kg.run("rank", "cases.json", *files, "-o", "ranking.json", *flags)
    assert outcome.code == 0, outcome
    return outcome, json.loads((kg.folder / "ranking.json").read_text())["candidates"]


def test_each_fault_costs_only_its_own_row(kg):
    bodies = {
        "broken": "no such C",
        "wrong": "out[3] = 0",
        "crashing": "abort()",
        "hanging": "pause()",
        "right": "",
    }
    outcome, rows = rank(kg, bodies, "--no-timing", "--compile-timeout", "3")
    assert [(row["kernel"], row["status"], row["outcome"]) for row in rows] == [
        ("right.c", "passed", "right"),
        ("broken.c", "failed", "does not load"),
        ("wrong.c", "failed", "wrong"),
        ("crashing.c", "failed", "crashes"),
        ("hanging.c", "failed", "hangs"),
    ]
    assert "5 candidates: 1 right, 4 failed" in outcome.stdout
    assert "--candidate wrong.c" in outcome.stdout


def test_only_right_candidates_are_timed_and_a_slow_one_is_not_wrong(kg):
    _, rows = rank(kg, {"slow": "usleep(20000)", "wrong": "out[0] = 1", "quick": ""})
    assert [(row["kernel"], row["status"], "speedup" in row) for row in rows] == [
        ("quick.c", "passed", True),
        ("slow.c", "passed", True),
        ("wrong.c", "failed", False),
    ]


def test_more_candidates_ask_no_more_of_the_reference(kg):
    rank(kg, {"a": ""}, "--no-timing")
    for_one = (kg.folder / "calls").read_text()
    rank(kg, {"a": "", "b": ";", "c": ";;"}, "--no-timing")
    assert (kg.folder / "calls").read_text() == for_one != ""


def test_a_broken_original_is_nobodys_row(kg):
    rank(kg, {"a": ""}, "--no-timing")
    kg.write("original.c", "no such C")
    outcome = kg.run("rank", "cases.json", "a.c")
    assert outcome.code == 2 and "original.c" in outcome.stderr
    assert kg.run("rank", "cases.json", "a.c", "-o", "cases.json").code == 2


def test_no_input_is_overwritten(kg):
    rank(kg, {"right": ""}, "--no-timing")
    kg.write("table.json", "kept")
    kg.write(
        "cases.json", CASE | {"original": {"kernel": "original.c:twice", "files": ["table.json"]}}
    )
    assert kg.run("rank", "cases.json", "right.c", "-o", "table.json").code == 2
    assert (kg.folder / "table.json").read_text() == "kept"


def test_a_given_compile_timeout_holds(kg):
    rank(kg, {"right": ""}, "--no-timing", "--timeout=1", "--compile-timeout=600")
    assert (
        json.loads((kg.folder / "ranking.json").read_text())["policy"]["compile_timeout_s"] == 600
    )
