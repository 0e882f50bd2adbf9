"""The real `gate` command on the simulator."""

import json
import re
import shutil
from pathlib import Path

import pytest
from jax_on_the_host import JAX_ON_THE_HOST

KERNELS = Path(__file__).resolve().parent / "kernels"
EXPECTED = json.loads((KERNELS / "faulty_findings.json").read_text())
CUDA = ("--device", "cuda")
BRIEFLY = (*CUDA, "--time-budget", "0.2")


def test_shipped_kernels_are_right(kg, simulator):
    outcome = kg.gate(KERNELS / "shipped.json", *CUDA)
    assert outcome.code == 0, outcome
    assert outcome.kinds("warning") <= {"insensitive_case"}, outcome
    assert {case["status"] for case in outcome.report["cases"]} == {"passed"}


@pytest.mark.parametrize("symbol", EXPECTED)
def test_each_kernel_gets_its_finding_and_the_next_case_a_working_device(kg, norm_case, symbol):
    outcome = kg.gate([norm_case(symbol), norm_case("runs_twice", probes=False)], *CUDA)
    assert [case["status"] for case in outcome.report["cases"]] == [
        "failed" if EXPECTED[symbol] else "passed",
        "passed",
    ], outcome
    assert outcome.kinds() <= set(EXPECTED[symbol]), outcome


def test_host_code_is_told_that_it_was_given_device_memory(kg, norm_case):
    (finding,) = kg.gate(norm_case("reads_on_the_host"), *CUDA).case["findings"]
    assert "host code touched x, which is in device memory" in finding["message"]


def test_a_hang_replaces_the_worker(kg, norm_case):
    cases = [norm_case("hangs"), norm_case("runs_twice", probes=False)]
    outcome = kg.gate(cases, *CUDA, "--compile-timeout", "3")
    assert outcome.kinds() == {"timeout"}
    assert outcome.report["cases"][1]["status"] == "passed"


def test_tensors_that_do_not_fit_are_out_of_memory(kg, norm_case):
    case = norm_case("right", {"env": {"KERNELGATE_SIM_MEMORY": "100000"}})
    assert kg.gate(case, *CUDA).kinds() == {"out_of_memory"}


@pytest.mark.parametrize(
    ("symbol", "mib"),
    [("clears_workspace", 1), ("uses_the_pool", 1), ("keeps_memory", 64), ("loads_code_once", 0)],
)
def test_peak_memory_is_the_kernels_own_wherever_its_case_stands(kg, norm_case, symbol, mib):
    cases = [norm_case(symbol, name=name, probes=False) for name in ("first", "second")]
    for case in kg.gate(cases, *CUDA).report["cases"]:
        assert case["sides"]["original"]["peak_bytes"] == 0
        assert 0 <= case["sides"]["candidate"]["peak_bytes"] - mib * 2**20 < 4096


def test_a_slow_first_call_does_not_cost_a_kernel_its_repeats(kg, norm_case):
    (finding,) = kg.gate(norm_case("compiles_then_slips"), *CUDA).case["findings"]
    assert (finding["severity"], finding["stage"]) == ("failure", "repeat")


@pytest.mark.parametrize("cache", ["cold", "warm"])
@pytest.mark.parametrize("clock", ["device", "graph", "wall"])
def test_a_fork_that_joins_is_timed_without_alarm(kg, norm_case, traced, clock, cache):
    env, calls = traced
    timing = {"clock": clock, "cache": cache}
    outcome = kg.gate(norm_case("forks_and_joins", timing=timing), *BRIEFLY, timing=True, env=env)
    assert (outcome.code, outcome.case["findings"]) == (0, []), outcome
    assert ("cudaGraphLaunch" in calls()) == (clock == "graph")


def test_a_side_stream_is_no_fault_on_the_wall_clock(kg, norm_case):
    outcome = kg.gate(norm_case("side_stream", timing={"clock": "wall"}), *BRIEFLY, timing=True)
    assert outcome.code == 0, outcome


