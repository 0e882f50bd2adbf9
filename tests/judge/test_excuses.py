"""What excuses a candidate on a built-in op, and what does not."""

import pytest
from repository import Repository

KERNELS = """
import os
import numpy as np

def softmax(x, large="", spoil="", row=0):
    is_large = np.abs(x[np.isfinite(x)]).max(initial=0) > 100
    if (is_large and large == "refuses") or (large == "one_shape" and x.shape != (4, 32)):
        raise NotImplementedError
    if is_large and large == "aborts":
        os.abort()
    with np.errstate(all="ignore"):
        e = np.exp(x if large == "overflows" else x - x.max(-1, keepdims=True, initial=-np.inf))
        out = e / e.sum(-1, keepdims=True)
    if is_large and large == "garbles":
        out[:] = 7
    if spoil:
        exec(spoil)
    return out

def matmul_in_f16(a, b):
    out = np.zeros((len(a), b.shape[1]), np.float16)
    for k in range(len(b)):
        out += a[:, k, None] * b[k]
    return out

def rmsnorm(x, weight, eps):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + np.float32(eps)) * weight

def built_for_eps(x, weight):
    return rmsnorm(x, weight, 1e-6)

def doubles_other_eps(x, weight, eps):
    return rmsnorm(x, weight, eps) * (1 if eps == 1e-6 else 2)

first = {}
def caches_eps(x, weight, eps):
    return rmsnorm(x, weight, first.setdefault("eps", eps))
"""
LARGE = "logits shifted far up"


@pytest.fixture(autouse=True)
def kernels(kg):
    kg.write("k.py", KERNELS)


def softmax(candidate, original, rows=4, cols=32, **more):
    def side(params):
        return None if params is None else {"kernel": "k.py:softmax", "params": params}

    sides = {"candidate": side(candidate), "original": side(original)}
    return {"op": "softmax", "params": {"rows": rows, "cols": cols}, **sides, **more}


def test_refusing_values_that_the_original_handles_fails(kg):
    outcome = kg.gate(softmax({"large": "refuses"}, {}))
    assert (outcome.code, outcome.kinds()) == (1, {"kernel_error"}), outcome
    assert LARGE in outcome.stdout and LARGE not in outcome.case["probes"]


@pytest.mark.parametrize("original", [None, {"large": "refuses"}, {"large": "garbles"}])
def test_otherwise_a_refused_probe_is_counted_and_not_listed(kg, original):
    outcome = kg.gate(softmax({"large": "refuses"}, original))
    assert (outcome.code, outcome.case["waived"]) == (0, ["unsupported"]), outcome
    assert LARGE not in outcome.case["probes"] and "constant rows" in outcome.case["probes"]


def test_refused_neighbours_are_not_counted_as_explored(kg):
    all_shapes, one_shape = (
        kg.gate(softmax({"large": large}, None), "--explore") for large in ("", "one_shape")
    )
    assert (all_shapes.code, one_shape.code, one_shape.case["waived"]) == (0, 0, ["unsupported"])
    assert 0 < one_shape.case["neighbours_explored"] < all_shapes.case["neighbours_explored"] - 20


@pytest.mark.parametrize(
    ("large", "failures"), [("overflows", set()), ("aborts", {"crash"}), ("garbles", {"mismatch"})]
)
def test_the_originals_fault_excuses_only_the_same_kind(kg, large, failures):
    outcome = kg.gate(softmax({"large": large}, {"large": "overflows"}))
    assert (outcome.code, outcome.kinds()) == (int(bool(failures)), failures), outcome


@pytest.mark.parametrize(("fault", "code"), [("os.abort()", 1), ("out.fill(9)", 0)])
def test_on_a_neighbour_too(kg, fault, code):
    sides = ({"spoil": f"if len(x) == 3: {does}"} for does in (fault, "out.fill(7)"))
    assert kg.gate(softmax(*sides), "--explore").code == code


