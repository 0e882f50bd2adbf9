"""Every release must open what version 1 wrote. Never regenerate v1/; add a folder beside it."""

import json
from pathlib import Path

import jsonschema
import pytest

V1 = Path(__file__).with_name("v1")
REPORT = json.loads((V1 / "report.json").read_text())


@pytest.mark.parametrize("format_name", ["text", "markdown", "html", "junit", "csv", "json"])
def test_the_report_renders(kg, format_name):
    outcome = kg.run("show", V1 / "report.json", "--format", format_name)
    assert outcome.code == 0, outcome
    assert all(result["id"] in outcome.stdout for result in REPORT["cases"])


def test_the_report_fits_the_schema(kg):
    jsonschema.validate(REPORT, json.loads((kg.root / "reports/report.schema.json").read_text()))


def test_the_saved_folder_verifies(kg):
    outcome = kg.run("verify", V1 / "report.json", "--saved", V1 / "saved", "-o", "-")
    assert outcome.code == 0, outcome
    assert [result["tensors_checked"] for result in json.loads(outcome.stdout)["cases"]] == [
        True
    ] * 3


def test_the_case_file_means_the_same_inputs_and_verdicts(kg):
    outcome = kg.gate(V1 / "cases.json")
    for then, now in zip(REPORT["cases"], outcome.report["cases"], strict=True):
        for key in "id", "status", "inputs":
            assert now[key] == then[key]
    assert kg.run("diff", V1 / "report.json", "report.json").code == 0
