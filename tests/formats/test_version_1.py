"""Every release must open what version 1 wrote. Never regenerate v1/; add a folder beside it."""

import json
from pathlib import Path

import jsonschema
import pytest

V1 = Path(__file__).with_name("v1")
BUDGETS = V1 / "budgets"
REPORTS = [V1 / "report.json", *sorted(BUDGETS.glob("*.report.json"))]
each_report = pytest.mark.parametrize("file", REPORTS, ids=lambda file: file.name)


def read(file):
    return json.loads(file.read_text())


@each_report
@pytest.mark.parametrize("format_name", ["text", "markdown", "html", "junit", "csv", "json"])
def test_a_report_renders(kg, file, format_name):
    outcome = kg.run("show", file, "--format", format_name)
    assert outcome.code == 0, outcome
    shown = outcome.stdout.replace("\\", "")
    assert all(result["id"] in shown for result in read(file)["cases"])


@each_report
def test_a_report_fits_the_schema(kg, file):
    jsonschema.validate(read(file), read(kg.root / "reports/report.schema.json"))


@each_report
def test_a_report_verifies(kg, file):
    outcome = kg.run("verify", file, "-o", "-")
    assert outcome.code == 0, outcome
    for then, now in zip(read(file)["cases"], json.loads(outcome.stdout)["cases"], strict=True):
        assert now["tensors_checked"] == ("saved" in then)
        assert now["timing_checked"] == ("timing" in then)


@pytest.mark.parametrize("name", ["budgets", "slower", "tune"])
def test_a_report_is_read_whole(kg, name):
    file = BUDGETS / f"{name}.report.json"
    assert json.loads(kg.run("show", file, "--format", "json").stdout) == read(file)


@pytest.mark.parametrize(
    ("cases", "report"),
    [(V1 / "cases.json", V1 / "report.json"), (BUDGETS / "budgets.json", REPORTS[1])],
    ids=["tolerances", "budgets"],
)
def test_a_case_file_means_the_same_inputs_and_verdicts(kg, cases, report):
    outcome = kg.gate(cases)
    for then, now in zip(read(report)["cases"], outcome.report["cases"], strict=True):
        for key in "id", "status", "inputs":
            assert now[key] == then[key]
    assert kg.run("diff", report, "report.json").code == 0


def test_the_journal_opens(kg):
    shown = json.loads(
        kg.run("show", BUDGETS / "unfinished.json.journal", "--format", "json").stdout
    )
    assert [case["id"] for case in shown["cases"]] == ["right[n=8]", "right[n=16]", "wrong"]


def test_the_shards_merge(kg):
    shards = [BUDGETS / f"shard{index}.report.json" for index in (1, 2)]
    assert kg.run("merge", *shards, "-o", "whole.json").code == 1
    assert len(read(kg.folder / "whole.json")["cases"]) == 3
    assert kg.run("verify", "whole.json").code == 0


@pytest.mark.parametrize("name", ["cases.json", "saved.json"])
def test_the_capture_replays(kg, name):
    outcome = kg.gate(BUDGETS / "capture" / name)
    assert (outcome.code, len(outcome.report["cases"])) == (0, 2), outcome
