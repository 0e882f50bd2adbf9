"""Long lists, vast broadcasts and long texts cost in proportion to what was written."""

import json
import resource
import shlex
import subprocess

import pytest
from doubling import c_source, case

FIRST = """#include <kernelgate/kernel.h>
KG_EXPORT int first(const kg_call* call) {
  float* x = call->tensor(call, "x")->data;
  *(float*)call->tensor(call, "out")->data = *x;
  if (call->number(call, "spoils", 0) != 0) x[1] += 1;
  return KG_OK;
}
KG_EXPORT int nothing(const kg_call* call) { return KG_OK; }
"""
VAST = {"x": {"shape": [2, 2**36], "strides": [1, 0]}, "out": {"shape": [1], "role": "output"}}


def run_within(kg, *arguments):
    """With limits that quadratic growth is far beyond."""

    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        if not kg.sanitized:
            resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    return subprocess.run(
        [kg.binary, *arguments],
        cwd=kg.folder,
        env=kg.env,
        preexec_fn=limit,
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.mark.parametrize(
    ("keys", "left"),
    [
        (
            {"matrix": {"n": list(range(90000))}, "exclude": [{"n": i} for i in range(89999)]},
            "custom[n=89999]",
        ),
        (
            {
                "variants": {f"v{i}": {} for i in range(20000)},
                "exclude": [{"variant": f"v{i}"} for i in range(1, 20000)],
            },
            "custom[variant=v0]",
        ),
        (
            {
                "matrix": {"m": list(range(20)), "n": list(range(20))},
                "exclude": [
                    {"m": list(range(19)), "n": list(range(20))},
                    {"m": [19], "n": list(range(1, 20))},
                ],
            },
            "custom[m=19,n=0]",
        ),
        (
            {"sequence": {"stages": [{"name": f"s{i}", "length": 1} for i in range(300000)]}},
            "custom",
        ),
    ],
    ids=["matrix", "variants", "lists", "stages"],
)
def test_long_lists(kg, keys, left):
    done = run_within(kg, "list", kg.write("cases.json", case("k.c:twice", **keys)))
    assert (done.returncode, done.stdout) == (0, left + "\n"), done.stderr


def test_a_long_list_to_tune(kg):
    cases = kg.write("cases.json", case("k.c:twice", tune={"tile": list(range(20000))}))
    done = run_within(kg, "tune", cases)
    assert done.returncode == 2 and "k.c does not exist" in done.stderr


def test_a_vast_broadcast_is_judged_saved_and_verified(kg):
    kg.write("k.c", FIRST)
    cases = kg.write("cases.json", case("k.c:first", original="k.c:first", tensors=VAST))
    done = run_within(kg, "gate", cases, "--no-timing", "--save", "saved", "-o", "r.json")
    assert done.returncode == 0, done.stdout
    assert run_within(kg, "verify", "r.json").returncode == 0
    spoilt = run_within(kg, "gate", cases, "--no-timing", "--set", "spoils=1")
    assert spoilt.returncode == 1 and "changed its input x[1,0]" in spoilt.stdout


@pytest.mark.parametrize("helper", ["reference", "generate", "canonicalize"])
def test_the_memory_estimate_counts_a_helpers_dense_copies(kg, helper):
    kg.write("k.c", FIRST)
    outcome = kg.gate(case("k.c:first", tensors=VAST, **{helper: "k.c:first"}))
    assert outcome.code == 3 and "is available" in outcome.case["skip_reason"]


def test_a_reference_that_would_never_end_is_not_started(kg):
    kg.write("k.c", FIRST)
    flat = {"strides": [0, 0]}
    params = {"m": 1, "n": 2**13, "k": 2**24}
    suite = {"op": "matmul", "params": params, "tensors": {"a": flat, "b": flat}}
    outcome = kg.gate({**suite, "candidate": "k.c:nothing"})
    assert outcome.code == 3 and "operations of the reference" in outcome.case["skip_reason"]


LONG = "é" * 500_000


@pytest.mark.parametrize(
    "suite",
    [
        case("k.c:twice", op=LONG),
        case(f"{LONG}.c:twice"),
        case(f"k.c:{LONG}"),
        case("k.c:twice", tensors={"x": {"shape": [LONG]}}),
        case("k.c:twice", tensors={"x": {"file": LONG}}),
        case({"kernel": "k.c:twice", "build": "false " + "x" * 100_000}),
        case("k.py:fails", original="k.c:twice"),
        case("k.c:twice", original="k.c:twice", known_failure={"kind": "crash", "reason": LONG}),
    ],
    ids=range(8),
)
def test_messages_quote_little(kg, suite):
    kg.write("k.c", c_source())
    kg.write("k.py", "def fails(x): raise ValueError('word\\n' * 1000000)")
    outcome = kg.gate(suite)
    assert "[...]" in outcome.stdout + outcome.stderr or len(outcome.stderr) < 1000
    assert len(outcome.stdout + outcome.stderr) < 12000


@pytest.mark.parametrize("name", ["a*", "a?", "a\\*", "a\\"])
def test_a_repro_line_selects_its_own_case_alone(kg, name):
    kg.write("k.c", c_source())
    names = ["a*", "a?", "ab", "a\\*", "a\\", "a\\b"]
    report = kg.gate([case("k.c:twice", original="k.c:twice", name=n) for n in names]).report
    repro = shlex.split(report["cases"][names.index(name)]["repro"])
    again = json.loads(kg.run(*repro[1:], "-o", "-").stdout)
    assert [one["id"] for one in again["cases"]] == [name]
