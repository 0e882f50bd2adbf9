"""`sweep --history`, beyond what the month shows."""

import json
import shutil
import subprocess

import pytest
from nights.team import CASES, Team, baselines, case


def test_only_a_passing_night_starts_a_baseline(kg):
    team = Team(kg, "a")
    team.change("a", 100, factor=3)
    wrong = team.night()
    assert (wrong.code, baselines(wrong)) == (1, {"a": None})
    assert "bisect" not in wrong.case
    right = team.change("a", 100)
    assert baselines(team.night()) == {"a": right}
    team.save()
    assert baselines(team.night()) == {"a": right}


def test_a_faster_original_of_its_own_does_not_fail_the_first_night(kg):
    team = Team(kg, "a", "quick")
    team.edit("quick", 10)
    team.set_cases(case("a", original="quick.c:run"))
    assert team.night().code == 0
    team.change("a", 400)
    assert (team.night().code, team.night().code) == (1, 1)


def judged_by_original(**keys):
    one = case("a", original="trusted.c:run", **keys)
    del one["reference"]
    return one


def test_an_original_that_is_the_only_truth_still_judges_the_values(kg):
    team = Team(kg, "a", "trusted")
    team.edit("a", 100, factor=3)
    team.set_cases(judged_by_original())
    assert team.night().kinds() == {"mismatch"}
    assert team.run("gate", "--base", "HEAD").kinds() == {"mismatch"}
    team.change("a", 100)
    assert team.night().code == 0
    team.edit("a", 400)
    team.set_cases(judged_by_original(n=32))
    assert team.night().kinds() == {"slower"}


def test_a_fix_may_differ_from_its_base_and_is_still_timed(kg):
    team = Team(kg, "a", "trusted")
    team.edit("a", 100, factor=3)
    base = team.set_cases(judged_by_original(known_failure={"kind": "mismatch", "reason": "a bug"}))
    assert team.night().code == 0
    team.edit("a", 400)
    team.set_cases(judged_by_original())
    assert team.night().kinds() == {"slower"}
    fixed = team.change("a", 100)
    assert team.run("gate", "--base", base, "--save", "saved").code == 0
    assert kg.run("verify", "report.json").code == 0
    outcome = team.night()
    assert (outcome.code, baselines(outcome)) == (0, {"a": fixed})


def test_the_own_original_judges_each_setting_of_a_tuning(kg):
    team = Team(kg, "a", "trusted")
    team.edit("a", 100, factor='call->number(call, "by", 2)')
    team.set_cases(judged_by_original(tune={"by": [2, 3]}))
    tuning = team.run("tune", "--base", "HEAD").report["tuning"]
    assert [setting.get("rejected") for setting in tuning["settings"]] == [None, "mismatch"]


def test_a_case_that_moves_to_another_file_stays_red(kg):
    team = Team(kg, "a", "b")
    team.night()
    team.change("b", 400)
    team.write("kernels/two.json", case("b"))
    team.set_cases(case("a"))
    assert team.night("kernels/two.json").kinds() == {"slower"}


def test_neither_editing_a_case_nor_leaving_it_out_mends_a_slowdown(kg):
    team = Team(kg, "a", "b")
    team.night()
    team.change("a", 400)
    assert team.night().code == 1
    assert team.night("--only", "b").code == 0
    assert team.night("--no-timing").code == 0
    assert "1 failing now" in kg.run("history", "nights").stdout
    team.set_cases(case("a", n=32), case("b"))
    assert team.night().kinds() == {"slower"}
    assert team.night("--reset-baselines", "--only", "a").code == 0
    assert team.night().code == 0


@pytest.mark.parametrize(
    "edited",
    [
        case("renamed", "a"),
        case("a", n=17),
        case("a", params={}, matrix={"n": [16]}),
        case("a", params={}, matrix={"n": [8, 24]}),
    ],
    ids=["name", "param", "axis", "sizes"],
)
def test_editing_a_case_hides_no_slowdown_of_the_same_day(kg, edited):
    team = Team(kg, "a")
    team.night()
    team.edit("a", 400)
    team.set_cases(edited)
    assert team.night().kinds() == {"slower"}
    team.change("a", 100)
    assert team.night().code == 0


def test_a_changed_case_that_the_old_kernel_cannot_run_starts_afresh(kg):
    team = Team(kg, "a")
    source = (kg.folder / "kernels/a.c").read_text()
    team.write(
        "kernels/a.c", source.replace("return 0", 'return call->tensor(call, "x")->shape[0] > 16')
    )
    team.save()
    assert team.night().code == 0
    team.edit("a", 400)
    commit = team.set_cases(case("a", n=32))
    outcome = team.night()
    assert (outcome.code, baselines(outcome)) == (0, {"a": commit})


