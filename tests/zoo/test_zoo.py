"""Every faulty kernel of the zoo fails for the right reason, and no right one fails."""

import pytest

from zoo import catalog, repeats
from zoo.catalog import assert_all_pass


def groups(specimens):
    return list(dict.fromkeys(specimen.group for specimen in specimens))


def named(specimens, name):
    return next(own for own in specimens if own.name == name)


def resized(specimen, dtype, seed, **sizes):
    case = specimen.case(dtype, seed)
    case["params"] |= sizes
    return case


@pytest.mark.parametrize("group", groups(catalog.FAULTY))
def test_faulty_kernels_are_caught(kg, group):
    specimens = [specimen for specimen in catalog.FAULTY if specimen.group == group]
    runs = list(catalog.gate_faulty(kg, specimens, seeds=[0]))
    missed = [catalog.explain(result) for own, result in runs if not catalog.is_caught(own, result)]
    assert runs and not missed, "\n".join(missed)


@pytest.mark.parametrize("group", groups(catalog.RIGHT))
def test_right_kernels_pass(kg, group):
    specimens = [specimen for specimen in catalog.RIGHT if specimen.group == group]
    cases = [specimen.case(dtype, 0) for specimen in specimens for dtype in specimen.dtypes[:2]]
    assert_all_pass(catalog.gate(kg, cases))


def test_right_kernels_pass_on_random_cases(kg):
    assert_all_pass(catalog.gate(kg, [catalog.random_case(seed) for seed in range(300)]))


@pytest.mark.parametrize("draw", [repeats.repetitive_case, repeats.one_row_case])
def test_right_kernels_pass_where_few_roundings_decide(kg, draw):
    assert_all_pass(catalog.gate(kg, [draw(seed) for seed in range(300)]))


def test_right_kernels_pass_when_explored(kg):
    cases = [catalog.random_case(seed) for seed in range(300, 312)]
    assert_all_pass(catalog.gate(kg, cases, "--explore"))


@pytest.mark.parametrize(
    ("seed", "sizes", "tensors"),
    [
        pytest.param(1663, {"rows": 3, "cols": 2048}, {}, id="few distinct terms"),
        pytest.param(2288, {"rows": 13, "cols": 12204}, {"x": {"strides": [0, 1]}}, id="one row"),
        pytest.param(2406, {"rows": 4, "cols": 9}, {}, id="a small constant gate"),
        pytest.param(
            8029,
            {"head_dim": 32, "kv_len": 26, "q_len": 1},
            {"k": {"strides": [26, 26, 1, 0]}},
            id="a small constant query",
        ),
    ],
)
def test_roundings_that_repeat_are_within_budget(kg, seed, sizes, tensors):
    case = catalog.random_case(seed)
    case["params"] |= sizes
    case["tensors"] |= tensors
    assert_all_pass(catalog.gate(kg, [case]))


ALONG_HEAD = {"strides": [0, 0, 1, 0]}
ONE_QUERY = {
    "peaked": (32, {"q": {"fill": {"normal": [0, 4]}}}),
    "wide and peaked": (128, {"q": {"fill": {"normal": [0, 8]}}}),
    "keys that differ in one direction": (128, {"k": ALONG_HEAD}),
    "constant": (32, {"q": {"fill": {"constant": -0.7}}, "k": ALONG_HEAD}),
}


def one_query_cases(specimen, kind, seeds):
    head_dim, tensors = ONE_QUERY[kind]
    sizes = {"heads": 1, "q_len": 1, "kv_len": 700, "head_dim": head_dim}
    values = {"probes": False, "tensors": tensors}
    return [resized(specimen, "bf16", seed, **sizes) | values for seed in seeds]


@pytest.mark.parametrize("kind", ONE_QUERY)
@pytest.mark.parametrize("specimen", repeats.ROUND_THEIR_QUERY, ids=lambda own: own.name)
def test_one_rounded_query_is_within_budget(kg, specimen, kind):
    assert_all_pass(catalog.gate(kg, one_query_cases(specimen, kind, range(40))))


@pytest.mark.parametrize("kind", ONE_QUERY)
@pytest.mark.parametrize("traits", ["scale_off", "grad_without_delta", "grad_drops_last_query"])
def test_faults_are_caught_with_one_query(kg, traits, kind):
    specimen = named(catalog.FAULTY, f"attention-{traits}")
    cases = [case | {"probes": True} for case in one_query_cases(specimen, kind, range(5))]
    missed = [
        result for result in catalog.gate(kg, cases) if not catalog.is_caught(specimen, result)
    ]
    assert not missed, "\n".join(map(catalog.explain, missed))


def test_a_constant_query_passes_when_explored(kg):
    assert_all_pass(catalog.gate(kg, [catalog.random_case(8029)], "--explore"))


@pytest.mark.parametrize(
    "name", ["rmsnorm-lanes-stored_statistics", "rmsnorm-eager-lanes", "layernorm-eager"]
)
def test_rows_whose_scales_round_alike_are_within_budget(kg, name):
    specimen = named(catalog.RIGHT, name)
    cases = [resized(specimen, "bf16", 0, rows=128, cols=cols) for cols in range(195, 500, 7)]
    assert_all_pass(catalog.gate(kg, [own | {"name": str(at)} for at, own in enumerate(cases)]))


@pytest.mark.parametrize("name", ["rmsnorm-truncate", "layernorm-truncate", "rmsnorm-bf16_sums"])
def test_faults_are_caught_where_scales_round_alike(kg, name):
    specimen = named(catalog.FAULTY, name)
    case = resized(specimen, "bf16", 0, rows=32, cols=8192)
    (result,) = catalog.gate(kg, [case | {"tensors": {"x": {"fill": {"uniform": [-1, 1]}}}}])
    assert catalog.is_caught(specimen, result), catalog.explain(result)


def test_results_that_underflow_are_not_called_biased(kg):
    specimen = named(catalog.RIGHT, "softmax-naive")
    flat = {"tensors": {"x": {"fill": {"uniform": [-0.3, 0.3]}}}}
    cases = [resized(specimen, "f8e4m3", n, rows=16, cols=n) | flat for n in range(300, 2000, 50)]
    for case in cases:
        del case["original"]
    assert_all_pass(catalog.gate(kg, cases))


def test_weights_that_every_tile_rounds_alike_are_within_budget(kg):
    specimen = named(catalog.RIGHT, "attention-online-rounded_weights-rounded_q")
    sizes = {"heads": 1, "q_len": 1, "head_dim": 8, "causal": "bottom_right", "alibi": True}
    cases = [resized(specimen, "bf16", n, kv_len=n, **sizes) for n in range(300, 1500, 40)]
    assert_all_pass(catalog.gate(kg, cases))


def test_stored_probabilities_of_two_values_are_within_budget(kg):
    specimen = named(catalog.RIGHT, "softmax-lanes")
    two_values = {"probes": False, "tensors": {"x": {"fill": {"values": [1.3, -1.3]}}}}
    sizes = {6: 862, 41: 440, 132: 472}
    cases = [resized(specimen, "bf16", seed, rows=128, cols=cols) for seed, cols in sizes.items()]
    assert_all_pass(catalog.gate(kg, [case | two_values for case in cases]))
