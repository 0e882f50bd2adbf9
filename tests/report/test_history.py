"""`history` over a folder of reports. The detector's error rates are tested in tests/stats."""

import json

from report.made_up import case, report, write_nights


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
    assert lines[1][0] == "steps"
    assert lines[1][-2:] == ["2026-01-21", "rev21"]
    assert ["status", "failed", "2026-01-29", "rev29"] in lines


def test_other_tools_files_without_a_date_go_by_name(kg):
    for night in range(1, 13):
        runs = [{"command": "ls", "mean": 1.0 if night < 8 else 2.0}]
        kg.write(f"nights/run{night}.json", {"results": runs})
    assert "+100.0%  run8.json" in kg.run("history", "nights").stdout


def test_nothing_to_read(kg):
    assert kg.run("history", ".").code == 3
    assert kg.run("history", "missing").code == 2
    kg.write("cut.json", json.dumps(report(case("a")))[:200])
    outcome = kg.run("history", ".")
    assert outcome.code == 2
    assert "cut.json" in outcome.stderr
