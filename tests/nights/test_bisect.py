"""`gate --bisect`, and the line that a red night prints."""

import pytest
from conftest import Kernelgate
from nights.team import CASES, Team


def test_exit_codes(kg):
    team = Team(kg, "a")
    base = ("--base", team.save(), "--bisect")
    assert team.run("gate", *base).code == 0
    assert team.run("gate", *base, "--only", "absent").code == 125
    assert kg.run("gate", "absent.json", "--bisect").code == 125
    assert kg.run("gate", CASES, "--bisect", "--no-timming").code == 255
    team.edit("a", 100, factor=3)
    assert team.run("gate", *base).code == 1
    assert team.run("gate", *base, "--bisect-for", "slower").code == 125
    team.write("kernels/a.c", "this is not C")
    assert team.run("gate", *base).code == 125


@pytest.mark.parametrize("fault", [{"cost": 400}, {"cost": 100, "factor": 3}], ids=str)
def test_the_line_passes_over_innocent_commits(kg, cache_home, fault):
    team = Team(kg, "a")
    # The night runs in a folder below the top, and names its cases by an absolute path.
    below = Kernelgate(kg.folder / "kernels", cache_home)
    night = ("sweep", kg.folder / CASES, "--history", "../nights", "--max-slowdown", 50)
    assert below.run(*night).code == 0
    team.write("kernels/a.c", "this is not C")
    team.save()
    team.change("a", **({"cost": 100, "factor": 3} if fault["cost"] > 100 else {"cost": 400}))
    team.change("a", 100)
    culprit = team.change("a", **fault)
    outcome = below.run(*night)
    assert outcome.code == 1
    (line,) = [line for line in outcome.stdout.splitlines() if "bisect run" in line]
    assert str(kg.folder) not in line
    assert team.paste(line, below.folder) == culprit


def test_a_branch_from_before_a_speed_up_is_innocent(kg):
    team = Team(kg, "a")
    team.git("branch", "feature")
    team.change("a", 20)
    team.night()
    team.git("checkout", "-q", "feature")
    for number in range(4):
        team.commit({"kernels/notes": str(number)})
    team.git("checkout", "-q", "main")
    team.git("merge", "-q", "feature", "-m", "merge")
    culprit = team.change("a", 100)
    assert team.paste(team.night().case["bisect"]) == culprit


def test_a_slowdown_that_was_accepted_afterwards_is_innocent(kg):
    team = Team(kg, "a")
    team.night()
    team.change("a", 300)
    team.save()
    team.save()
    assert team.night().code == 1
    kg.run("accept", "report.json")
    team.save()
    culprit = team.change("a", 1200)
    assert team.paste(team.night().case["bisect"]) == culprit
