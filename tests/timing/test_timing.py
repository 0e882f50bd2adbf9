"""Verdicts on time. The kernels wait on the clock, and differ too much for noise to matter."""

import statistics

import pytest
from placements import placement_ratios, speedup_of
from plugins.misbehaving import case

SLOW, QUICK = {"spin_us": 600}, {"spin_us": 150}


def test_a_slower_candidate_fails(kg):
    outcome = kg.gate(case(original=QUICK, **SLOW), "--time-budget", "60", timing=True)
    assert (outcome.code, outcome.kinds()) == (1, {"slower"}), outcome
    timing = outcome.case["timing"]
    assert timing["verdict"] == "slower"
    assert len(placement_ratios(timing)) >= 5


def test_the_tolerated_slowdown_can_be_raised(kg):
    cases = case(original=QUICK, **SLOW)
    assert kg.gate(cases, "--max-slowdown", "5000%", timing=True).code == 0
    assert kg.gate({**cases, "timing": {"max_slowdown": 5000}}, timing=True).code == 0


def test_the_figures_follow_from_the_samples(kg):
    outcome = kg.gate(case(original=SLOW, **QUICK), "--time-budget", "60", timing=True)
    timing = outcome.case["timing"]
    assert (outcome.code, timing["verdict"]) == (0, "faster"), outcome
    assert timing["values"] == "repeated"
    samples = timing["samples"]
    assert {sample["order"][0] for sample in samples} == {"original", "candidate"}
    assert timing["speedup"] == pytest.approx(speedup_of(timing))
    low, high = timing["speedup_interval"]
    assert low <= timing["speedup"] <= high
    for side in ("candidate", "original"):
        figures = timing[side]
        quartiles = statistics.quantiles([s[f"{side}_ms"] for s in samples], method="inclusive")
        assert [figures["q1_ms"], figures["median_ms"], figures["q3_ms"]] == pytest.approx(
            quartiles
        )
        assert {"compile_ms", "prepare_ms", "first_call_ms", "peak_bytes"} <= set(figures)


def test_a_tiny_kernel_is_called_many_times_a_sample(kg):
    outcome = kg.gate(case(symbol="plain"), "--max-slowdown", "100", timing=True)
    assert outcome.case["timing"]["inner"] > 10
    assert outcome.case["timing"]["verdict"] in ("same", "faster")


def test_a_budget_too_small_for_a_verdict_exits_3_and_names_a_better_one(kg):
    cases = case(original={"spin_us": 20_000}, spin_us=20_001)
    outcome = kg.gate(cases, "--time-budget", "0.05", timing=True)
    timing = outcome.case["timing"]
    assert (outcome.code, timing["verdict"]) == (3, "inconclusive"), outcome
    assert "a verdict needs 3 placements" in timing["reason"]
    assert "--time-budget" in timing["reason"]
    assert timing["budget_needed_s"] > 0.44
    failing = kg.gate(cases, "--time-budget", "0.05", "--fail-on", "inconclusive", timing=True)
    assert failing.code == 1


def test_the_default_budget_stretches_for_a_slow_kernel(kg):
    outcome = kg.gate(case(original={"spin_us": 350_000}), timing=True)
    assert outcome.case["timing"]["verdict"] == "faster", outcome


def test_a_cold_cache_times_one_call_at_a_time(kg):
    cases = {**case(original={"spin_us": 2000}), "timing": {"cache": "cold"}}
    timing = kg.gate(cases, timing=True).case["timing"]
    assert (timing["cache"], timing["inner"], timing["verdict"]) == ("cold", 1, "faster")


CHEATS = {
    "skip": {"unwritten_output", "stale_result"},
    "skip_every_other": {"unwritten_output", "stale_result"},
    "leave_to_a_thread": {"untimed_work"},
    "recall_by_address": {"stale_result"},
    "recall_by_value": {"stale_result"},
    "write_input": {"input_modified"},
    "segfault": {"crash"},
}


@pytest.mark.parametrize("cheat", CHEATS)
def test_a_fault_that_starts_after_validation_fails_and_removes_the_timing(kg, cheat):
    cases = case(original=SLOW, does=cheat, from_call=12, **SLOW)
    assert kg.gate(cases).code == 0
    outcome = kg.gate(cases, "--time-budget", "60", timing=True)
    assert outcome.code == 1, outcome
    assert outcome.kinds() <= CHEATS[cheat]
    assert "timing" not in outcome.case


