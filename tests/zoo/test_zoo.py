"""Every faulty kernel of the zoo fails for the right reason, and no right one fails."""

import pytest

from zoo import catalog


def groups(specimens):
    return list(dict.fromkeys(specimen.group for specimen in specimens))


def assert_all_pass(results):
    alarms = [catalog.explain(result) for result in results if result["status"] != "passed"]
    assert results and not alarms, "\n".join(alarms)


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
