"""The shipped kernels through the gate, with no original, so that fp64 alone judges them."""

import random

import pytest
from zoo import catalog

OPS = {f"{op}_simple": op for op in catalog.INPUTS}
OPS |= {"attention_flash": "attention", "matmul_tiled": "matmul"}
ATTENTION = {"heads": 4, "kv_heads": 2, "q_len": 5, "kv_len": 9, "head_dim": 8}
# Large enough for several tiles in each direction, and for threads.
TILED = {
    "attention_flash": [
        {"heads": 2, "q_len": 500, "kv_len": 530, "head_dim": 40, "causal": "bottom_right"},
        {
            "heads": 1,
            "q_len": 600,
            "kv_len": 300,
            "head_dim": 64,
            "causal": "top_left",
            "window": 70,
        },
        {"heads": 6, "kv_heads": 2, "q_len": 1, "kv_len": 2100, "head_dim": 80, "ragged": True},
        {"heads": 3, "kv_heads": 1, "q_len": 50, "kv_len": 600, "head_dim": 17, "mask": "bool"},
    ],
    "matmul_tiled": [
        {"m": 400, "n": 530, "k": 270},
        {"m": 2, "n": 640, "k": 4200},
        {"m": 7, "n": 1100, "k": 300},
    ],
}


def case(kernel, params, **more):
    return {"op": OPS[kernel], "params": params, "candidate": f"builtin:{kernel}", **more}


def assert_clean(outcome):
    """Not even a warning: without an original, a failed probe might only warn."""
    assert outcome.code == 0, outcome
    assert outcome.kinds("warning") <= {"insensitive_case"}, outcome


@pytest.mark.parametrize("kernel", OPS)
def test_random_sizes_dtypes_layouts_and_values(kg, kernel):
    draw, op = random.Random(kernel), OPS[kernel]
    cases = [
        case(
            kernel,
            catalog.random_params(op, draw) | {"dtype": dtype},
            name=f"{dtype}-{seed}",
            tensors=catalog.random_tensors(op, draw),
            deterministic=True,
        )
        for dtype in catalog.FLOATS
        for seed in range(8)
    ]
    assert_clean(kg.gate(cases))


@pytest.mark.parametrize("kernel", OPS)
def test_neighbouring_cases(kg, kernel):
    assert_clean(kg.gate(case(kernel, catalog.USUAL_PARAMS[OPS[kernel]]), "--explore"))


@pytest.mark.parametrize("kernel", TILED)
def test_tuned_kernels_give_the_same_bits_on_any_number_of_threads(kg, kernel):
    turned = {"b": {"order": [1, 0]}} if OPS[kernel] == "matmul" else {"v": {"order": [0, 1, 3, 2]}}
    variants = {"f32": {}, "bf16": {"params": {"dtype": "bf16"}}, "turned": {"tensors": turned}}
    cases = [
        case(kernel, params, name=f"shape{index}", variants=variants, probes=False)
        for index, params in enumerate(TILED[kernel])
    ]
    digests = []
    for threads in (1, 3):
        outcome = kg.gate(cases, "--threads", threads)
        assert_clean(outcome)
        digests.append([each["outputs"]["out"]["sha256"] for each in outcome.report["cases"]])
    assert digests[0] == digests[1]


def test_mixed_dtypes_and_results_stored_in_place(kg):
    rows, square = {"rows": 3, "cols": 40}, {"m": 30, "n": 600, "k": 600}
    fp8 = {"dtype": "f8e4m3"}
    cases = [
        case("matmul_tiled", square | fp8, tensors={"out": {"dtype": "f32"}}),
        case("matmul_tiled", square, tensors={"out": {"alias": "a"}}),
        case(
            "matmul_tiled",
            {"m": 3, "n": 4, "k": 50, "dtype": "i8"},
            tensors={"out": {"dtype": "i32"}},
        ),
        case("attention_flash", ATTENTION | {"dtype": "bf16"}, tensors={"k": fp8, "v": fp8}),
        case("attention_flash", ATTENTION, tensors={"out": {"alias": "q"}}),
        case("layernorm_simple", rows | {"dtype": "f16"}, tensors={"weight": {"dtype": "f64"}}),
        case("softmax_simple", rows, tensors={"out": {"alias": "x"}}),
    ]
    assert_clean(kg.gate([each | {"name": f"case{index}"} for index, each in enumerate(cases)]))


@pytest.mark.parametrize("kernel", ["attention_simple", "attention_flash"])
@pytest.mark.parametrize(
    ("params", "tensors", "reason"),
    [
        ({"heads": 5}, {}, "kv_heads must divide heads"),
        ({"mask": "bool"}, {"mask": {"shape": [1, 3, 5, 9]}}, "does not broadcast"),
        ({}, {"v": {"shape": [1, 2, 8, 8]}}, "expected the shape [1, 2, 9, 8]"),
        ({"ragged": True}, {"kv_lens": {"fill": {"constant": 10}}}, "kv_lens must lie in"),
        ({"ragged": True}, {"kv_lens": {"fill": {"constant": -1}}}, "kv_lens must lie in"),
    ],
)
def test_invalid_calls_are_refused(kg, kernel, params, tensors, reason):
    outcome = kg.gate(case(kernel, ATTENTION | params, tensors=tensors, expect="error"))
    assert outcome.code == 0, outcome
    assert reason in str(outcome.case)
