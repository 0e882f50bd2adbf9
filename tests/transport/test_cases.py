"""The shipped transport cases, run small, and the Python entry to the builtins."""

import numpy as np
import pytest
from conftest import Kernelgate
from kernelgate import shipped

loads_builtins = pytest.mark.skipif(
    Kernelgate.sanitized, reason="Python cannot load sanitized builtins"
)


def test_accuracy_rows_hold_value_and_gradient_errors(kg):
    outcome = kg.gate(kg.root / "cases/sinkhorn.json", "--only", "accuracy*", "--set", "n=256")
    assert outcome.code == 0 and not outcome.kinds("warning"), outcome
    cases = outcome.report["cases"]
    settings = {(case["params"]["d"], case["params"]["epsilon"]) for case in cases}
    assert settings == {(8, 0.5), (8, 0.01), (32, 0.05)}
    for case in cases:
        for side in ("candidate_vs_fp64_sample", "original_vs_fp64_sample"):
            assert 0 < case["outputs"]["out"][side]["max_abs"] < 1e-3
            assert 0 < case["outputs"]["grad_x"][side]["relative_l2"] < 1e-4


def test_every_other_row_runs(kg):
    flags = ["--set", "n=64", "--set", "d=8"]
    outcome = kg.gate(kg.root / "cases/sinkhorn.json", *flags, command="sweep")
    assert outcome.code == 0, outcome
    for case in outcome.report["cases"]:
        assert bool(case["findings"]) == (case["id"] == "tf32"), outcome
        if case["op"] == "sinkhorn":
            ours, dense = (side["notes"]["cost"] for side in case["sides"].values())
            assert ours == pytest.approx(dense, rel=1e-6)


def test_a_dense_kernel_out_of_memory_is_a_row(kg):
    flags = ["--only", "peak", "--set", "n=6000", "--memory-limit", "32M"]
    outcome = kg.gate(kg.root / "cases/sinkhorn.json", *flags)
    assert outcome.code == 0, outcome
    (finding,) = outcome.case["findings"]
    assert finding["kind"] == "original_unavailable" and "out_of_memory" in finding["message"]
    assert outcome.case["sides"]["candidate"]["peak_bytes"] < 4e6


@pytest.mark.parametrize("original", [None, "builtin:pairwise_lse_simple"])
def test_a_tf32_cross_term_fails_unless_declared(kg, original):
    kernel = f"{kg.root}/cases/sinkhorn/tf32_cross_term.c:pairwise_lse"
    case = {"op": "pairwise_lse", "params": {"n": 256, "m": 512, "d": 8, "epsilon": 0.01}}
    case |= {"candidate": kernel, "original": original}
    outcome = kg.gate(case)
    assert outcome.code == 1 and outcome.kinds() == {"mismatch"}, outcome
    assert "tf32 products" in outcome.case["findings"][0]["message"]
    honest = {"candidate": {"kernel": kernel, "params": {"honest": True}}}
    for change in (honest, {"accumulate": "tf32"}):
        outcome = kg.gate(case | change)
        assert outcome.code == 0 and not outcome.kinds("warning"), outcome


@loads_builtins
def test_pairing_straightens_the_flow(kg):
    cases = kg.root / "cases/examples/flow_matching/cases.json"
    outcome = kg.gate(cases, "--set", "steps=400", "--set", "points=512", "--set", "batch=64")
    assert outcome.code == 0 and not outcome.kinds("warning"), outcome
    groups = {group["id"]: group["candidate"] for group in outcome.report["across_seeds"]}
    independent = groups.pop("flow[pairing=independent,seed=*]")
    assert len(groups) == 2
    for paired in groups.values():
        for name in ("straightness", "loss", "divergence_1_steps"):
            assert len(paired[name]["values"]) == 2
            assert paired[name]["mean"] < independent[name]["mean"] / 3


@pytest.fixture
def call_builtin(kg, monkeypatch):
    monkeypatch.setenv("KERNELGATE_RESOURCES", str(kg.build / "lib/kernelgate"))
    return shipped.call_builtin


@loads_builtins
def test_builtins_take_strided_arrays_and_return_notes(call_builtin):
    x, y = np.array([[1.0, 9, 2]])[:, ::2], np.array([[4.0, 6]])
    outputs = {"f": np.empty(1), "g": np.empty(1), "cost": np.empty(())}
    notes = call_builtin("sinkhorn_streaming", {"x": x, "y": y} | outputs, epsilon=0.5)
    assert notes["cost"] == outputs["cost"] == pytest.approx(25)


@loads_builtins
def test_builtins_take_text_params(call_builtin):
    v = np.array([1.0, 3]).reshape(1, 1, 2, 1)
    tensors = {"q": 0 * v, "k": v, "v": v, "out": np.empty_like(v)}
    call_builtin("attention_simple", tensors, causal="top_left")
    assert tensors["out"].ravel().tolist() == [1, 2]


@loads_builtins
def test_bad_calls_to_builtins_are_explained(call_builtin):
    x = np.zeros((2, 2))
    with pytest.raises(ValueError, match="no builtin named sinkhorm"):
        call_builtin("sinkhorm", {})
    with pytest.raises(TypeError, match="x is not a NumPy array"):
        call_builtin("softmax_simple", {"x": [1.0]})
    with pytest.raises(ValueError, match="negative stride"):
        call_builtin("softmax_simple", {"x": x[::-1]})
    with pytest.raises(RuntimeError, match=r"softmax_simple: .*out"):
        call_builtin("softmax_simple", {"x": x})
