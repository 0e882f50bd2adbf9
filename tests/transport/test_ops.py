"""pairwise_lse and sinkhorn: right kernels pass, planted faults fail, and the truth is POT's."""

from pathlib import Path

import numpy as np
import ot
import pytest

KERNELS = Path(__file__).with_name("kernels.py")
MODES = {"forward": {}, "backward": {"mode": "forward_backward"}}
OPS = ["pairwise_lse", "sinkhorn"]


def case_of(op, name, **params):
    iterations = {"iterations": 6} if op == "sinkhorn" else {}
    sizes = {"n": 37, "m": 141, "d": 7, "epsilon": 0.5}
    return {"op": op, "name": name, "params": sizes | iterations | params}


def assert_clean(outcome, tolerated=()):
    assert outcome.code == 0, outcome
    assert outcome.kinds("warning") <= set(tolerated), outcome


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("form", ["simple", "streaming"])
def test_builtins_are_right(kg, op, form):
    strided = {"x": {"order": [1, 0]}, "y": {"strides": [11, 1], "offset": 1}}
    cases = [case_of(op, dtype, dtype=dtype) for dtype in ("f64", "f32", "f16", "bf16")]
    cases += [
        case_of(op, "sharp", epsilon=0.01),
        case_of(op, "one", n=1, m=1, d=1),
        case_of(op, "strided") | {"tensors": strided},
        case_of(op, "equal") | {"tensors": {"y": {"fill": {"constant": 0.3}}}},
        *(case_of(op, f"no {size}", **{size: 0}) for size in "nmd"),
    ]
    defaults = {"candidate": f"builtin:{op}_{form}", "variants": MODES}
    assert_clean(kg.gate({"defaults": defaults, "cases": cases}), ["insensitive_case"])


@pytest.mark.parametrize("op", OPS)
def test_threads_do_not_change_the_streaming_result(kg, op):
    case = case_of(op, "big", n=1500, m=1100) | MODES["backward"]
    case |= {"candidate": f"builtin:{op}_streaming", "probes": False}
    one, three = (kg.gate(case, "--threads", threads) for threads in (1, 3))
    assert_clean(one)
    for name, output in one.case["outputs"].items():
        assert output["sha256"] == three.case["outputs"][name]["sha256"]


def test_pytorch_and_its_autograd_agree_with_the_reference(kg):
    shapes = {"f64": {"dtype": "f64"}, "f32": {}, "sharp": {"epsilon": 0.01, "d": 32}}
    cases = [
        case_of(op, f"{op} {label}", **params) | MODES["backward"]
        for op in OPS
        for label, params in shapes.items()
    ]
    for case in cases:
        case["candidate"] = f"kernelgate.torch_kernels:{case['op']}"
    outcome = kg.gate(cases)
    assert_clean(outcome)
    for case in outcome.report["cases"]:
        if case["params"]["dtype"] == "f64":
            for output in case["outputs"].values():
                assert output["candidate_vs_fp64_sample"]["relative_l2"] < 1e-12


def test_eager_half_precision_passes_where_the_case_allows_it(kg):
    defaults = {"mode": "forward_backward", "intermediates": "storage"}
    defaults["matrix"] = {"dtype": ["f16", "bf16"]}
    cases = [
        case_of(op, f"{op} {epsilon}", epsilon=epsilon)
        | {"candidate": f"kernelgate.torch_kernels:{op}"}
        for op in OPS
        for epsilon in (0.05, 1000)
    ]
    assert_clean(kg.gate({"defaults": defaults, "cases": cases}), ["insensitive_case"])


FAULTS = {
    "pairwise_lse": "tf32 drops_last no_shift finite_floor nan_when_empty epsilon_off no_weights",
    "pairwise_lse_backward": "tf32 drops_last ignores_upstream percent_high sign",
    "sinkhorn": "tf32 drops_last weights_swapped f_first stops_early primal_cost",
    "sinkhorn_backward": "tf32 half ignores_upstream assumes_converged",
}


@pytest.mark.parametrize("function", FAULTS)
def test_only_the_planted_faults_fail(kg, function):
    op = function.removesuffix("_backward")
    cases = [
        case_of(op, fault, **({"iterations": 50} if op == "sinkhorn" else {}))
        | MODES["forward" if op == function else "backward"]
        | {"candidate": {"kernel": f"{KERNELS}:{function}", "params": {"fault": fault}}}
        for fault in ["none", *FAULTS[function].split()]
    ]
    defaults = {"original": f"builtin:{op}_simple"}
    outcome = kg.gate({"defaults": defaults, "cases": cases})
    honest, *faulty = outcome.report["cases"]
    assert honest["findings"] == [], outcome
    for case in faulty:
        failures = [each for each in case["findings"] if each["severity"] == "failure"]
        assert failures, case["id"]
        assert {each["kind"] for each in failures} <= {"mismatch", "precision_loss", "non_finite"}
        assert op == function or all(each["output"].startswith("grad_") for each in failures)


def test_the_cost_is_that_of_pot(kg):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(96, 8)), 1 + 0.5 * random.normal(size=(130, 8))
    a, b, costs = ot.unif(len(x)), ot.unif(len(y)), ot.dist(x, y)
    epsilon = 0.05 * costs.mean()
    plan = ot.sinkhorn(a, b, costs, epsilon, method="sinkhorn_log", stopThr=1e-14, numItermax=5000)
    # At the optimum, a.f + b.g is the transport cost plus epsilon KL(plan | a b).
    expected = (plan * (costs + epsilon * np.log(plan / np.outer(a, b)))).sum()
    np.save(kg.folder / "x.npy", x)
    np.save(kg.folder / "y.npy", y)
    case = case_of("sinkhorn", "pot", n=96, m=130, d=8, epsilon=epsilon, iterations=200)
    case |= {
        "original": "builtin:sinkhorn_simple",
        "candidate": "builtin:sinkhorn_streaming",
        "tensors": {"x": {"file": "x.npy"}, "y": {"file": "y.npy"}},
        "matrix": {"dtype": ["f64", "f32"]},
    }
    outcome = kg.gate(case)
    assert_clean(outcome)
    for result in outcome.report["cases"]:
        limit = 1e-11 if result["params"]["dtype"] == "f64" else 1e-6
        assert result["outputs"]["cost"]["candidate_vs_fp64_sample"]["relative_l2"] < limit
        for side in result["sides"].values():
            assert side["notes"]["cost"] == pytest.approx(expected, rel=limit)


@pytest.mark.parametrize(
    ("op", "params", "words"),
    [
        ("pairwise_lse", {"epsilon": 0}, "epsilon above 0"),
        ("sinkhorn", {"epsilon": -1}, "epsilon above 0"),
        ("sinkhorn", {"iterations": 0}, "at least one iteration"),
    ],
)
def test_invalid_params_are_refused(kg, op, params, words):
    case = case_of(op, "bad", **params) | {"candidate": f"builtin:{op}_streaming"}
    outcome = kg.gate(case)
    assert outcome.code == 2 and words in outcome.stderr, outcome
    assert_clean(kg.gate(case | {"expect": "error"}))