def test_no_other_suite_params_or_branch_moves_a_baseline(kg):
    team = Team(kg, "a", "quick")
    team.write("kernels/other.json", case("a", "quick"))
    team.set_cases(case("a"))
    other = ("sweep", "kernels/other.json", "--history", "nights", "--max-slowdown", 50)
    first = baselines(team.night())
    assert kg.run(*other).code == 0
    team.git("checkout", "-qb", "feature")
    team.change("a", 20)
    assert baselines(team.night()) != first
    team.git("checkout", "-q", "main")
    team.edit("quick", 20)
    team.change("a", 400)
    assert (kg.run(*other).code, team.night("--set", "n=8").code) == (0, 0)
    outcome = team.night()
    assert (outcome.code, baselines(outcome)) == (1, first)


def test_a_baseline_that_turns_out_wrong_mends_no_slowdown(kg):
    team = Team(kg, "a")
    team.edit("a", 100, factor=2.001)
    team.set_cases(case("a", tolerance={"rtol": 1e-2}))
    team.night()
    team.change("a", 400)
    assert team.night().code == 1
    team.set_cases(case("a"))
    assert team.night().kinds() == {"slower"}
    assert kg.run("verify", "report.json").code == 0


def test_a_new_seed_or_flag_is_no_new_case(kg):
    team = Team(kg, "a")
    team.edit("a", "COST")
    team.set_cases(case("a", candidate={"kernel": "a.c:run", "flags": ["-DCOST=100"]}))
    team.night()
    team.set_cases(case("a", candidate={"kernel": "a.c:run", "flags": ["-DCOST=400"]}, seed=4))
    assert team.night().kinds() == {"slower"}


def test_an_uncommitted_speed_up_moves_nothing(kg):
    team = Team(kg, "a")
    first = baselines(team.night())
    team.save()
    team.edit("a", 20)
    outcome = team.night()
    assert (outcome.case["timing"]["verdict"], baselines(outcome)) == ("faster", first)
    commit = team.save()
    assert baselines(team.night()) == {"a": commit}


def test_a_truncated_night_is_named_and_costs_no_baseline(kg):
    team = Team(kg, "a")
    team.night()
    team.change("a", 400)
    team.night()
    latest = max((kg.folder / "nights").iterdir())
    latest.write_text(latest.read_text()[:300])
    outcome = team.night()
    assert outcome.code == 1
    assert latest.name in outcome.stdout


def test_a_baseline_that_no_longer_builds_is_no_pass(kg):
    team = Team(kg, "a")
    source = (kg.folder / "kernels/a.c").read_text()
    header = kg.write("outside/old.h", "")
    team.write("kernels/a.c", f"#include <old.h>\n{source}")
    team.save()
    env = {"CPATH": str(shutil.move(header.parent, kg.folder.with_name(kg.folder.name + "-sdk")))}
    assert team.night(env=env).code == 0
    team.change("a", 400)
    outcome = team.night()
    assert outcome.code == 3
    assert "--reset-baselines" in outcome.stdout


def test_a_baseline_that_cannot_be_fetched_says_how_to_get_it(kg):
    origin = Team(kg, "a", folder=kg.folder / "origin")
    first = origin.git("rev-parse", "HEAD")
    sweep = ("--history", "nights", "--no-timing")
    assert kg.run("sweep", f"origin/{CASES}", *sweep).code == 0
    origin.save()
    origin.git("clone", "-q", "--depth=1", origin.folder.as_uri(), "../clone")
    subprocess.run(["git", "-C", kg.folder / "clone", "remote", "remove", "origin"], check=True)
    outcome = kg.run("sweep", f"clone/{CASES}", *sweep)
    assert outcome.code == 2
    assert f"git fetch origin {first}" in outcome.stderr


def test_shards_make_one_night_with_or_without_the_merge(kg):
    team = Team(kg, "a", "b", "c")

    def shards():
        for part in (1, 2):
            team.night("--shard", f"{part}/2")
            (kg.folder / "report.json").rename(kg.folder / f"part{part}.json")
        return "part1.json", "part2.json"

    assert kg.run("merge", *shards(), "--history", "nights").code == 0
    assert len(list((kg.folder / "nights").iterdir())) == 1
    for name in "abc":
        team.change(name, 25)
    assert kg.run("merge", *shards()).code == 0
    team.change("b", 100)
    outcome = kg.run("merge", *shards(), "--history", "nights", "-o", "night.json")
    assert outcome.code == 1
    assert "git bisect run" in outcome.stdout
    assert "3 cases over 3 runs" in kg.run("history", "nights").stdout
    assert kg.run("verify", "night.json").code == 0
    assert json.loads((kg.folder / "night.json").read_text())["night"]["number"] > 1


def test_bad_usage(kg):
    kg.write(
        "cases.json",
        {"op": "softmax", "params": {"rows": 2, "cols": 2}, "candidate": "builtin:softmax_simple"},
    )
    for flags, cause in [
        (("--history", "nights"), "no git repository"),
        (
            ("--history", "nights", "--original", "builtin:softmax_simple"),
            "no --base or --original",
        ),
        (("--reset-baselines",), "needs --history"),
    ]:
        outcome = kg.run("sweep", "cases.json", *flags)
        assert outcome.code == 2
        assert cause in outcome.stderr
