"""Both sides of a pair have one clock. The times here are the simulator's made-up ones."""

import pytest

FLAGS = ("--device", "cuda", "--time-budget", "0.3", "--max-slowdown", "1000000")
KEEPS_TIMES = {"KERNELGATE_SIM_NAME": "a card for tests"}
TINY = {"params": {"rows": 1, "cols": 4}, "probes": False}


def timing_of(kg, case):
    outcome = kg.gate(case, *FLAGS, timing=True, env=KEEPS_TIMES)
    assert outcome.case["findings"] == [], outcome
    return outcome.case["timing"], outcome.stdout


@pytest.mark.parametrize("side", ["candidate", "original"])
def test_one_side_that_waits_puts_both_on_the_wall_clock(kg, norm_case, simulator, side):
    case = norm_case("runs_twice", **TINY) | {side: f"{simulator}/faulty.so:synchronises"}
    timing, printed = timing_of(kg, case)
    assert (timing["clock"], timing["discarded_samples"]) == ("wall", 0)
    assert f"the {side} waits for the device" in timing["clock_reason"]
    assert timing["clock_reason"] in printed


def test_a_sequence_whose_first_step_waits_keeps_its_timings(kg, norm_case):
    tensors = {"x": {"shape": [1, 4]}, "weight": {"shape": [4]}}
    tensors["out"] = {"shape": [1, 4], "role": "output"}
    stages = [{"name": "prefill", "length": 1}, {"name": "decode", "length": 2}]
    case = norm_case("synchronises_at_first_step", op="custom", tensors=tensors, **TINY)
    timing, _ = timing_of(kg, case | {"sequence": {"stages": stages, "fresh": ["x"]}})
    assert timing["clock"] == "wall"
    assert all(len(timing["phases"][stage["name"]]["samples"]) > 2 for stage in stages)


def test_a_sample_is_cut_to_what_the_queue_holds(kg, norm_case):
    case = norm_case("runs_often", {"params": {"launches": 40}}, timing={"cache": "warm"}, **TINY)
    outcome = kg.gate(case, *FLAGS, "--time-budget", "8", timing=True, env=KEEPS_TIMES)
    timing = outcome.case["timing"]
    assert timing["clock"] == "device"
    assert 1 < timing["inner"] < 1024 / 40
    assert timing["speedup"] == pytest.approx(1 / 40, rel=0.01)


def test_a_kernel_on_the_host_puts_both_on_the_wall_clock(kg, norm_case):
    source = "import numpy as np\n\ndef norm(x, weight, eps):\n"
    source += "    return x / np.sqrt((x * x).mean(-1, keepdims=True) + eps) * weight\n"
    case = norm_case("right", original=f"{kg.write('norm.py', source)}:norm", **TINY)
    timing, _ = timing_of(kg, case)
    assert (timing["clock"], timing["clock_reason"]) == ("wall", "the original runs on the host")


def test_persisting_lines_are_released_before_each_eviction(kg, norm_case, traced):
    env, calls = traced
    case = norm_case("runs_twice", {"env": env}, timing={"clock": "wall"}, **TINY)
    kg.gate(case, *FLAGS, timing=True)
    trace = " ".join(calls())
    evictions = trace.count("cudaMemsetAsync cudaStreamSynchronize cudaLaunchKernel")
    cold = trace.count("cudaCtxResetPersistingL2Cache cudaMemsetAsync cudaStreamSynchronize cudaL")
    assert cold == evictions > 0


def test_a_card_without_persisting_lines_is_timed_all_the_same(kg, norm_case):
    not_supported = {"KERNELGATE_SIM_FAIL": "cudaCtxResetPersistingL2Cache:1:801"}
    timing, _ = timing_of(kg, norm_case("runs_twice", {"env": not_supported}, **TINY))
    assert timing["speedup"] == pytest.approx(0.5, rel=0.01)
