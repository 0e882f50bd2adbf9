"""The pytest plug-in, in a project of its own."""

import json
import subprocess
import sys

import jsonschema

TESTS = """
import numpy as np
import kernelgate as package

X = np.linspace(-1, 1, 16, dtype=np.float32)

def test_right(kernelgate):
    kernelgate.assert_correct(lambda x: x + x, lambda x: 2 * x, X, probes=False)
    package.assert_correct(lambda x: -x, lambda x: 0 - x, X, probes=False)

def test_wrong(kernelgate):
    kernelgate.assert_correct(lambda x: 3 * x, lambda x: 2 * x, X)

def test_timing(kernelgate, pytestconfig):
    result = kernelgate.check(np.square, lambda x: x * x, X, probes=False)
    assert (result.speedup is not None) == pytestconfig.getoption("kernelgate_timing")
"""
CASE = {
    "op": "softmax",
    "params": {"rows": 2},
    "matrix": {"cols": [3, 5]},
    "candidate": "builtin:softmax_simple",
}


def run_pytest(kg, *arguments):
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "kernelgate", *arguments],
        cwd=kg.folder,
        env={
            **kg.env,
            "PYTHONPATH": str(kg.build / "lib/kernelgate/python"),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        },
        capture_output=True,
        text=True,
        check=False,
    )


def test_one_report_holds_the_checks_and_cases_of_every_process(kg):
    kg.write("test_it.py", TESTS)
    kg.write("a.kernelgate.json", CASE)
    kg.write("b.kernelgate.json", [CASE, {"name": "later*", "op": "custom", "skip": "not yet"}])
    done = run_pytest(kg, "-p", "xdist", "-n2", "--kernelgate-report", "out/all.json")
    assert "2 failed, 6 passed" in done.stdout and "not yet" in done.stdout, done.stdout

    report = json.loads((kg.folder / "out/all.json").read_text())
    jsonschema.validate(report, json.loads((kg.root / "reports/report.schema.json").read_text()))
    assert {case["id"]: case["status"] for case in report["cases"]} == {
        "later*": "skipped",
        **{f"softmax[cols={n}]{copy}": "passed" for n in (3, 5) for copy in ("", " (2)")},
        "test_it.py::test_right": "passed",
        "test_it.py::test_right (2)": "passed",
        "test_it.py::test_timing": "passed",
        "test_it.py::test_wrong": "failed",
    }
    lambdas = [case["sides"]["candidate"]["kernel"] for case in report["cases"][-4:]]
    assert len({report["kernels"][key]["sha256"] for key in lambdas}) == 4
    assert kg.run("verify", "out/all.json").code == 0


def test_timing_is_an_option_and_a_bad_file_is_a_collection_error(kg):
    kg.write("test_it.py", TESTS)
    kg.write("bad.kernelgate.json", {"opp": "softmax"})
    flags = ("--kernelgate-timing", "-k", "test_timing", "--continue-on-collection-errors")
    done = run_pytest(kg, *flags)
    assert "1 passed" in done.stdout and "bad.kernelgate.json:1:2" in done.stdout, done.stdout
