"""Reading a report, and each way of rendering it."""

import csv
import io
import json
import os
import pty
import subprocess
from xml.etree import ElementTree

import pytest
from report.made_up import HOSTILE, case, edited, failed_case, report, sized_case

MIXED = report(
    case("fine"),
    failed_case("wrong", case_file="shrunk.json"),
    case("absent", status="skipped", skip_reason="no device", outputs={}, timing=None),
)


def show(kg, content, *flags):
    outcome = kg.run("show", kg.write("report.json", content), *flags)
    assert outcome.code == 0, outcome
    return outcome.stdout


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part and type(whole) is type(part)


def test_text_has_an_aligned_table_then_findings_then_totals(kg):
    lines = show(kg, MIXED).splitlines()
    assert " ".join(lines[1].split()) == (
        "fine passed 2.00e-03 5.00 ms 4.00 ms 1.25x [1.24, 1.26] faster"
    )
    assert lines[0].index("status") == lines[1].index("passed") == lines[3].index("skipped")
    assert lines[-6:-2] == [
        "  mismatch (candidate)",
        "    out[3] is 2 but should be 1",
        "    smallest case that fails: shrunk.json",
        "  repro: kernelgate gate suite.json --only wrong --seed 0",
    ]
    assert lines[-1] == "FAILED  3 cases: 1 passed, 1 failed, 1 skipped; 1 faster"


@pytest.mark.parametrize("kind", ["text", "markdown"])
def test_a_repeated_warning_is_said_once_but_each_failure_has_its_repro(kg, kind):
    same = {"kind": "same_kernel", "severity": "warning", "message": "the same code"}
    warned = [case(name, findings=[same]) for name in "abc"]
    text = show(kg, report(*warned, failed_case("d"), failed_case("e")), "--format", kind)
    assert (text.count("the same code"), text.count(" and 2 more\n")) == (1, 1)
    assert text.count("same_kernel") == 4  # the table marks each case
    assert "--only d" in text and "--only e" in text


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal_unless_refused(kg, no_color, coloured):
    ours, theirs = pty.openpty()
    env = {**kg.env, "TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run(
        [kg.binary, "show", kg.write("r.json", MIXED)], stdout=theirs, env=env, check=True
    )
    text = os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
    assert (b"\x1b[" in text) == coloured


def test_json_keeps_every_value_and_ignores_unknown_fields(kg):
    notes = {"plan": [4, {"b": 1, "a": None}], "words": "not json"}
    one = case(HOSTILE, seed=2**64 - 1, wall_ms=0.1 + 0.2, sides={"candidate": {"notes": notes}})
    one["outputs"]["out"]["candidate_vs_original"].update(relative_l2="nan", max_abs="inf")
    first = show(kg, report({**one, "later": [1]}, later={}), "--format", "json")
    assert holds(json.loads(first), report(one))
    assert show(kg, first, "--format", "json") == first


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_reads_a_report_as_people_save_it(kg, encoding):
    text = json.dumps(MIXED, indent=1).replace('"passed",', '"Passed", // checked')
    text = text.replace('"inner": 4', '"inner": "4"').replace('"seed": 0', '"seed": 0.0')
    (kg.folder / "saved é.json").write_text(text[:-1] + ",}", encoding=encoding, newline="\r\n")
    assert kg.run("show", "saved é.json").stdout == show(kg, MIXED)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps(MIXED)[:900], "truncated"),
        ("", "empty"),
        ({"cases": [{"op": "matmul"}]}, "--layout"),
        ({**MIXED, "schema_version": 2}, "newer"),
        (edited(MIXED, "cases.1.status", "fine"), "cases.1.status: expected one of passed"),
        (edited(MIXED, "cases.0.timing.speedup", []), "speedup: expected a number"),
        (edited(MIXED, "cases.0.id", None), '"id" is missing'),
        (edited(MIXED, "cases.0.id", "wrong"), 'two cases have the id "wrong"'),
    ],
    ids=["truncated", "empty", "foreign", "newer", "status", "number", "no id", "repeated id"],
)
def test_a_bad_report_exits_2_naming_the_cause(kg, content, cause):
    outcome = kg.run("show", kg.write("bad.json", content))
    assert (outcome.code, outcome.stdout) == (2, "")
    assert "bad.json" in outcome.stderr
    assert cause in outcome.stderr


