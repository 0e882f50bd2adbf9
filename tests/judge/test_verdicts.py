"""What a case's keys and the command's flags make of a result, and how a failure reads."""

import pytest
from zoo import catalog
from zoo.catalog import zoo_case

SPOILED = """
import numpy as np

def rope(x, where):
    out = x.copy()
    out[eval(f"np.s_[{where}]")] += 1
    return out
"""


def alone(case):
    return {key: value for key, value in case.items() if key != "original"}


def assert_finds(outcome, failures=(), warnings=()):
    assert outcome.code == (1 if failures else 0), outcome
    assert (outcome.kinds(), outcome.kinds("warning")) == (set(failures), set(warnings)), outcome


def message(outcome):
    return outcome.case["findings"][0]["message"]


def test_a_copy_of_a_kernel_that_drops_its_last_key_exits_1(kg):
    source = """
    #include <kernelgate/kernel.h>
    #include <math.h>
    int attend(const kg_call* call) {
      const float *q = call->tensor(call, "q")->data, *k = call->tensor(call, "k")->data;
      const float* v = call->tensor(call, "v")->data;
      float* out = call->tensor(call, "out")->data;
      const int keys = KEYS, dim = call->number(call, "head_dim", 0);
      double* scores = call->workspace(call, keys * sizeof *scores);
      double most = -INFINITY, total = 0;
      for (int j = 0; j < keys; ++j) {
        scores[j] = 0;
        for (int d = 0; d < dim; ++d) scores[j] += (double)q[d] * k[j * dim + d];
        most = fmax(most, scores[j] *= call->number(call, "scale", 0));
      }
      for (int j = 0; j < keys; ++j) total += scores[j] = exp(scores[j] - most);
      for (int d = 0; d < dim; ++d) {
        double sum = 0;
        for (int j = 0; j < keys; ++j) sum += scores[j] * v[j * dim + d];
        out[d] = sum / total;
      }
      return KG_OK;
    }
    """
    kg.write("whole.c", source.replace("KEYS", 'call->number(call, "kv_len", 0)'))
    kg.write("short.c", source.replace("KEYS", 'call->number(call, "kv_len", 0) - 1'))
    params = {"heads": 1, "q_len": 1, "kv_len": 4097, "head_dim": 64}
    case = {"op": "attention", "params": params, "original": "builtin:attention_simple"}
    assert_finds(kg.gate(case | {"candidate": "whole.c:attend"}))
    assert_finds(kg.gate(case | {"candidate": "short.c:attend"}), ["mismatch"])


@pytest.mark.parametrize("witness", ["original", "none"])
def test_one_wrong_element_in_six_million_is_found_and_named(kg, witness):
    params = {"rows": 4680, "cols": 1280, "dtype": "bf16"}
    case = zoo_case("swiglu", "one_wrong", params, probes=False)
    outcome = kg.gate(case if witness == "original" else alone(case))
    assert_finds(outcome, ["mismatch"])
    assert "out: 1 of " in message(outcome) and "worst: out[" in message(outcome)
    assert 0 < len(outcome.case["outputs"]["out"]["rows_sampled"]) < 100


@pytest.mark.parametrize(
    ("where", "pattern"),
    [
        (":, :, -3:", "only the last 3 rows"),
        ("1", "only batch 1"),
        (":, 8:", "only heads 8 and up"),
        ("..., 1::4", "only columns 1, 5, 9 and so on"),
        ("0, ..., -1", "only batch 0, only the last column"),
    ],
)
def test_a_failure_names_its_pattern(kg, where, pattern):
    kg.write("spoiled.py", SPOILED)
    params = {"batch": 2, "heads": 12, "seq_len": 9, "head_dim": 16, "rotary_dim": 0}
    candidate = {"kernel": "spoiled.py:rope", "params": {"where": where}}
    outcome = kg.gate({"op": "rope", "params": params, "candidate": candidate})
    assert_finds(outcome, ["mismatch"])
    assert f"({pattern})" in message(outcome)
    assert pattern in outcome.stdout


def test_truncation_is_called_a_bias_and_fails_without_an_original(kg):
    outcome = kg.gate(alone(zoo_case("rmsnorm", "truncate", {"dtype": "bf16"})))
    assert_finds(outcome, ["precision_loss"])
    assert "biased toward zero" in message(outcome)


