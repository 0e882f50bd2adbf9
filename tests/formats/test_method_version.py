"""`verify` on reports that another version of the method scored."""

import json
import shutil
from pathlib import Path

import pytest

BUDGETS = Path(__file__).with_name("v1") / "budgets"


def verify_edited(kg, edit):
    """Without the digest of the figures, so that only recomputing can show an edit."""
    report = json.loads((BUDGETS / "budgets.report.json").read_text())
    for case in report["cases"]:
        del case["figures_sha256"]
    edit(report)
    return kg.run("verify", kg.write("edited.json", report), "--saved", BUDGETS / "saved")


def against_reference(report):
    for case in report["cases"]:
        for output in case["outputs"].values():
            if "candidate_vs_fp64_sample" in output:
                yield case["id"], output["candidate_vs_fp64_sample"]


def test_a_new_report_has_its_scores_recomputed(kg):
    report = kg.gate(BUDGETS / "budgets.json", "--save", "saved").report
    assert report["method_version"] == 3
    outcome = kg.run("verify", "report.json", "-o", "-")
    assert (outcome.code, json.loads(outcome.stdout)["scores_recomputed"]) == (0, True)


@pytest.mark.parametrize(("version", "code"), [(None, 0), (99, 0), (1, 0), (2, 0), (3, 1)])
def test_other_scores_are_accepted_only_from_another_version(kg, version, code):
    def rescore(report):
        report["method_version"] = version
        for _, comparison in against_reference(report):
            if "tight_score" in comparison:
                comparison["tight_score"] *= 0.5

    outcome = verify_edited(kg, rescore)
    assert outcome.code == code, outcome
    assert ("scores were not recomputed" in outcome.stdout) == (code == 0)


@pytest.mark.parametrize("figure", ["relative_l2", "max_abs"])
def test_figures_that_need_no_budget_are_still_checked(kg, figure):
    edited = set()

    def edit(report):
        for name, comparison in against_reference(report):
            comparison[figure] += 0.25
            edited.add(name)

    outcome = verify_edited(kg, edit)
    assert outcome.code == 1 and len(edited) == 9
    assert all(f"{name}\n  disagreement" in outcome.stdout for name in edited), outcome


def test_a_changed_tensor_is_still_named(kg):
    shutil.copytree(BUDGETS / "saved", kg.folder / "saved")
    (file,) = kg.folder.glob("saved/attention*")
    content = bytearray(file.read_bytes())
    content[-1] ^= 1
    file.write_bytes(content)
    outcome = kg.run("verify", BUDGETS / "budgets.report.json", "--saved", "saved")
    assert outcome.code == 1 and "its SHA-256 is" in outcome.stdout


def test_an_edited_size_is_named_without_being_computed(kg):
    def edit(report):
        report["cases"][0]["definition"]["params"]["batch"] = 1 << 30

    outcome = verify_edited(kg, edit)
    assert outcome.code == 1 and "definition.params.batch" in outcome.stdout
