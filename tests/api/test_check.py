"""kernelgate.check on functions."""

import functools
import importlib
import json
import os
import sys
import threading
from typing import NamedTuple

import kernelgate
import numpy as np
import pytest
import torch
from api.calls import case_of, failures, same_driver  # noqa: F401
from kernelgate import assert_correct, check


def rms_norm(x, weight, eps):
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + eps) * weight


def fused(x, weight, eps):
    return torch.nn.functional.rms_norm(x, weight.shape, weight, eps)


def test_a_right_kernel_passes_with_the_tensors_own_layout():
    x, weight = torch.randn(64, 8, dtype=torch.bfloat16).t(), torch.randn(64).bfloat16()
    result = assert_correct(fused, rms_norm, x, weight, kwargs={"eps": 1e-6})
    case = case_of(result)
    assert result and result.speedup is None and "PASSED  1 case" in str(result)
    assert case["definition"]["tensors"]["x"]["strides"] == [1, 8]
    assert (case["oracle"]["kind"], case["outputs"]["out"]["dtype"]) == ("traced", "bf16")
    assert len(case["probes"]) > 20


def test_probes_leave_the_range_of_the_given_values():
    x = torch.rand(4, 32)
    with pytest.raises(AssertionError, match=r"mismatch[\s\S]*far below zero"):
        assert_correct(torch.clone, torch.relu, x)
    assert check(torch.clone, torch.relu, x, probes=False).passed
    assert check(torch.clone, lambda x: x.relu(), x, tensors={"x": {"probes": False}}).passed


def test_a_wrong_backward_pass_fails_only_where_its_gradient_is_wanted():
    def detached(x, weight, eps):
        return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + eps).detach() * weight

    x, weight = torch.randn(4, 32), torch.randn(32)
    result = check(detached, rms_norm, x, weight, 1e-6, backward=True)
    assert [finding["output"] for finding in result.findings] == ["grad_x"]
    assert check(detached, rms_norm, x, weight.requires_grad_(), 1e-6, backward=True, probes=False)
    assert weight.grad is None


class Pair(NamedTuple):
    left: torch.Tensor
    right: torch.Tensor


def test_containers_are_kept_on_the_way_in_and_out():
    def reference(pair, more, mode):
        assert mode == "sum" and more["absent"] is None
        return {"total": pair.left + pair.right, "rest": (more["z"][0].argmax(-1), None, 2.5)}

    x = torch.randn(4, 8)
    inputs = Pair(x, torch.randn(4, 8)), {"z": [x], "absent": None}, "sum"
    result = assert_correct(reference, reference, *inputs, probes=False)
    assert [*case_of(result)["inputs"]] == ["pair.0", "pair.1"]
    assert len(case_of(result)["outputs"]) == 3
    short = check(lambda pair, *_: {"total": pair.left + pair.right}, reference, *inputs)
    assert failures(short) == {"mismatch"} and "result['rest'][0]" in str(short)


def test_what_the_reference_writes_is_judged_and_the_callers_tensors_stay():
    def update(p, g):
        p.sub_(g, alpha=0.5)

    p, g = torch.randn(2, 40)
    before = p.clone()
    assert check(lambda p, g: p.add_(g * -0.5), update, p, g).passed
    assert failures(check(lambda p, g: p - 0.5 * g, update, p, g)) == {"mismatch"}
    assert failures(check(torch.relu_, torch.relu, p)) == {"input_modified"}
    assert torch.equal(p, before)
    assert not check(lambda x: x[0], lambda x: x.__setitem__(1, 0) or x[0], torch.zeros(2, 3))


def test_minus_infinity_is_no_query():
    def textbook(q, k, v):
        return (q @ k.mT / 8**0.5).softmax(-1) @ v

    assert_correct(
        textbook, torch.nn.functional.scaled_dot_product_attention, *torch.rand(3, 2, 8, 8)
    )


def test_a_kernel_that_insists_on_a_card_is_not_judged():
    def on_a_card(x):
        assert x.is_cuda

    for kernel in (on_a_card, lambda x: x.to("cuda").neg().cpu())[: 2 - torch.cuda.is_available()]:
        assert "needs a card" in case_of(check(kernel, torch.neg, torch.randn(3)))["skip_reason"]


def test_a_crash_stays_in_its_worker():
    assert failures(check(lambda x: os.abort(), torch.neg, torch.randn(3))) == {"crash"}
    assert check(functools.partial(torch.mul, other=-1), torch.neg, torch.randn(3), probes=False)


