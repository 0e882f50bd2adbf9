"""A whole run, in a user's own folder names and locale."""

import json
import shutil
import subprocess

import pytest

SMALL = {"op": "matmul", "params": {"m": 2, "n": 2, "k": 2}, "candidate": "builtin:matmul_simple"}
# A library that a kernel uses may do this, and the worker shares its process.
SETS_THE_LOCALE = """
#include <locale.h>
#include <stdlib.h>
__attribute__((constructor)) static void localise(void) {
  if (setlocale(LC_ALL, "") == NULL) abort();
  if (getenv("LOCPATH") != NULL && *localeconv()->decimal_point != ',') abort();
}
"""


@pytest.fixture
def german(tmp_path):
    folder = tmp_path / "locales"
    folder.mkdir()
    command = ["localedef", "-i", "de_DE", "-f", "ISO-8859-1", folder / "de_DE"]
    if not shutil.which("localedef") or subprocess.run(command, check=False).returncode != 0:
        pytest.skip("the sources of locales are not installed")
    return {"LOCPATH": str(folder), "LC_ALL": "de_DE"}


def test_a_decimal_comma_and_an_awkward_folder_change_nothing(kg, german):
    folder = kg.folder / "mes noyaux (été) #1 @ 50% $HOME's"
    assert kg.run("init", folder).code == 0
    with (folder / "kernel.c").open("a") as kernel:
        kernel.write(SETS_THE_LOCALE)
    case = {
        "op": "matmul",
        "candidate": "kernel.c:matmul",
        "params": {"m": 3, "n": 5, "k": 7},
        "tensors": {"a": {"fill": {"uniform": [0.25, "1.5"]}}},
        "tolerance": {"rtol": 0.001, "atol": "1e-5"},
    }
    cases = kg.write(folder / "cas.json", case)
    plain = kg.gate(cases, "--max-slowdown", "2.5", env={"LC_ALL": "C"})
    local = kg.gate(cases, "--max-slowdown", "2.5", env=german)
    assert (plain.code, local.code) == (0, 0), (plain, local)
    for key in ("inputs", "outputs"):
        assert local.case[key] == plain.case[key]
    assert local.report["policy"]["max_slowdown"] == 2.5

    for name in ("text", "csv", "junit", "json"):
        shown = ("show", "report.json", "--format", name)
        assert kg.run(*shown, env=german).stdout == kg.run(*shown).stdout

    refused = kg.run("gate", cases, "--max-slowdown", "2,5", env=german)
    assert refused.code == 2
    assert "2,5" in refused.stderr


@pytest.mark.parametrize("command", ["gate", "sweep", "tune"])
@pytest.mark.parametrize(
    ("path", "cause"),
    [("./cases.json", "overwrite"), (".", "folder"), ("cases.json/a/b.json", "Not a directory")],
)
def test_a_bad_place_for_the_results_stops_the_run_before_it_starts(kg, command, path, cause):
    cases = kg.write("cases.json", SMALL)
    refused = kg.run(command, cases, "-o", path)
    assert (refused.code, refused.stdout) == (2, "")
    assert cause in refused.stderr
    assert json.loads(cases.read_text()) == SMALL


def test_a_dash_is_standard_input(kg):
    piped = subprocess.run(
        ["bash", "-o", "pipefail", "-c", '"$0" gate - --no-timing -o - | "$0" show -', kg.binary],
        input=json.dumps(SMALL),
        cwd=kg.folder,
        env=kg.env,
        capture_output=True,
        text=True,
        check=True,
    )
    assert "1 passed" in piped.stdout
