"""Custom ops: their references, the kernels that help to judge them, and tensors that change."""

import numpy as np
import pytest

KERNELS = """
import numpy as np

def axpy(x, y, slip=0):
    y += (2 + slip) * x

def doubled_in_place(x, out):
    np.multiply(x, 2, out=out)

def doubled(x):
    return 2 * x

def doubled_by_clobbering(x):
    x *= 2
    return x.copy()

remembered = []

def doubled_once(x):
    remembered.append(2 * x)
    return remembered[0]

def make_table(table, seed):
    table[:] = np.random.default_rng(seed).permutation(len(table))

def scatter(x, table, backwards=False):
    assert sorted(table) == list(range(len(table)))
    return x[table if backwards else np.argsort(table)]

def top_four(x, skip=0, step=1):
    return np.argsort(-x)[skip : 4 + skip][::step].astype(np.int32)

def sort_out(out):
    out.sort()

def difference(x, y):
    return (x + 1000 * y) - 1000 * y

def first(x, y):
    return x

def difference_with_scale(x, y):
    return {"out": x, "out_scale": abs(x) + 2000 * abs(y)}

def doubled_rows(x):
    assert len(x) < 4096, "the reference is given only some rows at a time"
    return 2 * x

def doubled_but_one(x):
    out = 2 * x
    out[2345, 67] += 0.01
    return out

def total(x):
    return x.sum()

def total_in_order(x):
    return x.cumsum()[-1]

def too_costly(x):
    raise NotImplementedError
"""
VECTOR = {"shape": [100]}
OUT = VECTOR | {"role": "output"}


@pytest.fixture
def gate(kg):
    kg.write("kernels.py", KERNELS)

    def run(tensors, params=None, **kernels):
        case = {role: {"kernel": f"kernels.py:{name}"} for role, name in kernels.items()}
        case["candidate"]["params"] = params or {}
        return kg.gate(case | {"op": "custom", "tensors": tensors})

    return run


def test_an_inout_tensor_is_restored_before_each_call(gate):
    tensors = {"x": VECTOR, "y": VECTOR | {"role": "inout"}}
    assert gate(tensors, candidate="axpy", reference="axpy").code == 0
    wrong = gate(tensors, {"slip": 1e-3}, candidate="axpy", reference="axpy")
    assert wrong.kinds() == {"mismatch"}, wrong


def test_an_output_may_be_stored_in_an_input(gate):
    tensors = {"x": VECTOR, "out": OUT | {"alias": "x"}}
    assert gate(tensors, candidate="doubled_in_place", reference="doubled").code == 0


def test_only_a_clobbered_input_may_change(gate):
    kernels = {"candidate": "doubled_by_clobbering", "reference": "doubled"}
    assert gate({"x": VECTOR, "out": OUT}, **kernels).kinds() == {"input_modified"}
    assert gate({"x": VECTOR | {"clobbered": True}, "out": OUT}, **kernels).code == 0


@pytest.mark.parametrize("witness", ["original", "reference"])
def test_new_values_expose_a_cached_result(gate, witness):
    outcome = gate({"x": VECTOR, "out": OUT}, candidate="doubled_once", **{witness: "doubled"})
    assert outcome.kinds() == {"stale_result"}, outcome


def test_generate_fills_a_structured_input(gate):
    tensors = {"x": VECTOR, "table": VECTOR | {"dtype": "i32"}, "out": OUT}
    kernels = {"candidate": "scatter", "reference": "scatter", "generate": "make_table"}
    assert gate(tensors, **kernels).code == 0
    assert gate(tensors, {"backwards": True}, **kernels).kinds() == {"mismatch"}


def test_canonicalize_admits_every_right_answer_and_no_other(gate):
    tensors = {"x": VECTOR, "out": {"shape": [4], "dtype": "i32", "role": "output"}}
    kernels = {"candidate": "top_four", "original": "top_four"}
    assert gate(tensors, {"step": -1}, **kernels).kinds() == {"mismatch"}
    assert gate(tensors, {"step": -1}, canonicalize="sort_out", **kernels).code == 0
    assert gate(tensors, {"skip": 1}, canonicalize="sort_out", **kernels).kinds() == {"mismatch"}


def test_a_references_scale_excuses_cancellation(gate):
    tensors = {"x": VECTOR, "y": VECTOR, "out": OUT}
    assert gate(tensors, candidate="difference", reference="first").code == 1
    scaled = gate(tensors, candidate="difference", reference="difference_with_scale")
    assert scaled.code == 0 and not scaled.case["findings"], scaled


def test_a_sum_that_happens_to_cancel_is_judged_by_its_terms(kg, gate):
    x = np.random.default_rng(0).normal(size=4096)
    np.save(kg.folder / "x.npy", (x - x.mean() + 1e-6).astype(np.float32))
    tensors = {"x": {"file": "x.npy"}, "out": {"shape": [], "role": "output"}}
    outcome = gate(tensors, candidate="total_in_order", reference="total")
    assert outcome.code == 0 and not outcome.case["findings"], outcome


@pytest.mark.parametrize("witness", [{}, {"original": "doubled"}])
def test_a_sampled_reference_still_finds_one_wrong_element(gate, witness):
    rows = {"shape": [4096, 256], "sample_axis": 0}
    tensors = {"x": rows, "out": rows | {"role": "output"}}
    outcome = gate(tensors, candidate="doubled_but_one", reference="doubled_rows", **witness)
    assert outcome.kinds() == {"mismatch"}, outcome
    assert "out[2345,67]" in outcome.stdout


def test_the_original_stands_in_for_a_reference_that_is_too_costly(gate):
    tensors = {"x": VECTOR, "out": OUT}
    kernels = {"candidate": "doubled", "reference": "too_costly"}
    outcome = gate(tensors, original="doubled_in_place", **kernels)
    assert outcome.code == 0, outcome
    assert outcome.case["outputs"]["out"]["decided_by"] == "original"
    assert gate(tensors, **kernels).code == 3
