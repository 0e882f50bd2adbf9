"""`tune`. The settings wait on the clock, and differ too much for noise to matter."""

import hashlib
import json
import shlex
import subprocess
import time

import numpy as np
import pytest
from plugins.knobs import case, prepared

COSTS = {"spin_us": 1500, "spin_us_at_2": 100}
ORIGINAL = {"spin_us": 500}


def suite(tuning=None, held_out=None, tiles=(3, 1, 2), **keys):
    """A tuning case and a held-out one, each with further params for the candidate."""
    common = {"original": ORIGINAL, "tune": {"tile": list(tiles)}, **keys}
    return [
        case("tuning", 64, {**COSTS, "log": "log", **(tuning or {})}, **common),
        case("later", 65, {**COSTS, "log": "log", **(held_out or {})}, held_out=True, **common),
    ]


def tune(kg, cases, *flags):
    return kg.gate(cases, "--time-budget", "60", *flags, command="tune", timing=True)


def rejections(outcome):
    return {s["params"]["tile"]: s.get("rejected") for s in outcome.report["tuning"]["settings"]}


def test_chooses_the_quickest_and_confirms_it(kg):
    outcome = tune(kg, suite())
    assert outcome.code == 0, outcome
    tuning = outcome.report["tuning"]
    assert (tuning["choice"], tuning["confirmed"]) == ({"tile": 2}, True)
    assert tuning["held_out"] == ["later"]
    assert tuning["criterion"] == "time" and "smaller" in tuning["tie_break"]
    cases = {one["id"]: one for one in outcome.report["cases"]}
    for setting in tuning["settings"]:
        (timing,) = [cases[name]["timing"] for name in setting["cases"]]
        assert timing["samples"]
        assert setting["score"] == pytest.approx(timing["candidate"]["median_ms"])
    assert "tile=2 is chosen" in outcome.stdout
    assert kg.run("show", "report.json").stdout == outcome.stdout

    order = prepared(kg)
    assert list(dict.fromkeys(order)) == [(1, 64), (2, 64), (3, 64), (2, 65)]
    assert [tile for tile, _ in order].count(1) > order.index((2, 64)), "timed before validation"


@pytest.mark.parametrize(("fault", "kind"), [("wrong", "mismatch"), ("crash", "crash")])
def test_a_wrong_setting_is_never_chosen_or_timed(kg, fault, kind):
    costs = {"spin_us_at_1": 100, "spin_us_at_2": 0}
    outcome = tune(kg, suite({**costs, f"{fault}_at_2": 1}, costs, tiles=(1, 2)))
    assert (outcome.code, outcome.report["tuning"]["choice"]) == (1, {"tile": 1}), outcome
    assert rejections(outcome) == {1: None, 2: kind}
    (bad,) = [one for one in outcome.report["cases"] if one["status"] == "failed"]
    assert "timing" not in bad
    repeated = kg.run(*shlex.split(bad["repro"])[1:])
    assert repeated.code == 1 and kind in repeated.stdout, repeated


def test_a_known_failure_is_still_not_chosen(kg):
    known = {"kind": "mismatch", "reason": "tile 2"}
    outcome = tune(kg, suite({"wrong_at_2": 1}, tiles=(2,), known_failure=known))
    assert (outcome.code, rejections(outcome)) == (3, {2: "mismatch"}), outcome
    assert "choice" not in outcome.report["tuning"]


def test_an_unsupported_setting_merely_loses(kg):
    outcome = tune(kg, suite({"refuse_at_1": 1}, tiles=(1, 2)))
    assert (outcome.code, rejections(outcome)) == (0, {1: "unsupported", 2: None}), outcome


@pytest.mark.parametrize(
    ("there", "kind"), [({"spin_us_at_2": 3000}, "slower"), ({"wrong": 1}, "mismatch")]
)
def test_a_choice_that_fails_on_held_out_cases_exits_1(kg, there, kind):
    outcome = tune(kg, suite(held_out=there, tiles=(1, 2)))
    assert (outcome.code, outcome.kinds()) == (1, {kind}), outcome
    tuning = outcome.report["tuning"]
    assert (tuning["choice"], tuning["confirmed"]) == ({"tile": 2}, False)


def test_chooses_by_speedup_on_request(kg):
    tuning = tune(kg, suite(tiles=(1, 2)), "--criterion", "speedup").report["tuning"]
    assert (tuning["criterion"], tuning["choice"]) == ("speedup", {"tile": 2})


def test_held_out_values_must_be_new_whatever_file_holds_them(kg):
    cases = [case(name, tune={"tile": [1]}, held_out=name == "b") for name in "ab"]
    for one in cases:
        np.save(kg.folder / f"{one['name']}.npy", np.arange(64, dtype=np.float32))
        one["tensors"]["x"]["file"] = f"{one['name']}.npy"
    cases[1]["seed"] = 7
    outcome = tune(kg, cases)
    assert outcome.code == 2 and "identical" in outcome.stderr, outcome

    np.save(kg.folder / "b.npy", np.arange(1, 65, dtype=np.float32))
    digests = tune(kg, cases, "--max-slowdown", "1000").report["tensor_files"]
    assert hashlib.sha256((kg.folder / "b.npy").read_bytes()).hexdigest() in digests.values()


def test_an_interrupted_tuning_goes_on_where_it_stopped(kg):
    hold = kg.write("hold", "")
    kg.write("cases.json", suite(held_out={"hold": "hold"}))
    command = ("tune", "cases.json", "--time-budget", "60", "-o", "report.json")
    with subprocess.Popen([kg.binary, *command], cwd=kg.folder, env=kg.env) as process:
        log = kg.write("log", "")
        while " 65" not in log.read_text():
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    hold.unlink()
    prepared(kg)
    outcome = kg.run(*command, "--resume")
    assert (outcome.code, set(prepared(kg))) == (0, {(2, 65)}), outcome
    tuning = json.loads((kg.folder / "report.json").read_text())["tuning"]
    assert (tuning["choice"], tuning["confirmed"]) == ({"tile": 2}, True)


def test_gate_takes_a_tuned_param_from_set(kg):
    assert kg.gate(suite(), "--set", "tile=7").code == 0
    assert set(prepared(kg)) == {(7, 64), (7, 65)}


@pytest.mark.parametrize(
    ("cases", "flags", "cause"),
    [
        ([case()], (), "no selected case says what to tune"),
        (suite()[1:], (), "every selected case is held out"),
        (suite(tiles=(1, 1)), (), "listed twice"),
        (suite(tiles=()), (), "at least one value"),
        ([suite()[0], suite(tiles=(1,))[1]], (), "tunes other values"),
        (suite(matrix={"tile": [1]}), (), "both tuned and in the matrix"),
        ([suite()[0], {**suite()[0], "name": "b", "held_out": True}], (), "identical"),
        (suite(), ("--criterion", "luck"), "luck"),
    ],
)
def test_refuses(kg, cases, flags, cause):
    outcome = tune(kg, cases, *flags)
    assert outcome.code == 2 and cause in outcome.stderr, outcome
    if outcome.report is not None:  # it took the kernels to find out
        assert (outcome.report["status"], outcome.report["cases"]) == ("incomplete", [])
