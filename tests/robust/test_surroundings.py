"""A whole run, in a user's own folder names and locale."""

import shutil
import subprocess

import pytest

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
