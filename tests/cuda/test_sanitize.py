"""--sanitize, with a stand-in for compute-sanitizer that runs the worker and then writes a log."""

import sys

import pytest

STAND_IN = """#!{python}
import subprocess, sys, time

words = sys.argv[1:]
options = {{}}
while words[0].startswith("--"):
    options[words[0]] = words[1]
    del words[:2]
subprocess.run(words, close_fds=False)
time.sleep(0.1)
with open(options["--log-file"].replace("%%", "%"), "w") as log:
    lines = {logs!r}[options["--tool"]].splitlines()
    log.writelines(f"========= {{line}}\\n" for line in ["COMPUTE-SANITIZER", *lines])
"""
CLEAN = {
    "memcheck": "ERROR SUMMARY: 0 errors",
    "racecheck": "RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)",
}
STRAY = """Invalid __global__ read of size 4 bytes
    at norm(Norm)+0x90 in norm.cu:41
    by thread (3,0,0) in block (2,0,0)
    Access at 0x7f0000000e10 is {}

ERROR SUMMARY: 10 errors"""
RACE = """{}: Race reported between Write access at norm(Norm)+0x70 in norm.cu:17
    and Read access at norm(Norm)+0x80 in norm.cu:19 [64 hazards]

RACECHECK SUMMARY: 1 hazard displayed ({})"""


@pytest.fixture
def sanitize(kg, norm_case):
    def run(symbol="clears_workspace", env=None, **logs):
        script = STAND_IN.format(python=sys.executable, logs=CLEAN | logs)
        kg.write("toolkit/bin/compute-sanitizer", script).chmod(0o755)
        env = {"CUDA_HOME": str(kg.folder / "toolkit"), **(env or {})}
        case = norm_case(symbol, probes=False, params={"rows": 4, "cols": 64})
        return kg.gate(case, "--device", "cuda", "--sanitize", env=env)

    return run


@pytest.mark.parametrize("is_exclusive", [False, True])
def test_a_clean_kernel_passes(kg, sanitize, is_exclusive):
    outcome = sanitize(
        env={"KERNELGATE_SIM_EXCLUSIVE": str(kg.folder / "lock")} if is_exclusive else {}
    )
    assert (outcome.code, outcome.case["findings"]) == (0, []), outcome
    assert "--sanitize" in outcome.case["repro"]


@pytest.mark.parametrize(
    ("logs", "kind", "severity"),
    [
        ({"memcheck": STRAY.format("out of bounds")}, "out_of_bounds", "failure"),
        ({"memcheck": STRAY.format("misaligned")}, "crash", "failure"),
        ({"racecheck": RACE.format("Error", "1 error, 0 warnings")}, "data_race", "failure"),
        ({"racecheck": RACE.format("Warning", "0 errors, 1 warning")}, "data_race", "warning"),
    ],
)
def test_a_report_becomes_a_finding_with_its_line(sanitize, logs, kind, severity):
    outcome = sanitize(**logs)
    (finding,) = outcome.case["findings"]
    assert (finding["kind"], finding["severity"], finding["stage"]) == (kind, severity, "sanitize")
    assert "in norm.cu:" in finding["message"]
    assert outcome.code == (severity == "failure")


@pytest.mark.parametrize(
    ("log", "reason"),
    [
        ("", "no summary"),
        ("ERROR SUMMARY: 10 errors", "10 errors"),
        ("Error: Device not supported.\nERROR SUMMARY: 1 error", "Device not supported"),
        ("Warning: Results might be incorrect\nERROR SUMMARY: 0 errors", "might be incorrect"),
        ("Internal Sanitizer Error: lost a launch\nERROR SUMMARY: 0 errors", "lost a launch"),
    ],
)
def test_a_log_that_does_not_vouch_for_the_run_is_no_pass(sanitize, log, reason):
    outcome = sanitize(memcheck=log)
    assert outcome.code == 3, outcome
    assert reason in outcome.case["skip_reason"]


def test_tensors_then_end_where_their_allocations_do(kg, norm_case, sanitize):
    # The simulator faults on a read past an allocation, which the usual slack would hide.
    assert kg.gate(norm_case("overreads", probes=False), "--device", "cuda").code == 0
    assert "cudaErrorIllegalAddress" in sanitize("overreads").case["skip_reason"]
