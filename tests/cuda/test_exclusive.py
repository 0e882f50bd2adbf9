"""A card in exclusive-process mode, which admits one process at a time."""

import subprocess

import pytest
from jax_on_the_host import JAX_ON_THE_HOST
from repository import Repository

FLAGS = ("--device", "cuda", "--time-budget", "0.3", "--max-slowdown", "1000000")
SHAPE = {"shape": [3, 5]}
CUSTOM = {"op": "custom", "tensors": {"x": SHAPE, "y": SHAPE | {"role": "output"}}, "probes": False}

SCALED = """
def scaled(x):
    from factors import factor

    return factor * x
"""
NORM = """
def norm(x, weight, eps):
    return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + eps) * weight
"""


@pytest.fixture
def exclusive(kg, simulator):
    kg.env["KERNELGATE_SIM_EXCLUSIVE"] = str(kg.folder / "card.lock")
    kg.env["KERNELGATE_SIM_NAME"] = "a card for tests"
    kg.env["JAX_PLATFORMS"] = "cpu"
    kg.env["LD_LIBRARY_PATH"] = f"{simulator}/driver:{kg.env.get('LD_LIBRARY_PATH', simulator)}"


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_both_sides_are_judged_and_timed_and_a_fault_costs_one_case(kg, norm_case, exclusive, jobs):
    cases = [norm_case(name) for name in ("illegal_address", "runs_twice", "overrun", "right")]
    outcome = kg.gate(cases, *FLAGS, "--jobs", jobs, timing=True)
    crashed, twice, strayed, same = outcome.report["cases"]
    assert outcome.report["environment"]["gpu_one_worker"] is True
    assert [case["status"] for case in (crashed, twice, strayed, same)] == ["failed", "passed"] * 2
    assert outcome.kinds() == {"out_of_bounds"}, outcome
    assert twice["timing"]["speedup"] == pytest.approx(0.5, rel=0.01)
    assert same.get("unchanged") is True, outcome


def test_a_sequence_keeps_each_sides_state(kg, exclusive):
    kernel = f"{kg.root}/tests/cuda/kernels/running_sum.cu:running_sum"
    tensors = {"x": {"shape": [32]}, "total": {"shape": [32], "role": "inout"}}
    tensors["out"] = {"shape": [32], "role": "output"}
    case = {"op": "custom", "tensors": tensors, "sequence": {"steps": 6, "fresh": "x"}}
    cases = [
        case
        | {
            "name": f"at {step}",
            "original": kernel,
            "candidate": {"kernel": kernel, "params": {"forgets_at": step}},
        }
        for step in (3, 99)
    ]
    wrong, right = (kg.gate(one, *FLAGS, timing=True).case for one in cases)
    assert wrong["sequence"]["divergence"]["step"] == 3
    assert (right["status"], "timing" in right) == ("passed", True)


def test_a_python_kernel_shares_its_worker_with_a_library(kg, norm_case, exclusive):
    python = {"kernel": f"{kg.write('norm.py', JAX_ON_THE_HOST + NORM)}:norm", "framework": "jax"}
    outcome = kg.gate(norm_case("right", probes=False) | {"candidate": python}, *FLAGS, timing=True)
    assert (outcome.case["status"], outcome.case["findings"]) == ("passed", []), outcome
    assert outcome.case["timing"]["original"]["median_ms"] > 0


def test_two_revisions_of_a_module_stay_apart(kg, exclusive):
    kg.env["PYTHONPATH"] = str(kg.folder / "lib")
    Repository(kg).commit({"ops.py": JAX_ON_THE_HOST + SCALED, "lib/factors.py": "factor = 2\n"})
    kg.write("lib/factors.py", "factor = 3\n")
    kernel = {"kernel": "ops.py:scaled", "framework": "jax"}
    case = CUSTOM | {"candidate": kernel, "original": kernel | {"kernel": "ops.py:scaled@HEAD"}}
    assert kg.gate(case, *FLAGS).kinds() == {"mismatch"}
    kg.write("lib/factors.py", "factor = 1 + 1\n")
    outcome = kg.gate(case, *FLAGS, timing=True)
    assert (outcome.case["status"], outcome.case["findings"]) == ("passed", []), outcome


def test_sides_whose_variables_differ_are_not_judged(kg, norm_case, exclusive):
    outcome = kg.gate(norm_case("right", {"env": {"USE_THE_NEW_PATH": "1"}}), *FLAGS)
    assert outcome.code == 3, outcome
    assert '"env" differs' in outcome.case["skip_reason"]


@pytest.mark.parametrize("by_run_path", [False, True])
def test_sides_with_libraries_of_one_name_are_not_judged(
    kg, norm_case, simulator, exclusive, by_run_path
):
    case = norm_case("right")
    for side in ("candidate", "original"):
        kg.write(f"{side}/libhelper.so", side)
        case[side] = {"kernel": f"{simulator}/faulty.so:right", "path": [side]}
        if by_run_path:
            source = kg.write("idle.c", "int idle(const void* call) { return 0; }\n")
            flags = ["-shared", "-Wl,-rpath,$ORIGIN", "-o", kg.folder / side / "libidle.so"]
            subprocess.run(["cc", source, *flags], check=True)
            case[side] = f"{side}/libidle.so:idle"
    outcome = kg.gate(case, *FLAGS)
    assert outcome.code == 3, outcome
    assert "each has its own libhelper.so" in outcome.case["skip_reason"]


KEEPS_ITS_FIRST_FACTOR = """
#include <cuda_runtime.h>
#include <kernelgate/kernel.h>

__global__ void scale(const float* x, float* y, float factor) {
  y[threadIdx.x] = factor * x[threadIdx.x];
}

template <typename T>
T first_factor(const kg_call* call) {
  static const T factor = call->number(call, "factor", 2);
  return factor;
}

KG_EXPORT int scaled(const kg_call* call) {
  scale<<<1, 15, 0, (cudaStream_t)call->stream>>>(
      (float*)call->tensor(call, "x")->data, (float*)call->tensor(call, "y")->data,
      first_factor<float>(call));
  return KG_OK;
}
"""


def test_each_side_has_its_own_statics_or_is_not_judged(kg, simulator, exclusive):
    def gate(kernel):
        candidate = {"kernel": kernel, "params": {"factor": 3}}
        return kg.gate(CUSTOM | {"original": kernel, "candidate": candidate}, *FLAGS)

    source = kg.write("scale.cu", KEEPS_ITS_FIRST_FACTOR)
    assert gate("scale.cu:scaled").kinds() == {"mismatch"}
    flags = ["-shared", "-fPIC", f"-I{kg.root}/src/abi", "-o", kg.folder / "libscale.so"]
    subprocess.run([simulator / "nvcc", source, *flags], check=True)
    assert "first_factor" in gate("libscale.so:scaled").case["skip_reason"]