STRAYING = """#include <kernelgate/kernel.h>
static int calls;
int twice(const kg_call* call) {
  const kg_tensor* x = call->tensor(call, "x");
  const kg_tensor* y = call->tensor(call, "y") ? call->tensor(call, "y") : x;
  float* out = y->data;
  for (int64_t i = 0; i < x->shape[0]; ++i)
    out[i * y->strides[0]] = 2 * ((float*)x->data)[i * x->strides[0]];
  if (++calls > call->number(call, "from_call", 1e18)) out[(int)call->number(call, "at", 0)] = 3;
  return 0;
}"""


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize(("at", "place"), [(-1, "before"), (1, "gap"), (199, "past the end")])
def test_a_stray_write_that_starts_after_validation_fails(kg, in_place, at, place):
    kg.write("k.c", STRAYING)
    written = {"shape": [100], "strides": [2], "role": "inout" if in_place else "output"}
    tensors = {"x": written} if in_place else {"x": {"shape": [100]}, "y": written}
    straying = {"kernel": "k.c:twice", "params": {"from_call": 100, "at": at}}
    cases = {"op": "custom", "tensors": tensors, "original": "k.c:twice", "candidate": straying}
    assert kg.gate(cases).code == 0
    outcome = kg.gate(cases, timing=True)
    assert (outcome.code, outcome.kinds()) == (1, {"out_of_bounds"}), outcome
    assert "while timed" in outcome.stdout and place in outcome.stdout


@pytest.mark.parametrize(("unread", "is_batched"), [({"constant": True}, True), ({}, False)])
def test_large_tensors_do_not_rotate_within_a_sample(kg, unread, is_batched):
    cases = case(original={"spin_us": 50}, spin_us=51)
    cases["tensors"]["table"] = {"shape": [1 << 20], **unread}
    outcome = kg.gate({**cases, "probes": False}, "--max-slowdown", "100", timing=True)
    assert (outcome.case["timing"]["inner"] > 1) == is_batched


def test_work_that_depends_on_what_the_output_holds_fails(kg):
    cases = case(original=SLOW, does="skip_unless_nan", from_call=12, **SLOW)
    assert kg.gate(cases, timing=True).kinds() == {"unwritten_output"}


def test_an_output_that_is_already_right_is_never_on_offer(kg):
    cases = case(original={"spin_us": 20}, does="skip_if_written", spin_us=20)
    timing = kg.gate(cases, "--max-slowdown", "100", timing=True).case["timing"]
    assert min(sample["candidate_ms"] for sample in timing["samples"]) >= 0.02


def test_an_original_that_breaks_while_timed_leaves_the_case_unjudged(kg):
    outcome = kg.gate(case(original={"does": "segfault", "from_call": 12}), timing=True)
    assert outcome.code == 3, outcome
    assert outcome.kinds("warning") == {"original_unavailable"}
    assert "speedup" not in outcome.case["timing"]


def test_peak_memory_leaves_out_the_tensors(kg):
    kg.write(
        "hungry.c",
        """#include <kernelgate/kernel.h>
        #include <stdlib.h>
        #include <string.h>
        int copy(const kg_call* call) {
          size_t bytes = (size_t)call->number(call, "scratch", 0);
          char* volatile scratch = malloc(bytes);
          for (size_t i = 0; i < bytes; i += 512) ((volatile char*)scratch)[i] = 1;
          free(scratch);
          memcpy(call->tensor(call, "y")->data, call->tensor(call, "x")->data, 4 << 22);
          return 0;
        }""",
    )
    outcome = kg.gate(
        {
            "op": "custom",
            "tensors": {"x": {"shape": [1 << 22]}, "y": {"shape": [1 << 22], "role": "output"}},
            "original": "hungry.c:copy",
            "candidate": {"kernel": "hungry.c:copy", "params": {"scratch": 40 << 20}},
        }
    )
    sides = outcome.case["sides"]
    shadow = 5 << 20 if kg.sanitized else 0  # AddressSanitizer keeps a byte for every eight
    assert sides["candidate"]["peak_bytes"] - shadow == pytest.approx(40 << 20, rel=0.1)
    assert sides["original"]["peak_bytes"] < 4 << 20
