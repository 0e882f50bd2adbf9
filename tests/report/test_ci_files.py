"""The workflow files in docs/ci: linted, and their own commands run in a local shell."""

import shutil
import subprocess

import pytest
import yaml
from conftest import ROOT
from plugins.knobs import SOURCE, case

FOLDER = ROOT / "docs/ci"


def github_script(name):
    (job,) = yaml.safe_load((FOLDER / name).read_text())["jobs"].values()
    return [step["run"] for step in job["steps"] if "kernelgate " in step.get("run", "")]


def gitlab_script(job):
    return ["\n".join(yaml.safe_load((FOLDER / "gitlab.yml").read_text())[job]["script"])]


def run_steps(kg, steps, **variables):
    """The greatest exit code; every step runs, as `!cancelled()` has it."""
    env = {**kg.env, "PATH": f"{kg.build}:{kg.env['PATH']}", "CASES": "cases.json", **variables}
    return max(
        subprocess.run(["bash", "-ec", step], cwd=kg.folder, env=env, check=False).returncode
        for step in steps
    )


@pytest.mark.skipif(not shutil.which("actionlint"), reason="run scripts/setup tools")
def test_actionlint_passes():
    subprocess.run(["actionlint", *FOLDER.glob("github-*.yml")], check=True)


@pytest.mark.parametrize(
    "steps", [github_script("github-gate.yml"), gitlab_script("kernel-gate")], ids=["hub", "lab"]
)
def test_the_gate_fails_a_change_that_breaks_a_kernel(kg, steps):
    kg.write("k.c", SOURCE.read_text())
    kg.write("cases.json", case(source="k.c", timing=False))
    commit = "git -c user.name=a -c user.email=a@example.invalid commit -qm base"
    setup = f"git init -q; git add .; {commit}; git update-ref refs/remotes/origin/main HEAD"
    assert run_steps(kg, [setup]) == 0
    base = {"GITHUB_BASE_REF": "main", "CI_MERGE_REQUEST_DIFF_BASE_SHA": "HEAD"}
    assert run_steps(kg, steps, **base) == 0
    kg.write("k.c", SOURCE.read_text().replace("2 * (", "3 * ("))
    assert run_steps(kg, steps, **base) == 1
    assert "mismatch" in (kg.folder / "report.html").read_text()


@pytest.mark.parametrize(
    "steps",
    [github_script("github-nightly.yml"), gitlab_script("kernel-sweep")],
    ids=["hub", "lab"],
)
def test_the_nightly_job_compares_each_night_with_the_last(kg, steps):
    for wrong in (0, 0, 1):
        kg.write("cases.json", case(candidate={"wrong": wrong}, timing=False))
        assert run_steps(kg, steps) == wrong
    assert len(list(kg.folder.glob("nights/*.json"))) == 3
    assert "newly" in (kg.folder / "diff.html").read_text()
    assert (kg.folder / "trends.html").exists()
