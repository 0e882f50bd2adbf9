"""Runs verify, and spoils reports for it."""

import copy
import functools
import json
import operator


def verify(kg, report=None, *flags):
    if report is not None:
        kg.write("report.json", report)
    outcome = kg.run("verify", "report.json", "-o", "verified.json", *flags, env={"PATH": "/"})
    if outcome.code != 2:
        outcome.report = json.loads((kg.folder / "verified.json").read_text())
    return outcome


def named(outcome):
    places = [outcome.report, *outcome.report["cases"]]
    return {one["field"] for place in places for one in place["disagreements"]}


def check_agrees(kg, gated):
    outcome = verify(kg)
    assert outcome.code == 0, outcome
    assert all(result["tensors_checked"] for result in outcome.report["cases"])
    for key in "pass_counts", "manifest_sha256":
        assert outcome.report[key] == gated.report[key]


def saved_file(kg, result):
    return kg.folder / "kept" / result["saved"]["file"]


def edited(report, path, value):
    report = copy.deepcopy(report)
    functools.reduce(operator.getitem, path[:-1], report)[path[-1]] = value
    return report