def test_junit(kg):
    suite = ElementTree.fromstring(show(kg, MIXED, "--format", "junit"))[0]
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    failure = suite.find("testcase[@name='wrong']/failure")
    assert failure.get("type") == "mismatch"
    assert "--only wrong" in failure.text
    assert suite.find("testcase[@name='absent']/skipped").get("message") == "no device"


def test_junit_of_an_incomplete_run_is_not_green(kg):
    content = report(status="incomplete", incomplete_reasons=["no case was selected"])
    error = ElementTree.fromstring(show(kg, content, "--format", "junit")).find(".//error")
    assert error.get("message") == "no case was selected"


def test_csv_has_unrounded_numbers(kg):
    fine, wrong, _ = csv.DictReader(io.StringIO(show(kg, MIXED, "--format", "csv")))
    assert (fine["speedup"], fine["candidate_ms"], fine["verdict"]) == ("1.25", "4", "faster")
    assert (wrong["findings"], wrong["speedup"]) == ("mismatch", "")


def test_markdown_fits_a_comment_with_failures_first(kg):
    cases = [case(f"fine{i}", timing=None) for i in range(2000)]
    cases += [failed_case(f"wrong{i}", "long " * 2000) for i in range(40)]
    text = show(kg, report(*cases), "--format", "markdown")
    assert len(text) < 65536
    assert text.index("`wrong39`") < text.index("`fine0`") < text.index("more left out")


def test_names_stay_text(kg):
    content = report(failed_case(HOSTILE, HOSTILE + "\n```"))
    spelt = HOSTILE.replace("\x1b", "\\x1b").replace("\n", "\\x0a")
    names = ("text", "csv", "junit", "markdown", "html", "github")
    shown = {name: show(kg, content, "--format", name) for name in names}
    assert not any("\x1b" in text for text in shown.values())
    assert spelt in shown["text"]
    assert list(csv.reader(io.StringIO(shown["csv"])))[1][0] == "'" + spelt
    assert ElementTree.fromstring(shown["junit"]).find(".//testcase").get("name") == spelt
    assert "| `` " + spelt.replace("|", "\\|") + " `` |" in shown["markdown"]
    assert "\n````text\n" in shown["markdown"]
    assert "<img" not in shown["html"]
    assert len(shown["github"].splitlines()) == 1


def test_several_formats_in_one_run_even_when_one_cannot_be_written(kg):
    flags = ["--csv", "/dev/full", "--junit", "out/j.xml", "--format", "html", "-o", "page.html"]
    outcome = kg.run("show", kg.write("r.json", MIXED), *flags)
    assert (outcome.code, outcome.stdout) == (2, "")
    assert "No space left" in outcome.stderr
    assert (kg.folder / "out/j.xml").read_text().startswith("<?xml")
    assert (kg.folder / "page.html").read_text().startswith("<!DOCTYPE html>")


def test_scaling_and_cross_over(kg):
    starved = sized_case(4096)
    starved["timing"] = {"candidate": starved["timing"]["candidate"]}
    starved["findings"] = [
        {"kind": "original_unavailable", "kernel": "original", "severity": "warning"}
    ]
    content = report(starved, *map(sized_case, (16, 1024, 64, 256)), command="sweep")
    (series,) = json.loads(show(kg, content, "--format", "json"))["scaling"]
    assert (series["axis"], series["fixed"]) == ("n", {"d": 8})
    assert series["candidate"] == pytest.approx(
        {"time_exponent": 1, "memory_exponent": 0}, abs=1e-9
    )
    assert series["original"] == pytest.approx(
        {"time_exponent": 2, "memory_exponent": 2, "unavailable_from": 4096}
    )
    assert series["crossovers"] == [
        {"between": [64, 256], "estimate": pytest.approx(100), "faster_above": "candidate"}
    ]
    assert "candidate faster above about 100; original stops at 4096" in show(kg, content)