def test_the_simple_kernel_is_a_witness_where_there_is_no_original(kg):
    case = {"op": "matmul", "candidate": "k.py:matmul_in_f16", "probes": False}
    case |= {"params": {"m": 32, "n": 32, "dtype": "f16"}, "matrix": {"k": [4, 16]}}
    outcome = kg.gate(case, "--save", "saved")
    assert {result["status"] for result in outcome.report["cases"]} == {"failed"}, outcome
    assert "precision_loss" in outcome.kinds() and "builtin:matmul_simple 0." in outcome.stdout
    assert list(outcome.report["kernels"]) == ["k.py:matmul_in_f16"]
    assert kg.run("verify", "report.json").code == 0
    assert kg.gate(case | {"accumulate": "f16"}).code == 0


def test_every_row_is_checked_where_that_is_cheap(kg):
    both = {"spoil": "out[1234, :2] = out[1234, 1::-1]"}  # no sum shows a swap
    outcome = kg.gate(softmax(both, both, 2048, 256, probes=False))
    assert (outcome.code, outcome.kinds()) == (1, {"mismatch"}), outcome
    assert outcome.case["outputs"]["out"]["rows_checked"] == 2048


@pytest.mark.parametrize("spoil", ["*= 0", "*= 1.1", "= out[row - 1]", "= np.nan"])
def test_beyond_that_an_unusual_row_is_found(kg, spoil):
    both = {"spoil": f"out[row] {spoil}", "row": 12345}
    outcome = kg.gate(softmax(both, both, 20_000, 1024, probes=False))
    assert outcome.code == 1 and "out[12345," in outcome.stdout, outcome
    assert outcome.case["outputs"]["out"]["rows_checked"] < 100


def rmsnorm(candidate, **more):
    params = {"rows": 4, "cols": 64, "eps": 1e-6}
    return {"op": "rmsnorm", "params": params, "candidate": candidate, **more}


@pytest.mark.parametrize("original", [None, "builtin:rmsnorm_simple"])
def test_a_kernel_built_for_one_eps_is_told_from_one_that_caches_it(kg, original):
    built = kg.gate(rmsnorm("k.py:built_for_eps", original=original))
    assert (built.code, built.kinds("warning")) == (0, {"ignored_param"}), built
    cached = kg.gate(rmsnorm("k.py:caches_eps", original=original))
    assert (cached.code, cached.kinds()) == (1, {"stale_result"}), cached


@pytest.mark.parametrize(("before", "code"), [("rmsnorm", 1), ("built_for_eps", 0)])
def test_it_fails_where_the_base_honoured_the_param(kg, before, code):
    Repository(kg).commit({"k.py": f"{KERNELS}\nnorm = {before}\n"})
    kg.write("k.py", f"{KERNELS}\nnorm = built_for_eps  # now\n")
    outcome = kg.gate(rmsnorm("k.py:norm"), "--base", "main")
    assert (outcome.code, outcome.kinds() | outcome.kinds("warning")) == (code, {"ignored_param"})


@pytest.mark.parametrize(("original", "code"), [("built_for_eps", 1), ("caches_eps", 0)])
def test_a_cached_eps_is_excused_only_by_an_original_that_caches_it_too(kg, original, code):
    assert kg.gate(rmsnorm("k.py:caches_eps", original=f"k.py:{original}")).code == code


def test_an_ignored_eps_does_not_excuse_a_wrong_use_of_it(kg):
    outcome = kg.gate(rmsnorm("k.py:doubles_other_eps", original="k.py:built_for_eps"))
    assert (outcome.code, outcome.kinds()) == (1, {"mismatch"}), outcome


def test_one_wrong_element_does_not_excuse_them_all(kg):
    slight = {"spoil": "if is_large: out[0, 0] += 1"}
    assert kg.gate(softmax(slight, slight)).code == 0
    assert kg.gate(softmax({"large": "garbles"}, slight)).code == 1


