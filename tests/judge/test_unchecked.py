"""What could not be checked is not a pass, and what was left out on purpose is counted."""

import csv
import io
import xml.etree.ElementTree as ET

import pytest
from repository import Repository

KERNELS = """
import functools, os, sys, time
import numpy as np

def twice(x): return 2 * x
def doubled(x): return x + x
def thrice(x): return 3 * x
def hangs(x): time.sleep(60)
def aborts(x): os.abort()
def raises(x): raise ValueError("broken")
def hungry(x): raise MemoryError
def declines(x): raise NotImplementedError
def fades(x, step): return 2 * x + (np.nan if step else 0)
def idle(x, out): pass
def signs(x): return (x > 0).astype(np.int32)

def defined_at(x, count):
    return np.where(np.arange(len(x)) < count, 2 * x, np.nan).astype(x.dtype)

def only_for_64(x): return 2 * x + (0 if len(x) == 64 else np.nan)

def slip(x, which):
    if which == "method": return x.reshape()
    if which == "exit": sys.exit(1)
    if which == "name": return y
    if which == "attribute": return x.shap
    if which == "call": return twice()
    if which == "import": import no_such_module
    if which == "type": raise TypeError("expected float16")
    assert which != "assert"
    raise ValueError("a negative size")

def misnamed(y): raise ValueError

def tiled(x, tile=8): return 2 * x
def tiled_loosely(x, tile=8, **_): return 2 * x
def tiled_carelessly(x, tile=8, **kwargs): return 2 * x
def tiled_by_key(x, **given): return 2 * x if given.get("tile") or "wide" in given else x + x
def forwards(x, **given): return tiled_loosely(x, **given)
def forwards_locals(x, **given): return tiled_loosely(x, **locals()["given"])
def forwards_later(x, **given): return (lambda: tiled_loosely(x, **given))()
class Careless:
    def __call__(self, x, tile=8, **kwargs): return 2 * x
careless_object = Careless()
careless_partial = functools.partial(tiled_carelessly)
by_lambda = lambda x, **given: tiled_loosely(x, **given)
"""
BRIEFLY = ("--timeout", "1", "--compile-timeout", "2")


@pytest.fixture
def case(kg):
    kg.write("k.py", KERNELS)

    def make(candidate="twice", reference="twice", original=None, out=None, **more):
        tensors = {"x": {"shape": [64]}, "out": {"shape": [64], "role": "output", **(out or {})}}
        named = {"candidate": candidate, "reference": reference, "original": original}
        kernels = {role: f"k.py:{name}" for role, name in named.items() if name}
        return {"op": "custom", "tensors": tensors, **kernels, **more}

    return make


def assert_unjudged(outcome, reason):
    assert (outcome.code, outcome.case["status"]) == (3, "skipped"), outcome
    assert reason in outcome.case["skip_reason"]


@pytest.mark.parametrize("reference", ["hangs", "hungry"])
def test_an_original_does_not_stand_in_for_a_reference_that_failed(kg, case, reference):
    assert_unjudged(kg.gate(case(reference=reference, original="doubled"), *BRIEFLY), reference)


def test_it_still_shows_a_wrong_candidate(kg, case):
    outcome = kg.gate(case("thrice", "hungry", "doubled"))
    assert (outcome.code, outcome.kinds()) == (1, {"mismatch"}), outcome


@pytest.mark.parametrize(("count", "code"), [(0, 3), (1, 3), (8, 3), (16, 0)])
@pytest.mark.parametrize("truth", ["reference", "original"])
def test_a_truth_that_is_nan_nearly_everywhere(kg, case, truth, count, code):
    kernels = {"reference": None, truth: "defined_at"}
    outcome = kg.gate(case(**kernels, params={"count": count}), "--save", "saved")
    assert outcome.code == code, outcome
    assert code == 0 or f"{64 - count} of 64" in outcome.case["skip_reason"]
    assert kg.run("verify", "report.json").code == 0


@pytest.mark.parametrize(("candidate", "dtype"), [("twice", "f32"), ("signs", "i32")])
def test_a_reference_that_writes_nothing(kg, case, candidate, dtype):
    assert_unjudged(kg.gate(case(candidate, "idle", out={"dtype": dtype})), "writ")


def test_a_sequences_reference_that_writes_nothing(kg, case):
    assert_unjudged(kg.gate(case(reference="idle", sequence={"steps": 3})), "next to nothing")


def test_a_formula_that_is_undefined_everywhere(kg):
    case = {"op": "softmax", "params": {"rows": 2, "cols": 8}}
    case |= {
        "candidate": "builtin:softmax_simple",
        "tensors": {"x": {"fill": {"constant": "-inf"}}},
    }
    assert_unjudged(kg.gate(case), "next to nothing")


@pytest.mark.parametrize("sequence", [None, {"steps": 3}])
@pytest.mark.parametrize("original", ["aborts", "raises"])
def test_an_original_that_fails_leaves_bits_and_times_unchecked(kg, case, original, sequence):
    broken = case(original=original, sequence=sequence)
    assert_unjudged(kg.gate(broken | {"bitwise": True}), "bits")
    assert_unjudged(kg.gate(broken, timing=True), "timed")
    untimed = kg.gate(broken)
    assert (untimed.code, untimed.case["waived"]) == (0, ["original_failed"]), untimed