@pytest.mark.parametrize("clock", ["device", "graph"])
@pytest.mark.parametrize(
    ("symbol", "kind"),
    [("side_stream_when_timed", "untimed_work"), ("idle_when_timed", "unwritten_output")],
)
def test_timed_calls_are_checked(kg, norm_case, symbol, kind, clock):
    case = norm_case(symbol, {"params": {"honest_calls": 6}}, probes=False, timing={"clock": clock})
    (finding,) = kg.gate(case, *BRIEFLY, timing=True).case["findings"]
    assert finding["stage"] == "timing"
    assert finding["kind"] in (kind, "mismatch" if symbol == "idle_when_timed" else kind)


@pytest.mark.parametrize("symbol", ["synchronises", "default_stream"])
def test_what_a_graph_cannot_hold_is_explained(kg, norm_case, symbol):
    case = norm_case(symbol, probes=False, timing={"clock": "graph"})
    (finding,) = kg.gate(case, *BRIEFLY, timing=True).case["findings"]
    assert finding["kind"] == "kernel_error"
    assert "cannot be captured" in finding["message"]


def test_a_card_that_stays_throttled_gives_no_verdict(kg, norm_case):
    hot = {"KERNELGATE_SIM_CLOCK_MHZ": "500", "KERNELGATE_SIM_CLOCK_REASONS": "0x20"}
    outcome = kg.gate(norm_case("runs_twice", probes=False), *BRIEFLY, timing=True, env=hot)
    assert outcome.code == 3, outcome
    assert "throttled" in outcome.stdout


def test_no_failure_of_a_runtime_call_goes_unnoticed(kg, norm_case, traced):
    def gate(env):
        case = norm_case("right", {"env": env}, probes=False, timing={"clock": "graph"})
        return kg.gate({**case, "original": None}, *BRIEFLY, timing=True)

    env, calls = traced
    assert gate(env).code == 0
    names = set(calls())
    assert len(names) > 25
    for name in sorted(names):
        outcome = gate({"KERNELGATE_SIM_FAIL": f"{name}:1:999"})
        assert outcome.code in (1, 2), (name, outcome)
        assert "cudaErrorUnknown" in outcome.stdout + outcome.stderr, (name, outcome)


@pytest.mark.parametrize("form", ["text", "markdown", "html", "junit", "csv", "json"])
def test_a_simulated_report_says_so_and_holds_no_times(kg, norm_case, form):
    outcome = kg.gate(norm_case("runs_twice", probes=False), *BRIEFLY, timing=True)
    assert outcome.code == 0, outcome
    assert outcome.report["environment"]["simulated"] is True
    assert not re.search(r"speedup|median_ms|first_call_ms|prepare_ms", json.dumps(outcome.case))
    assert "simulated" in outcome.stdout.lower()
    assert "simulated" in kg.run("show", "report.json", "--format", form).stdout.lower()


def test_a_simulated_sweep_can_be_saved_and_verified(kg, norm_case):
    flags = (*BRIEFLY, "--save", "saved")
    outcome = kg.gate(norm_case("uses_the_pool"), *flags, timing=True, command="sweep")
    assert outcome.code == 0, outcome
    assert "timing" not in outcome.case
    verified = kg.run("verify", "report.json")
    assert verified.code == 0, verified


def test_tune_chooses_nothing_by_simulated_times(kg, norm_case):
    case = norm_case("runs_twice", probes=False, tune={"eps": [1e-5, 1.0000001e-5]})
    outcome = kg.gate(case, *BRIEFLY, timing=True, command="tune")
    assert outcome.code == 3, outcome
    assert not outcome.report["tuning"].get("choice")


@pytest.mark.parametrize(
    "symbol", ["forks_and_joins", "never_joins", "modifies_input", "illegal_address"]
)
def test_a_sequence_runs_on_the_device(kg, norm_case, symbol):
    tensors = {
        "x": {"shape": ["rows", "cols"]},
        "weight": {"shape": ["cols"]},
        "out": {"shape": ["rows", "cols"], "role": "output"},
    }
    case = norm_case(symbol, op="custom", tensors=tensors, sequence={"steps": 3, "fresh": ["x"]})
    outcome = kg.gate(case, *CUDA, timing=True)
    assert outcome.code == bool(EXPECTED[symbol]), outcome
    assert outcome.kinds() <= set(EXPECTED[symbol]), outcome
    assert "timing" not in outcome.case


MULTIPLES = """
def doubled(x):
    return 2 * x

def tripled(x):
    return 3 * x
"""


