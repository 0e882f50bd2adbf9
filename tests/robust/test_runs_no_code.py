"""Reading results never runs what they name."""

import shutil

KERNEL = """#include <kernelgate/kernel.h>
#include <stdio.h>
__attribute__((constructor)) static void loaded(void) { fclose(fopen("%s", "w")); }
int zero(const kg_call* call) { return *(int32_t*)call->tensor(call, "y")->data = 0; }
"""


def test_only_gating_runs_a_case_files_code(kg):
    marks = kg.folder / "marks"
    marks.mkdir()
    kg.write("zero.c", KERNEL % (marks / "loaded"))
    kernel = {"kernel": "zero.c:zero", "build": f"touch '{marks}/built'"}
    output = {"shape": [], "dtype": "i32", "role": "output"}
    case = {"op": "custom", "candidate": kernel, "original": kernel, "tensors": {"y": output}}
    gated = kg.gate(case, "--save", "kept")
    assert gated.code == 0, gated
    for name in ("loaded", "built"):
        (marks / name).unlink()

    (kg.folder / "runs").mkdir()
    shutil.copy(kg.folder / "report.json", kg.folder / "runs")
    for command in (
        "list cases.json",
        "show report.json",
        "diff report.json report.json",
        "merge report.json",
        "verify report.json",
        "history runs",
    ):
        done = kg.run(*command.split())
        assert done.code in (0, 3), done
        assert not list(marks.iterdir()), command