def test_a_function_is_checked_as_the_caller_holds_it(tmp_path, monkeypatch):
    file = tmp_path / "scaling.py"
    file.write_text("FACTOR = 2\ndef scaled(x):\n    return x * FACTOR\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    module = importlib.import_module("scaling")

    def passes():
        return check(module.scaled, lambda x: x + x, torch.randn(8), probes=False).passed

    assert passes()
    module.FACTOR = 3
    assert not passes()

    def importing(x):
        from scaling import scaled

        return scaled(x)

    assert check(importing, lambda x: 3 * x, torch.randn(8), probes=False)
    # The lock cannot be pickled, so the worker imports this one.
    source = "import threading\nL = threading.Lock()\ndef scaled(x):\n    with L: return x * {}\n"
    for factor in (2, 4):
        file.write_text(source.format(factor))
        importlib.reload(module)
        assert passes() == (factor == 2)
    del sys.modules["scaling"]


def test_compiled_cached_and_registered_functions_arrive():
    @torch.library.custom_op("kernelgate_tests::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        out = torch.empty_like(x)
        out[1:] = 2 * x[1:]
        return out

    @functools.cache
    def factor():
        return 2

    x = torch.randn(8)
    compiled = torch.compile(lambda x: x * factor(), backend="eager")
    assert_correct(compiled, lambda x: x + x, x, probes=False)
    by_name = check(lambda x: torch.ops.kernelgate_tests.twice(x), lambda x: x + x, x)
    assert "unwritten_output" in failures(by_name)


def test_other_frameworks_are_told_by_the_tensors():
    import mlx.core as mx

    x = np.random.default_rng(0).normal(size=(4, 16)).astype(np.float32)
    assert check(lambda x: np.einsum("ij->i", x), lambda x: x.sum(-1), x).passed
    assert not check(lambda x: x[:, 1:].sum(-1), lambda x: x.sum(-1), x).passed
    half = mx.array(x).astype(mx.bfloat16)
    assert_correct(lambda x: x * x, lambda x: mx.square(x), half, backward=True, probes=False)
    wrong = check(lambda x: x * mx.stop_gradient(x), lambda x: mx.square(x), half, backward=True)
    assert {finding["output"] for finding in wrong.findings} == {"grad_x"}


def test_a_random_reference_has_not_passed_and_draws_nothing_from_the_caller():
    x, state = torch.randn(8), torch.get_rng_state()
    result = check(torch.clone, torch.nn.functional.dropout, x)
    assert not result.passed and not failures(result) and "random numbers" in str(result)
    assert torch.equal(state, torch.get_rng_state())


LOCK = threading.Lock()


@pytest.mark.parametrize(
    ("arguments", "keys", "message"),
    [
        ((None, torch.neg, torch.ones(2)), {}, "candidate to be callable"),
        ((torch.neg, torch.neg, 3), {}, "at least one tensor"),
        ((torch.add, torch.add, torch.ones(2), np.ones(2)), {}, "numpy and torch"),
        ((torch.neg, torch.neg, torch.empty(2, dtype=torch.bits16)), {}, "torch.bits16"),
        ((torch.neg, torch.mm, torch.ones(2)), {}, "reference fails"),
        ((torch.neg, lambda x: None, torch.ones(2)), {}, "neither returns"),
        ((torch.neg, torch.neg, torch.ones(2)), {"acumulate": "f32"}, 'mean "accumulate"'),
        ((torch.neg, torch.neg, torch.ones(2)), {"tensors": {"y": {}}}, "none named y"),
        ((np.abs, np.abs, np.ones(2)), {"backward": True}, "autograd"),
        ((lambda x, lock=LOCK: x, torch.neg, torch.ones(2)), {}, "cannot be sent"),
    ],
)
def test_bad_usage_is_no_assertion(arguments, keys, message):
    with pytest.raises(kernelgate.Error, match=message):
        assert_correct(*arguments, **keys)


def test_timing_gives_a_speedup():
    timing = {"max_slowdown": 1e6}
    result = check(torch.neg, lambda x: -x, torch.randn(64), timing=timing, probes=False)
    assert result.speedup == case_of(result)["timing"]["speedup"] > 0


def test_a_saved_case_gives_the_same_verdict_anywhere(kg):
    result = check(lambda x, k: x * 3, lambda x, k: x * k, torch.randn(8), 2, name="<b>")
    assert "&lt;b&gt;" in result._repr_html_() and "<b>" not in result._repr_html_()
    result.save_case(kg.folder / "first")
    with pytest.raises(kernelgate.Error, match="exists already"):
        result.save_case(kg.folder / "first")
    cases = (kg.folder / "first").rename(kg.folder / "moved") / "cases.json"
    again = kg.gate(cases)
    assert again.code == 1 and again.case["findings"] == result.findings
    kg.write("mended.py", "def f(a, b):\n    return a * b\n")
    assert kg.gate(cases, "--candidate", "mended.py:f").code == 0
    assert json.loads(cases.read_text())["device"] == "cpu"