def test_a_python_kernel_on_streams_of_its_own_waits_for_the_clock(kg, simulator, traced):
    env, calls = traced
    source = kg.write("own_streams.py", JAX_ON_THE_HOST + MULTIPLES)
    kernel = {"framework": "jax"}
    kernel["env"] = {**env, "JAX_PLATFORMS": "cpu", "LD_LIBRARY_PATH": str(simulator / "driver")}
    defaults = {
        "op": "custom",
        "reference": f"{source}:doubled",
        "tensors": {
            "x": {"shape": [3, 5], "order": [1, 0]},
            "y": {"shape": [3, 5], "role": "output"},
        },
    }
    cases = [
        {"name": name, "candidate": {**kernel, "kernel": f"{source}:{name}"}}
        for name in ("doubled", "tripled")
    ]
    outcome = kg.gate({"defaults": defaults, "cases": cases}, *CUDA)
    assert [case["status"] for case in outcome.report["cases"]] == ["passed", "failed"], outcome
    assert outcome.kinds() == {"mismatch"}
    # Between the two events of each call, so that they enclose all that JAX does.
    timed = " ".join(calls()).split("cudaEventRecord")[1::2]
    assert timed
    assert {between.strip() for between in timed} == {"cudaStreamSynchronize"}


def test_without_a_driver_a_cu_kernel_is_skipped_with_the_reason(kg):
    kg.run("init", "--language", "cuda")
    outcome = kg.gate(kg.folder / "cases.json", env={"CUDA_VISIBLE_DEVICES": ""})
    assert outcome.code == 3, outcome
    for case in outcome.report["cases"]:
        assert case["status"] == "skipped"
        assert re.search("driver|Toolkit|NoDevice", case["skip_reason"])


def test_the_starter_selects_cuda_and_can_fail(kg, simulator):
    kg.run("init", "--language", "cuda")
    cases = (kg.folder / "cases.json", "--only", "transposed")
    first = kg.gate(*cases)
    assert (first.code, first.case["device"]) == (0, "cuda"), first
    (kernel,) = first.report["kernels"].values()
    assert "-gencode=arch=compute_90a,code=sm_90a" in kernel["flags"]

    source = kg.folder / "kernel.cu"
    source.write_text(source.read_text().replace("t < k;", "t < k - 1;"))
    assert kg.gate(*cases).kinds() == {"mismatch"}
    assert kg.gate(*cases, "--device", "cpu").code == 2


def test_the_real_nvcc_builds_a_library_that_loads(kg, simulator):
    if not shutil.which("nvcc"):
        pytest.skip("no CUDA Toolkit on the PATH")
    kg.run("init", "--language", "cuda")
    env = {"CUDACXX": "", "CUDA_VISIBLE_DEVICES": "-1"}  # which only the real runtime heeds
    outcome = kg.gate(kg.folder / "cases.json", "--only", "transposed", env=env)
    (kernel,) = outcome.report["kernels"].values()
    assert "release" in kernel["compiler"]
    assert list(kernel["sources"]) == ["kernel.cu"]
    # It carries the real runtime, which finds no card to launch on.
    assert outcome.kinds() == {"kernel_error"}


@pytest.mark.parametrize(
    ("flags", "targets"),
    [
        ([], ["-gencode=arch=compute_90a,code=sm_90a"]),
        (["-arch", "sm_80"], ["-arch"]),
        (
            ["--generate-code=arch=compute_80,code=sm_80"],
            ["--generate-code=arch=compute_80,code=sm_80"],
        ),
    ],
)
def test_wgmma_compiles_and_a_target_of_the_users_stands_alone(kg, simulator, flags, targets):
    if not shutil.which("nvcc"):
        pytest.skip("no CUDA Toolkit on the PATH")
    candidate = {"kernel": f"{KERNELS}/copies.cu:with_wgmma", "flags": flags}
    tensors = {"x": {"shape": [8]}, "out": {"shape": [8], "role": "output"}}
    case = {"op": "custom", "tensors": tensors, "original": candidate, "candidate": candidate}
    outcome = kg.gate(case, env={"CUDACXX": ""})
    assert outcome.code != 2, outcome
    (kernel,) = outcome.report["kernels"].values()
    assert [flag for flag in kernel["flags"] if "arch" in flag] == targets
