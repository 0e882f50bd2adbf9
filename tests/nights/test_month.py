"""action.yml and the templates in docs/ci: linted, and their own commands run for a month."""

import json
import os
import shutil
import subprocess

import pytest
from conftest import ROOT
from nights.month import Month
from nights.services import TEMPLATES, Job, linked_package, load
from nights.team import SPINNING, Team
from repository import Repository


def test_each_night_of_a_month_has_the_right_colour(kg):
    month = Month(kg, SPINNING, creep=1.5, creeping_nights=4, step=4, tolerated=85).play()
    for run in month.nights + month.gates:
        assert run.code == run.expected, f"{run.event}\n{run.log}"
    by_event = {night.event: night for night in month.nights}
    assert [night.code for night in month.nights if night.event == "creep"] == [0, 1, 1, 1]

    good, bad = month.nights[1].commit[:12], by_event["step"].commit[:12]
    still_red = by_event["builds again"]
    assert f"{good}..{bad}" in still_red.log
    assert month.team.paste(still_red.report["cases"][0]["bisect"]) == month.culprit
    assert f"git log {by_event['not fixed'].commit[:12]}.." in by_event["broken"].log

    outcome = kg.run("history", "cache/nights", "-o", "history.json")
    history = json.loads((kg.folder / "history.json").read_text())
    assert len(history["runs"]) == 31
    assert "0 failing now" in outcome.stdout
    assert [change["what"] for change in history["cases"][2]["changes"]] == ["n: 8 to 32"]


def test_a_submodule_that_has_moved_is_fetched_at_its_old_commit(kg):
    library = Repository(kg, kg.folder / "library")
    library.commit({"cost.h": "#define COST 100"})
    team = Team(kg, "a", folder=kg.folder / "origin")
    team.git("submodule", "add", "-q", library.folder.as_uri(), "kernels/library")
    source = SPINNING.format(cost="COST", factor=2)
    team.write("kernels/a.c", f'#include "library/cost.h"\n{source}')
    base = team.save()

    def job(**variables):
        return Job(kg, team.folder, linked_package(kg), "--max-slowdown 50", **variables)

    assert job().on_gitlab("nightly") == 0
    library.commit({"cost.h": "#define COST 400"})
    team.git("submodule", "update", "-q", "--remote")
    merge = {"GITHUB_REF": "refs/pull/1/merge", "GITHUB_SHA": team.save()}
    assert job().on_gitlab("nightly") == 1
    assert job().on_gitlab("gate", base) == 1
    assert job(**merge).on_github("gate") == 1


def test_actionlint_passes(tmp_path):
    if not shutil.which("actionlint"):
        if not shutil.which("micromamba"):
            pytest.skip("no micromamba to install actionlint")
        pytest.skip("no actionlint: run scripts/setup tools")
    workflows, action = tmp_path / ".github/workflows", tmp_path / "third_party/kernelgate"
    shutil.copytree(ROOT / ".github/workflows", workflows)
    action.mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", action)
    for template in TEMPLATES.glob("github-*.yml"):
        shutil.copy(template, workflows)
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    subprocess.run(["actionlint"], cwd=tmp_path, check=True)


def test_no_input_is_pasted_into_a_script():
    steps = load(ROOT / "action.yml")["runs"]["steps"]
    assert not [step for step in steps if "${{" in step.get("run", "")]


def test_a_cached_build_is_made_again_only_when_the_source_changes(kg):
    for name in (
        "CMakeLists.txt",
        "packaging/a",
        "reports/a.schema.json",
        "third_party/a",
        "src/a",
    ):
        kg.write(f"source/{name}", "")
    shutil.copytree(ROOT / "scripts", kg.folder / "source/scripts")
    # The real one takes minutes.
    kg.write(
        "source/scripts/build",
        f"""#!/bin/sh
        echo built >>../log
        echo 'file(MAKE_DIRECTORY ${{CMAKE_INSTALL_PREFIX}}/bin)
        file(CREATE_LINK "{kg.binary}" ${{CMAKE_INSTALL_PREFIX}}/bin/kernelgate SYMBOLIC)
        ' >"$KERNELGATE_BUILD/cmake_install.cmake"
        """,
    )

    def builds():
        command = ["source/scripts/cached-build", "cache"]
        folder = subprocess.check_output(command, cwd=kg.folder, text=True).strip()
        assert os.path.samefile(f"{folder}/kernelgate", kg.binary)
        return (kg.folder / "log").read_text().count("built")

    assert (builds(), builds()) == (1, 1)
    kg.write("source/src/a", "changed")
    assert (builds(), builds()) == (2, 2)
