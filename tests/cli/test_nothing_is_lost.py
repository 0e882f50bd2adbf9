"""No command destroys its input, earlier evidence or finished work."""

import json
import stat
import subprocess

import pytest
from doubling import c_source, case

ATTENTION = {
    "op": "attention",
    "params": {"heads": 1, "q_len": 2, "kv_len": 4, "head_dim": 8},
    "candidate": "builtin:attention_simple",
}


def contents(kg):
    return {path: path.read_bytes() for path in kg.folder.rglob("*") if path.is_file()}


@pytest.fixture
def gated(kg):
    kg.write("k.c", c_source("FACTOR", '#include "factor.def"'))
    kg.write("factor.def", "#define FACTOR 2")
    kg.write("table.txt", "")
    kernel = {"kernel": "k.c:twice", "files": ["table.txt"]}
    assert kg.gate(case(kernel, original="k.c:twice")).code == 0
    kg.write("other.json", (kg.folder / "report.json").read_text())
    (kg.folder / "link").symlink_to("report.json")


@pytest.mark.usefixtures("gated")
@pytest.mark.parametrize(
    "command",
    [
        "show report.json --html report.json",
        "show report.json --csv link",
        "diff report.json other.json -o ./report.json",
        "history report.json other.json --html other.json",
        "merge report.json -o report.json",
        "verify report.json -o report.json",
        "gate cases.json -o cases.json",
        "gate cases.json -o k.c",
        "gate cases.json --junit factor.def",
        "sweep cases.json --markdown table.txt",
        "gate cases.json -o new --junit ./new",
        "sweep cases.json -o new --html new.journal",
    ],
)
def test_an_output_may_not_replace_an_input_or_another_output(kg, command):
    before = contents(kg)
    outcome = kg.run(*command.split())
    assert outcome.code == 2 and command.split()[-1] in outcome.stderr, outcome
    assert contents(kg) == before


@pytest.mark.usefixtures("gated")
def test_a_redirected_file_is_an_input_too(kg):
    before = contents(kg)
    command = f"'{kg.binary}' gate - -o cases.json < cases.json"
    assert subprocess.call(command, shell=True, cwd=kg.folder, env=kg.env) == 2
    assert contents(kg) == before


@pytest.mark.usefixtures("gated")
def test_a_rewritten_file_keeps_its_mode(kg):
    page = kg.write("page.html", "")
    page.chmod(0o640)
    assert kg.run("show", "report.json", "--html", page).code == 0
    assert page.read_text() and stat.S_IMODE(page.stat().st_mode) == 0o640


def test_a_reused_save_folder_still_serves_the_earlier_report(kg):
    kg.write("right.c", c_source())
    kg.write("cases.json", case("k.c:twice", original="right.c:twice"))
    for factor in "3", "2":
        kg.write("k.c", c_source(factor))
        kg.run("gate", "cases.json", "--no-timing", "--save", "kept", "-o", f"{factor}.json")
    for factor in "3", "2":
        outcome = kg.run("verify", f"{factor}.json", "-o", "-")
        assert outcome.code == 0, outcome
        assert json.loads(outcome.stdout)["cases"][0]["tensors_checked"]


def too_long():
    params = {**ATTENTION["params"], "ragged": True}
    tensors = {"kv_lens": {"fill": {"constant": 5}}}
    return {**ATTENTION, "name": "bad", "params": params, "tensors": tensors}


def test_a_bad_declared_length_is_found_before_anything_runs(kg):
    outcome = kg.gate([ATTENTION, too_long()])
    assert outcome.code == 2 and "kv_lens" in outcome.stderr, outcome
    assert outcome.report["cases"] == []


def test_a_bad_generated_length_leaves_the_finished_cases(kg):
    kg.write("make.py", "def lengths(kv_lens): kv_lens[:] = 5")
    bad = {**too_long(), "tensors": {}, "generate": "make.py:lengths"}
    outcome = kg.gate([ATTENTION, bad])
    assert outcome.code == 2 and "kv_lens" in outcome.stderr, outcome
    assert (outcome.report["status"], outcome.case["status"]) == ("incomplete", "passed")


def test_a_kernel_that_does_not_build_leaves_a_report_and_a_step_summary(kg):
    kg.write("k.c", c_source("undeclared_name"))
    summary = kg.folder / "summary.md"
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    outcome = kg.gate(case("k.c:twice", original="k.c:twice"), "--junit", "junit.xml", env=env)
    assert (outcome.code, outcome.report["status"]) == (2, "incomplete"), outcome
    for file in summary, kg.folder / "junit.xml":
        assert "undeclared_name" in file.read_text()