SPOILT_ON_NEW_VALUES = """
import os
seen = set()

def doubled(x, step=0, out_from=9, other_from=9, ends=""):
    if step == 0:
        seen.add(x.tobytes())
    is_probe = len(seen) > 1
    if is_probe and ends == "refuses":
        raise NotImplementedError
    if is_probe and ends == "aborts":
        os.abort()
    if is_probe and ends == "undefined":
        x = x * float("nan")
    return 2 * x + (is_probe and step >= out_from), 2 * x + (is_probe and step >= other_from)

def exact(x):
    return 2 * x, 2 * x
"""


def spoilt(kg, candidate, original, **more):
    kg.write("spoilt.py", SPOILT_ON_NEW_VALUES)
    output = {"shape": [8], "role": "output"}
    return {
        "op": "custom",
        "tensors": {"x": {"shape": [8]}, "out": output, "other": output},
        "reference": "spoilt.py:exact",
        "candidate": {"kernel": "spoilt.py:doubled", "params": candidate},
        "original": {"kernel": "spoilt.py:doubled", "params": original},
        **more,
    }


@pytest.mark.parametrize("sequence", [None, {"steps": 3}])
@pytest.mark.parametrize(
    ("ours", "theirs", "code"),
    [("out", "out", 0), ("out", "other", 1), ("out other", "out", 1), ("other", "out other", 0)],
)
def test_a_fault_in_one_output_does_not_excuse_another(kg, ours, theirs, code, sequence):
    sides = ({f"{name}_from": 0 for name in names.split()} for names in (ours, theirs))
    outcome = kg.gate(spoilt(kg, *sides, sequence=sequence))
    assert outcome.code == code and "mismatch" in outcome.stdout, outcome


@pytest.mark.parametrize(("theirs", "code"), [(1, 0), (2, 0), (3, 1)])
def test_a_fault_at_a_later_step_does_not_excuse_an_earlier_one(kg, theirs, code):
    outcome = kg.gate(spoilt(kg, {"out_from": 2}, {"out_from": theirs}, sequence={"steps": 5}))
    assert outcome.code == code and "mismatch" in outcome.stdout, outcome


@pytest.mark.parametrize("sequence", [None, {"steps": 3}])
class TestAProbeThatOthersFail:
    def test_the_reference_judges_without_the_original(self, kg, sequence):
        outcome = kg.gate(spoilt(kg, {"out_from": 0}, {"ends": "aborts"}, sequence=sequence))
        assert (outcome.code, outcome.kinds()) == (1, {"mismatch"}), outcome

    @pytest.mark.parametrize(
        ("ends", "waiver"), [("aborts", "original_failed"), ("refuses", "unsupported")]
    )
    def test_with_no_reference_it_is_counted(self, kg, sequence, ends, waiver):
        outcome = kg.gate(spoilt(kg, {}, {"ends": ends}, sequence=sequence, reference=None))
        assert (outcome.code, outcome.case["waived"]) == (0, [waiver]), outcome
        assert not outcome.case.get("probes")

    def test_a_reference_that_is_nan_on_new_values_leaves_it_unjudged(self, kg, sequence):
        reference = {"kernel": "spoilt.py:doubled", "params": {"ends": "undefined"}}
        case = spoilt(kg, {"out_from": 0}, {}, sequence=sequence, reference=reference)
        outcome = kg.gate(case)
        assert outcome.code == 3 and "new values" in outcome.case["skip_reason"], outcome
        assert not outcome.case.get("probes")


def test_bits_are_compared_where_a_probe_has_no_truth(kg):
    zeros = {"spoil": "out[np.isnan(out)] = 0"}
    outcome = kg.gate(softmax(zeros, {}, rows=1, bitwise=True))
    assert (outcome.code, outcome.kinds()) == (1, {"not_bitwise"}), outcome