def test_checks_that_may_be_left_out_are_counted_in_every_format(kg, case):
    cases = [
        case(name="memory", original="hungry", bitwise=True),
        case(name="time", original="hangs"),
        case(name="unsupported", original="declines"),
        case(name="reference", reference="declines", original="doubled", timing=False),
    ]
    outcome = kg.gate(cases, *BRIEFLY, timing=True)
    assert outcome.code == 0, outcome
    assert outcome.report["waived"] == {"original_too_costly": 2, "unsupported": 2}
    counted = "a check left out: 2 as the original ran out of time or memory, 2 as a kernel said"
    assert counted in outcome.stdout.splitlines()[-1]
    shown = {
        name: kg.run("show", "report.json", "--format", name).stdout
        for name in ("markdown", "html", "junit", "github", "csv")
    }
    rows = csv.DictReader(io.StringIO(shown.pop("csv")))
    assert [row["waived"] for row in rows] == 2 * ["original_too_costly"] + 2 * ["unsupported"]
    assert all(counted in text for text in shown.values())
    assert counted in ET.fromstring(shown["junit"]).find("testsuite/system-out").text


def test_a_change_that_mends_a_crashing_base_passes(kg, case):
    repository = Repository(kg)
    repository.commit({"mine.py": "import os\ndef twice(x): os.abort()\n"})
    kg.write("mine.py", "def twice(x): return 2 * x\n")
    outcome = kg.gate(case() | {"candidate": "mine.py:twice"}, "--base", "main", timing=True)
    assert (outcome.code, outcome.report["waived"]) == (0, {"base_unavailable": 1}), outcome


def test_a_slip_in_the_code_is_no_refusal(kg, case):
    slips, refusals = (
        ["name", "attribute", "call", "import", "method", "exit"],
        ["type", "assert", "value"],
    )
    cases = [
        case("slip", expect="error", matrix={"which": slips + refusals}),
        case("misnamed", expect="error", name="misnamed"),
    ]
    statuses = [result["status"] for result in kg.gate(cases).report["cases"]]
    assert statuses == ["failed"] * len(slips) + ["passed"] * len(refusals) + ["failed"]


C_TILED = """
#include <kernelgate/kernel.h>
int tiled_prepare(const kg_call* call, void** state) { return call->number(call, "tile", 8) < 1; }
int tiled(const kg_call* call) {
  const float* x = call->tensor(call, "x")->data;
  for (int i = 0; i < 64; ++i) ((float*)call->tensor(call, "out")->data)[i] = 2 * x[i];
  return 0;
}
"""


@pytest.mark.parametrize(
    "kernel",
    [
        "k.py:tiled",
        "k.py:tiled_loosely",
        "k.py:tiled_carelessly",
        "k.py:tiled_by_key",
        "k.py:careless_object",
        "k.py:careless_partial",
        "k.c:tiled",
    ],
)
def test_tune_refuses_a_param_that_is_never_read(kg, case, kernel):
    kg.write("k.c", C_TILED)

    def tune(name):
        tuned = case(tune={name: [1, 2]}) | {"candidate": kernel}
        return kg.gate(tuned, "--time-budget", "0.1", command="tune", timing=True)

    misspelt = tune("tlie")
    assert misspelt.code == 2 and '"tlie"' in misspelt.stderr, misspelt
    assert tune("tile").code == 0


@pytest.mark.parametrize("kernel", ["forwards", "forwards_locals", "forwards_later", "by_lambda"])
def test_keywords_that_are_passed_on_may_be_read(kg, case, kernel):
    tuned = case(kernel, tune={"tile": [1, 2]})
    assert kg.gate(tuned, "--time-budget", "0.1", command="tune", timing=True).code == 0


def test_a_tuned_param_may_only_set_another(kg, case):
    kernel = {"kernel": "k.py:tiled", "params": {"half": 1, "tile": "2 * half"}}
    tuned = case(tune={"half": [1, 2]}) | {"candidate": kernel}
    assert kg.gate(tuned, "--time-budget", "0.1", command="tune", timing=True).code == 0


def test_a_case_that_no_kernel_can_be_called_with_is_counted(kg, case):
    outcome = kg.gate(case(expect="error", out={"shape": [-1]}))
    assert (outcome.code, outcome.report["waived"]) == (0, {"not_called": 1}), outcome


def test_a_sequences_reference_that_turns_to_nan(kg, case):
    assert_unjudged(kg.gate(case(reference="fades", sequence={"steps": 4})), "at 3 of the steps")


def test_a_neighbour_with_no_truth_is_not_counted_as_explored(kg, case):
    def explored(reference, size):
        tensors = {"x": {"shape": [size]}, "out": {"shape": [size], "role": "output"}}
        sized = case(reference=reference, params={"n": 64}) | {"tensors": tensors}
        outcome = kg.gate(sized, "--explore")
        assert outcome.code == 0, outcome
        return outcome.case["neighbours_explored"]

    with_truth = explored("twice", 64) + 2  # its layouts, the size 64 itself, and the size 0
    assert explored("only_for_64", "n") == with_truth < explored("twice", "n")
