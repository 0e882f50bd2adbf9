"""--jobs validates cases side by side, and still times each one alone."""

import json

import pytest
from plugins.placed import case

LOGGING = """
import os
import time
from pathlib import Path


def copy(x, name, error=0, meets=""):
    start = time.monotonic()
    Path(name).touch()
    while meets and not Path(meets).exists():
        time.sleep(0.001)
    time.sleep(0.002)
    with open(f"{os.getpid()}.log", "a") as log:
        print(name, start, time.monotonic(), file=log)
    return x + error
"""


def logged(name, **params):
    return case({"name": name, **params}, {"name": name, "error": 0}, "k.py:copy", name=name)


@pytest.fixture(autouse=True)
def kernel(kg):
    kg.write("k.py", LOGGING)


def test_cases_run_at_once_and_are_reported_in_order(kg):
    cases = [logged("a", meets="b"), logged("b", meets="a"), logged("c", error=1), logged("d")]
    outcome = kg.gate(cases, "--jobs", "2", "--compile-timeout", "60")
    statuses = [(result["id"], result["status"]) for result in outcome.report["cases"]]
    assert statuses == [("a", "passed"), ("b", "passed"), ("c", "failed"), ("d", "passed")]


def test_nothing_else_runs_while_a_case_is_timed(kg):
    cases = [logged(f"other{i}") | {"timing": False} for i in range(30)]
    cases[3] = logged("timed")
    outcome = kg.gate(cases, "--jobs", "3", "--max-slowdown", "1000", timing=True)
    assert outcome.code == 0, outcome
    lines = [
        line.split() for log in kg.folder.glob("*.log") for line in log.read_text().splitlines()
    ]
    calls = sorted((float(start), float(end), name) for name, start, end in lines)
    timed = [one for one in calls if one[2] == "timed"]
    timed = timed[-2 * len(outcome.report["cases"][3]["timing"]["samples"]) :]
    meanwhile = {name for start, end, name in calls if end > timed[0][0] and start < timed[-1][1]}
    assert meanwhile == {"timed"}


def test_results_do_not_depend_on_the_number_of_jobs(kg):
    kernels = {"original": "builtin:softmax_simple", "candidate": "builtin:softmax_simple"}
    cases = {"op": "softmax", "params": {"rows": 4}, "matrix": {"cols": list(range(1, 60))}}

    def outputs(jobs):
        outcome = kg.gate(cases | kernels, "--jobs", jobs, command="sweep")
        assert outcome.code == 0, outcome
        return [(one["id"], json.dumps(one["outputs"])) for one in outcome.report["cases"]]

    assert outputs(4) == outputs(1)


HANGS_ONCE = """
#include <kernelgate/kernel.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int copy(const kg_call* call) {
  if (call->number(call, "hangs", 0) && mkdir("hung", 0700) == 0) sleep(30);
  usleep(call->number(call, "us", 0));
  memcpy(call->tensor(call, "y")->data, call->tensor(call, "x")->data, 256);
  return 0;
}
"""


@pytest.mark.parametrize(("us", "kinds"), [(400_000, set()), (0, {"timeout"})])
def test_company_excuses_a_timeout_only_in_a_slow_kernel(kg, us, kinds):
    kg.write("k.c", HANGS_ONCE)
    cases = case({"hangs": True, "us": us}, {}, "k.c:copy")
    outcome = kg.gate(cases, "--jobs", "2", "--compile-timeout", "3")
    assert outcome.kinds() == kinds, outcome


def test_the_count_must_be_at_least_one(kg):
    outcome = kg.gate(logged("a"), "--jobs", "0")
    assert outcome.code == 2 and "--jobs" in outcome.stderr
