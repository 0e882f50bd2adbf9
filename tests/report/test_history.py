"""`history` over a folder of reports. The detector's error rates are tested in tests/stats."""

import json
import random

import pytest
from report.made_up import case, edited, failed_case, report, timing, write_nights


def test_names_the_night_and_revision_of_a_step(kg):
    write_nights(kg)
    kg.write("nights/notes.json", {"not": "a report"})
    kg.write("nights/shard.json", report(case("flat"), shard={"index": 1, "count": 2}))
    outcome = kg.run("history", "nights", "-o", "history.json")
    assert outcome.code == 0
    history = json.loads((kg.folder / "history.json").read_text())
    steps = {
        (one["id"], trend["measure"], step["created_at"][:10], step["revision"], step["worse"])
        for one in history["cases"]
        for trend in one["trends"]
        for step in trend["steps"]
    }
    assert steps == {
        ("steps", "speed-up", "2026-01-21", "rev21", True),
        ("steps", "candidate time", "2026-01-21", "rev21", True),
    }
    assert len(history["ignored"]) == 2
    lines = [line.split() for line in outcome.stdout.splitlines()]
    assert lines[1][0] == "breaks"
    assert lines[2] == ["status", "failed:", "mismatch", "2026-01-29", "rev28..rev29"]
    assert (lines[3][0], *lines[3][-2:]) == ("steps", "2026-01-21", "rev20..rev21")


def test_other_tools_files_without_a_date_go_by_name(kg):
    for night in range(1, 13):
        runs = [{"command": "ls", "mean": 1.0 if night < 8 else 2.0}]
        kg.write(f"nights/run{night}.json", {"results": runs})
    assert "+100.0%  run8.json" in kg.run("history", "nights").stdout


def test_nothing_to_read(kg):
    assert kg.run("history", ".").code == 3
    assert kg.run("history", "missing").code == 2


def nights(kg, *contents):
    """One report a day, from its cases or its fields. Gives the text, and the first case."""
    for day, content in enumerate(contents, 1):
        if content is None:
            continue
        fields = {"cases": content} if isinstance(content, list) else content
        facts = {"git_revision": f"r{day}", **fields.get("environment", {})}
        stamped = {"created_at": f"2026-01-{day:02}T02:00:00Z", "environment": facts}
        kg.write(f"nights/{day}.json", report() | fields | stamped)
    outcome = kg.run("history", "nights", "-o", "history.json", "--markdown", "history.md")
    assert outcome.code == 0, outcome
    return outcome.stdout, json.loads((kg.folder / "history.json").read_text())["cases"][0]


def steps(history, measure):
    return next(trend["steps"] for trend in history["trends"] if trend["measure"] == measure)


def taking(ms, original_ms=5.0, name="a", **fields):
    return case(name, timing=timing(ms, original_ms), **fields)


def test_a_creep_is_one_drift_of_its_whole_size(kg):
    noise = random.Random(1)
    times = [4 * 1.015 ** min(max(day - 8, 0), 11) * noise.gauss(1, 0.004) for day in range(28)]
    text, history = nights(kg, *([taking(ms)] for ms in times))
    (drift,) = steps(history, "candidate time")
    assert drift["kind"] == "drift"
    assert drift["after"] / drift["before"] == pytest.approx(1.015**11, abs=0.01)
    assert (drift["run"], drift["last_run"]) == pytest.approx((9, 19), abs=1)
    assert "drift from" in text


def test_a_changed_case_or_runner_is_marked_and_is_no_step(kg):
    small, large = taking(4, params={"n": 64}), taking(8, 9, params={"n": 128})
    elsewhere = {"cases": [taking(16, 18, params={"n": 128})], "environment": {"cpu": "B"}}
    before = [{"cases": [one], "environment": {"cpu": "A"}} for one in [small] * 6 + [large] * 6]
    text, history = nights(kg, *before, *[elsewhere] * 6)
    assert not [step for trend in history["trends"] for step in trend["steps"]]
    assert "n: 64 to 128" in text
    assert "2026-01-13  cpu: A to B" in text


def test_an_error_that_came_and_went_shows_its_height(kg):
    def erring(error):
        one = edited(case("a"), "outputs.out.candidate_vs_fp64_sample.relative_l2", error)
        return [edited(one, "outputs.out", lambda out: out | {"dtype": "f32"})]

    _, history = nights(kg, *map(erring, [8e-8] * 5 + [2e-3] + [2e-7] * 5))
    rise, fall = steps(history, "out vs fp64 relative L2")
    assert (rise["after"], rise["commits"]) == (pytest.approx(2e-3), "r5..r6")
    assert (rise["sequel"], fall["after"]) == ("undone", pytest.approx(2e-7))


def test_what_is_mended_is_neither_red_nor_on_top(kg):
    def night(day):
        mended = taking(8 if 5 <= day < 10 else 4, name="mended")
        flaky = failed_case("flaky") if day == 3 else case("flaky")
        return [flaky, mended, taking(6 if day >= 8 else 4, name="slow")]

    text, _ = nights(kg, *map(night, range(16)))
    assert text.splitlines()[1].startswith("slow")
    page = (kg.folder / "history.md").read_text()
    assert "Commits r1..r16" in page
    assert "**" not in page[page.index("`mended`") :]


def test_a_missing_night_leaves_a_gap_and_a_truncated_one_is_named(kg):
    kg.write("nights/cut.json", json.dumps(report(case("a")))[:200])
    stopped = {"status": "incomplete", "incomplete_reasons": ["it stopped"]}
    text, _ = nights(kg, [case("a")], None, [case("a")], stopped, [case("a")], stopped)
    assert "▁·▁·▁·" in text
    assert "cut.json" in text
    assert "gone" not in text
    assert text.endswith("the last run is incomplete\n")


def test_a_benchmark_that_errs_for_a_night_has_no_time(kg):
    for night in range(9):
        row = {"name": "BM_a", "real_time": 0 if night == 4 else 10, "error_occurred": night == 4}
        kg.write(f"nights/{night}.json", {"context": {}, "benchmarks": [row]})
    assert "0 steps, 0 drifts; 0 failing now" in kg.run("history", "nights").stdout


def test_a_speed_up_goes_on_across_a_baseline_that_has_moved(kg):
    def against(revision, speedup):
        one = taking(4, 4 * speedup, sides={"original": {"kernel": "k"}})
        return {"cases": [one], "kernels": {"k": {"revision": revision}}}

    _, history = nights(kg, against("r1", 1), against("r1", 2), against("r2", 1), against("r2", 1))
    (trend,) = [trend for trend in history["trends"] if trend["measure"] == "speed-up"]
    assert (trend["values"], len(trend["steps"])) == ([1, 2, 2, 2], 1)
