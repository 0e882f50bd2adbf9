"""`accept` excuses this much, against this original, once."""

import pytest
from nights.team import CASES, Team, baselines, case
from plugins import placed
from report.test_schema import check


def accept_a_slowdown(team, *names):
    """Makes the kernels take three times as long. Gives the commit before."""
    base = team.save()
    for name in names:
        team.edit(name, 300)
    assert team.run("gate", "--base", base).code == 1
    assert team.kg.run("accept", "report.json", "--only", "a", "--reason", "in f64").code == 0
    return base


def test_it_excuses_that_much_of_that_case_and_nothing_more(kg):
    team = Team(kg, "a", "b")
    base = accept_a_slowdown(team, "a", "b")
    (entry,) = team.accepted()
    assert (entry["case"], entry["reason"], entry["original_revision"]) == ("a", "in f64", base)
    assert 150 < entry["slower_by_percent"]["total"] < 250
    outcome = team.run("gate", "--base", base)
    assert [one["status"] for one in outcome.report["cases"]] == ["passed", "failed"]
    assert "1 accepted" in outcome.stdout
    assert kg.run("verify", "report.json").code == 0
    team.edit("a", 900)
    assert team.run("gate", "--base", base, "--only", "a").code == 1
    assert kg.run("accept", "report.json").code == 0
    assert len(team.accepted()) == 1


def test_it_is_spent_even_if_the_old_code_comes_back(kg):
    team = Team(kg, "a")
    accept_a_slowdown(team, "a")
    team.save()
    reverted = team.change("a", 100)
    team.edit("a", 300)
    assert team.run("gate", "--base", reverted).code == 1


def test_it_follows_the_original_and_not_the_commit(kg):
    team = Team(kg, "a")
    accept_a_slowdown(team, "a")
    team.git("stash", "-u")
    moved_on, rewritten = team.save(), team.change("a", 101)
    team.git("checkout", "-q", moved_on)
    team.git("stash", "pop")
    assert team.run("gate", "--base", moved_on).code == 0
    assert team.run("gate", "--base", rewritten).code == 1
    assert team.run("gate", "--base", moved_on, "--set", "n=8").code == 1


def test_an_original_that_is_no_revision(kg):
    team = Team(kg, "a", "old")
    team.set_cases(case("a", original="old.c:run"))
    team.edit("a", 300)
    assert team.run("gate").code == 1
    assert kg.run("accept", "report.json").code == 0
    team.save()
    assert team.run("gate").code == 0
    team.edit("old", 101)
    assert team.run("gate").code == 1


def test_a_night_adds_up_the_changes_since_its_baseline(kg):
    team = Team(kg, "a")
    team.night()
    team.change("a", 101)
    accept_a_slowdown(team, "a")
    base = team.save()
    team.edit("a", 900)
    team.run("gate", "--base", base)
    kg.run("accept", "report.json")
    commit = team.save()
    outcome = team.night()
    assert (outcome.code, baselines(outcome)) == (0, {"a": commit})
    check(kg, kg.folder / "report.json")


def test_a_red_night_can_be_accepted_and_moves_on_once_that_is_committed(kg):
    team = Team(kg, "a")
    first = baselines(team.night())
    team.change("a", 300)
    assert team.night().code == 1
    assert kg.run("accept", "report.json").code == 0
    uncommitted = team.night()
    assert (uncommitted.code, baselines(uncommitted)) == (0, first)
    commit = team.save()
    assert baselines(team.night()) == {"a": commit}


def test_each_pass_has_its_own_amount(kg):
    def gate(us, backward_us):
        sides = {"us": us, "backward_us": backward_us}, {"us": 600, "backward_us": 600}
        cases = placed.case(*sides, mode="forward_backward")
        return kg.gate(cases, "--max-slowdown", 50, timing=True)

    assert gate(600, 3000).code == 1
    assert kg.run("accept", "report.json").code == 0
    assert gate(600, 3000).code == 0
    check(kg, kg.folder / "report.json")
    assert kg.run("verify", "report.json").code == 0
    assert gate(2400, 1200).case["findings"][0]["message"].startswith("forward is ")


def test_a_known_slowdown_excuses_only_the_change_that_adds_it(kg):
    team = Team(kg, "a")
    base = team.save()
    team.edit("a", 300)
    known = team.set_cases(case("a", known_failure={"kind": "slower", "reason": "in f64"}))
    assert team.run("gate", "--base", base).code == 0
    team.edit("a", 900)
    assert team.run("gate", "--base", known).code == 1


def test_a_wrong_kernel_is_never_accepted(kg):
    team = Team(kg, "a")
    team.edit("a", 300, factor=3)
    team.run("gate", "--base", "HEAD")
    assert kg.run("accept", "report.json").code == 3
    assert not (kg.folder / f"{CASES}.accepted").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<<<<<<< HEAD\n", "cases.json.accepted:1:1"),
        ('{"accepted": [{"cas": "a"}]}', 'did you mean "case"'),
        (
            '{"accepted": [{"case": "a", "original_sha256": "", '
            '"slower_by_percent": {"total": "inf"}}]}',
            "expected a percentage",
        ),
    ],
)
def test_a_bad_file_exits_2(kg, text, cause):
    team = Team(kg, "a")
    team.write(f"{CASES}.accepted", text)
    outcome = team.run("gate")
    assert outcome.code == 2
    assert cause in outcome.stderr
