"""`diff` of two of our reports."""

import re
import subprocess
from xml.etree import ElementTree

import pytest
from nights.team import Team
from nights.team import case as team_case
from report.made_up import HOSTILE, case, diff, digest, edited, failed_case, report, side, timing

OLD = report(case("a"), case("b"))
ERROR = "outputs.out.candidate_vs_fp64_sample.relative_l2"


def test_order_does_not_matter(kg):
    outcome, changes = diff(kg, OLD, report(case("b"), case("a")))
    assert (outcome.code, changes) == (0, {})
    assert (outcome.report["schema"], outcome.report["status"]) == ("kernelgate.diff", "passed")


@pytest.mark.parametrize(
    ("path", "value", "expected"),
    [
        ("status", "failed", {"newly_failing": True}),
        ("status", "skipped", {"newly_skipped": False}),
        ("outputs.out.candidate_vs_fp64_sample.passed", False, {"verdict_failed": True}),
        ("outputs.out.original_vs_fp64_sample.passed", False, {"verdict_failed": False}),
        ("outputs.out.sha256.candidate", digest("other"), {"digest_changed": False}),
        ("inputs.k.sha256", digest("other"), {"digest_changed": False}),
        (ERROR, 3e-3, None),
        (ERROR, 2e-2, {"error_grew": True}),
        (ERROR, "nan", {"error_grew": True}),
        (ERROR, "inf", {"error_grew": True}),
        (ERROR, 0, {"error_shrank": False}),
        ("timing", None, {"measure_removed": False}),
        ("timing", timing(4.0, 4.95), None),
        ("timing", timing(4.0, 4.8), {"speedup_dropped": True}),
        ("timing", timing(4.0, 5.2), {"speedup_rose": False}),
        ("timing", timing(8.0, 10.0), {"time_worse": False}),
        ("timing", {**timing(), "speedup": 1.1, "speedup_interval": [0, "inf"]}, None),
        ("timing.speedup", 0.6, {"speedup_dropped": True}),
        ("timing.verdict", "slower", {"verdict_failed": True}),
        ("timing.candidate.median_ms", 8.0, {"time_worse": False}),
        ("timing.candidate.peak_bytes", (8 << 20) + 4096, None),
        ("timing.candidate.peak_bytes", 16 << 20, {"memory_grew": True}),
    ],
)
def test_one_change(kg, path, value, expected):
    outcome, changes = diff(kg, OLD, edited(OLD, f"cases.1.{path}", value))
    assert changes == ({"b": expected} if expected else {})
    assert outcome.code == (1 if expected and any(expected.values()) else 0)


@pytest.mark.parametrize(
    ("candidate", "code"),
    [(side(4.2), 0), (side(5.0), 1), ({**side(5.0), "q1_ms": 3.5, "q3_ms": 6.0}, 0)],
)
def test_unpaired_times_gate_on_request_beyond_their_spread(kg, candidate, code):
    new = edited(OLD, "cases.0.timing.candidate", candidate)
    assert diff(kg, OLD, new)[0].code == 0
    assert diff(kg, OLD, new, "--unpaired-timing")[0].code == code


def test_a_speed_up_over_another_revision_does_not_gate(kg):
    def against(revision, original_ms):
        one = case("a", timing=timing(4.0, original_ms), sides={"original": {"kernel": "k"}})
        return report(one, kernels={"k": {"revision": revision}})

    assert diff(kg, against("r1", 8.0), against("r1", 4.1))[0].code == 1
    assert diff(kg, against("r1", 8.0), against("r2", 4.1))[0].code == 0


def test_worst_first_with_added_and_removed_cases(kg):
    old = report(case("gone"), case("breaks"), case("slips"), case("falls"), failed_case("mends"))
    new = report(
        case("new"),
        case("mends"),
        case("slips", timing=timing(4.0, 4.5)),
        case("falls", timing=timing(4.0, 4.1)),
        failed_case("breaks"),
        failed_case("new and wrong"),
    )
    outcome, changes = diff(kg, old, new, "--junit", "diff.xml")
    assert list(changes) == ["breaks", "new and wrong", "falls", "slips", "gone", "new", "mends"]
    assert changes["gone"] == {"removed": False}
    assert "4 regressions; 4 cases in common, 4 changed, 2 added, 1 removed" in outcome.stdout
    assert len(ElementTree.parse(kg.folder / "diff.xml").findall(".//failure")) == 4