def test_rounding_between_stages_fails_unless_the_original_is_as_rough(kg):
    case = zoo_case("attention", "eager normalized_first", {"dtype": "bf16"})
    assert_finds(kg.gate(case), ["precision_loss"])
    assert_finds(kg.gate(alone(case)), ["precision_loss"])
    just_as_rough = case | {"original": catalog.kernel("attention", "eager normalized_first lanes")}
    assert_finds(kg.gate(just_as_rough), warnings=["precision_loss"])
    assert_finds(kg.gate(case | {"intermediates": "storage"}))


def test_accumulate_admits_its_type_and_no_narrower(kg):
    assert_finds(kg.gate(zoo_case("matmul", "tf32")), ["mismatch"])
    assert_finds(kg.gate(zoo_case("matmul", "tf32", accumulate="tf32")))
    assert kg.gate(zoo_case("matmul", "bf16_sums", accumulate="tf32")).code == 1


@pytest.mark.parametrize(
    ("tolerance", "failures"),
    [
        ({"rtol": 1e-2, "atol": 1e-4}, []),
        ({"rtol": 1e-3, "atol": 1e-4}, ["mismatch"]),
        ({"relative_l2": 6e-3}, []),
        ({"relative_l2": 4e-3}, ["mismatch"]),
    ],
)
def test_a_tolerance_decides_instead_of_the_budget(kg, tolerance, failures):
    assert_finds(kg.gate(zoo_case("matmul", "half_percent_high", tolerance=tolerance)), failures)


def test_a_case_that_zeros_would_pass_warns_and_can_be_made_to_fail(kg):
    case = zoo_case("softmax", "naive", {"rows": 1, "cols": 50000}, tolerance={"atol": 1e-2})
    assert_finds(kg.gate(case), warnings=["insensitive_case"])
    assert_finds(kg.gate(case, "--fail-on", "insensitive_case"), ["insensitive_case"])


def test_a_known_failure_warns_and_so_does_its_absence(kg):
    known = {"known_failure": {"kind": "mismatch", "reason": "the tail is not done yet"}}
    outcome = kg.gate(zoo_case("matmul", "drops_last_term", **known))
    assert_finds(outcome, warnings=["mismatch"])
    assert "the tail is not done yet" in message(outcome)
    assert_finds(kg.gate(zoo_case("matmul", "naive", **known)), warnings=["unexpected_success"])
    assert_finds(
        kg.gate(zoo_case("matmul", "writes_nothing", **known)),
        ["unwritten_output"],
        ["unexpected_success"],
    )


def test_bitwise_asks_for_the_originals_very_bits(kg):
    same = {"original": catalog.kernel("rmsnorm", "pairwise"), "bitwise": True}
    assert_finds(kg.gate(zoo_case("rmsnorm", "pairwise naive", **same)))
    assert_finds(kg.gate(zoo_case("rmsnorm", "reversed", **same)), ["not_bitwise"])


def test_differing_repeats_warn_unless_the_case_is_deterministic(kg):
    case = zoo_case("matmul", "atomic")
    assert_finds(kg.gate(case), warnings=["nondeterministic"])
    assert_finds(kg.gate(case | {"deterministic": True}), ["nondeterministic"])


def test_a_case_that_expects_an_error_fails_a_kernel_that_accepts_it(kg):
    case = alone(zoo_case("rmsnorm", "naive", expect="error"))
    assert_finds(kg.gate(case), ["unexpected_success"])
    assert_finds(kg.gate(case | {"candidate": catalog.kernel("rmsnorm", "no_such_trait")}))


def test_a_wrong_original_only_warns(kg):
    outcome = kg.gate(zoo_case("matmul", "naive", original=catalog.kernel("matmul", "zeros")))
    assert_finds(outcome, warnings=["mismatch"])
    assert outcome.case["findings"][0]["kernel"] == "original"


def test_a_probe_fails_unless_the_original_fails_it_too(kg):
    case = zoo_case("logsumexp", "no_maximum")
    assert_finds(kg.gate(case), ["non_finite"])
    assert_finds(kg.gate(alone(case)), ["non_finite"])
    assert_finds(kg.gate(case | {"probes": False}))
    shared = kg.gate(case | {"original": catalog.kernel("logsumexp", "no_maximum lanes")})
    assert_finds(shared, warnings=["non_finite"])
    assert "where the original fails too" in message(shared)


def test_probes_add_at_most_twelve_calls(kg):
    every_feature = {"mask": "additive", "ragged": True, "alibi": True}
    cases = [zoo_case(op, "naive") for op in catalog.INPUTS]
    cases.append(zoo_case("attention", "naive", every_feature, name="every_feature"))
    counts = [len(result["probes"]) for result in catalog.gate(kg, cases)]
    assert min(counts) >= 4 and max(counts) <= 12