def test_fail_on(kg):
    assert diff(kg, OLD, report(case("a")))[0].code == 0
    assert diff(kg, OLD, report(case("a")), "--fail-on", "digest_changed,removed")[0].code == 1
    outcome = kg.run("diff", "old.json", "new.json", "--fail-on", "remove")
    assert outcome.code == 2
    assert 'did you mean "removed"' in outcome.stderr


def test_what_could_not_be_compared_exits_3(kg):
    assert diff(kg, OLD, report(case("c")))[0].code == 3
    cut_short = report(case("a"), status="incomplete", incomplete_reasons=["interrupted"])
    assert diff(kg, OLD, cut_short)[0].code == 3


def test_differences_of_environment(kg):
    outcome, _ = diff(
        kg, {**OLD, "environment": {"gpu": "A"}}, {**OLD, "environment": {"gpu": "B"}}
    )
    assert outcome.report["environment"] == [{"name": "gpu", "old": "A", "new": "B"}]
    assert ["gpu", "A", "B"] in [line.split() for line in outcome.stdout.splitlines()]


def test_github_actions_gets_annotations_and_a_summary(kg):
    summary = kg.write("summary.md", "earlier step\n")
    files = (
        kg.write("o.json", report(case(HOSTILE))),
        kg.write("n.json", report(failed_case(HOSTILE))),
    )
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    first, *_, resume, annotation = kg.run("diff", *files, env=env).stdout.splitlines()
    assert resume == f"::{first.removeprefix('::stop-commands::')}::"
    assert annotation.startswith("::error title==1+1")
    assert summary.read_text().startswith("earlier step\n### kernelgate diff: FAILED")
    assert kg.run("diff", *files, "-o", "-", env=env).stdout.rstrip().endswith("}")


@pytest.mark.parametrize(
    ("path", "value", "code"),
    [
        ("created_at", "", 1),
        ("environment.cpu", "another", 0),
        ("cases.0.params.heads", 8, 0),
        ("cases.0.timing.candidate.q1_ms", 3, 0),
        ("cases.0.timing.candidate", side(400) | {"q1_ms": 0, "q3_ms": 800}, 1),
    ],
)
def test_a_time_that_has_more_than_doubled_gates_unless_something_explains_it(
    kg, path, value, code
):
    old = report(case("a"), environment={"cpu": "one"})
    new = edited(edited(old, "cases.0.timing.candidate", side(9.0)), path, value)
    outcome, _ = diff(kg, old, new)
    assert outcome.code == code
    assert ("1 time is worse and unproved" in outcome.stdout.splitlines()[-1]) == (code == 0)


def test_it_names_the_param_and_the_source_and_its_repro_fails(kg):
    team = Team(kg, "a", "old")
    team.edit("old", 3200)
    first = team.set_cases(team_case("a", original="old.c:run"), team_case("b", "old"))
    kg.write("monday.json", team.run("gate").report)
    team.edit("a", 800)
    second = team.set_cases(team_case("a", original="old.c:run"), team_case("b", "old", n=32))
    assert team.run("gate").code == 0
    outcome = kg.run("diff", "monday.json", "report.json", "--html", "d.html", "--markdown", "d.md")
    lines = [line.split() for line in outcome.stdout.splitlines()]
    assert ["source_changed", "candidate", "a.c"] in [line[:3] for line in lines]
    assert ["b", "param_changed", "n", "16", "32"] in lines
    for page in ("d.html", "d.md"):
        assert f"Commit {second[:12]} against {first[:12]}" in (kg.folder / page).read_text()
    (repro,) = re.findall("repro: (.*)", outcome.stdout)
    env = {**kg.env, "PATH": f"{kg.build}:{kg.env['PATH']}"}
    done = subprocess.run(repro, shell=True, cwd=kg.folder, env=env, capture_output=True, text=True)
    assert (done.returncode, "speedup_dropped" in done.stdout) == (1, True)


@pytest.mark.parametrize("form", ["html", "markdown"])
def test_a_page_names_its_commits_and_puts_failures_first(kg, form):
    content = report(
        case("fine", sides={"original": {"kernel": "k"}}),
        failed_case("wrong"),
        environment={"git_revision": "a" * 40, "git_dirty": True},
        kernels={"k": {"revision": "b" * 40}},
    )
    page = kg.run("show", kg.write("r.json", content), "--format", form).stdout.split("</head>")[-1]
    assert f"Commit {'a' * 12} with uncommitted changes against {'b' * 12}" in page
    assert page.index("wrong") < page.index("fine")
