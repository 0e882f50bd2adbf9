"""--explore: what it reaches, what it forgives, and the small case that it hands back."""

import json

import pytest
from zoo import catalog
from zoo.catalog import zoo_case

KERNELS = """
import numpy as np

def doubled(x):
    return 2 * x

def whole_vectors(x, refuses=False):
    if refuses and x.shape[1] % 8:
        raise NotImplementedError
    out = 2 * x
    out[:, x.shape[1] // 8 * 8 :] = 0
    return out
"""
CUSTOM = {
    "op": "custom",
    "params": {"rows": 4, "cols": 64},
    "tensors": {
        "x": {"shape": ["rows", "cols"]},
        "out": {"shape": ["rows", "cols"], "role": "output"},
    },
    "reference": "kernels.py:doubled",
    "candidate": "kernels.py:whole_vectors",
}


def shrunk(outcome):
    assert outcome.code == 1, outcome
    return json.loads(outcome.case["findings"][0]["case_file"])


def test_a_failure_is_shrunk_to_a_case_file_that_fails_by_itself(kg):
    case = zoo_case("attention", "drops_tail", {"kv_len": 256, "q_len": 8, "head_dim": 8})
    assert kg.gate(case).code == 0
    outcome = kg.gate(case, "--explore")
    small = shrunk(outcome)
    assert '"kv_len"' in outcome.stdout
    assert small["params"]["q_len"] == 1 and 128 < small["params"]["kv_len"] < 140
    assert kg.gate(small).kinds() == {"mismatch"}


def test_a_declared_failure_is_shrunk_too(kg):
    small = shrunk(kg.gate(zoo_case("matmul", "drops_last_term"), "--explore"))
    assert [small["params"][size] for size in "mnk"] == [1, 1, 1]


@pytest.mark.parametrize(
    ("traits", "params"),
    [
        ("other_corner", {"causal": "bottom_right", "q_len": 32, "kv_len": 32}),
        ("mask_batch_as_head", {"mask": "bool", "heads": 1}),
        ("window_too_wide", {"causal": "bottom_right", "window": 4096}),
        ("empty_row_nan", {"causal": "bottom_right"}),
    ],
)
def test_masks_near_the_declared_one_are_tried(kg, traits, params):
    case = zoo_case("attention", traits, params)
    assert kg.gate(case).code == 0
    assert kg.gate(case, "--explore").code == 1


def test_features_that_the_case_leaves_off_stay_off(kg):
    case = zoo_case("attention", "alibi_flipped mask_scaled window_too_wide sees_next_key")
    outcome = kg.gate(case, "--explore")
    assert outcome.code == 0 and outcome.case["neighbours_explored"] > 100, outcome


def test_a_custom_ops_sizes_are_explored(kg):
    kg.write("kernels.py", KERNELS)
    assert kg.gate(CUSTOM).code == 0
    assert shrunk(kg.gate(CUSTOM, "--explore"))["params"]["cols"] < 8


def test_unsupported_on_a_neighbour_is_no_failure(kg):
    kg.write("kernels.py", KERNELS)
    candidate = {"kernel": CUSTOM["candidate"], "params": {"refuses": True}}
    outcome = kg.gate(CUSTOM | {"candidate": candidate}, "--explore")
    assert outcome.code == 0 and not outcome.case["findings"], outcome


def test_a_fault_that_the_original_shares_only_warns(kg):
    case = zoo_case("matmul", "drops_tail", {"k": 64})
    outcome = kg.gate(
        case | {"original": catalog.kernel("matmul", "drops_tail lanes")}, "--explore"
    )
    assert outcome.code == 0 and outcome.kinds("warning") == {"mismatch"}, outcome


CUTS_AT_65 = """
import numpy as np

first_seen = []

def rmsnorm(x, weight, eps, always):
    wide = x.astype(np.float32)
    out = wide / np.sqrt((wide * wide).mean(-1, keepdims=True) + eps) * weight.astype(np.float32)
    if x.shape == (16, 65):
        first_seen.append(x.tobytes())
        if always or x.tobytes() == first_seen[0]:
            return (out.view(np.uint32) >> 16).astype(np.uint16).view(x.dtype)
    return out.astype(x.dtype)
"""


@pytest.mark.parametrize(("always", "severity"), [(True, "failure"), (False, "warning")])
def test_a_neighbours_loss_of_precision_must_repeat_on_another_seed(kg, always, severity):
    kg.write("cuts.py", CUTS_AT_65)
    case = zoo_case("rmsnorm", "", {"rows": 16, "cols": 64, "dtype": "bf16"})
    case["candidate"] = {"kernel": "cuts.py:rmsnorm", "params": {"always": always}}
    outcome = kg.gate(case, "--explore")
    assert outcome.code == always and outcome.kinds(severity) == {"precision_loss"}, outcome


SEVERAL_FAULTS = """
def doubled(x):
    return 2 * x

def several(x):
    if x.shape[0] == 0:
        raise ValueError("an empty batch")
    out = 2 * x
    out[:, x.shape[1] // 8 * 8 :] = 0
    return out + (x.shape[0] == 5)
"""


@pytest.fixture
def several_faults(kg):
    kg.write("kernels.py", SEVERAL_FAULTS)
    return CUSTOM | {"candidate": "kernels.py:several"}


def sizes_that_fail(outcome):
    found = [json.loads(f["case_file"])["params"] for f in outcome.case["findings"]]
    return [(params["rows"], params["cols"]) for params in found]


def test_each_distinct_failure_is_reported_once(kg, several_faults):
    outcome = kg.gate(several_faults, "--explore")
    assert sizes_that_fail(outcome) == [(1, 1), (0, 8), (5, 8)], outcome
    assert '"sizes": {"rows": {"min": 1}}' in outcome.case["findings"][1]["message"]


def test_sizes_keep_exploring_and_shrinking_to_what_a_kernel_takes(kg, several_faults):
    sizes = {"rows": {"min": 1}, "cols": {"min": 16, "multiple_of": 8}}
    outcome = kg.gate(several_faults | {"sizes": sizes}, "--explore")
    assert sizes_that_fail(outcome) == [(5, 16)], outcome
    assert shrunk(outcome)["sizes"]["cols"] == sizes["cols"]
    sizes["rows"] = {"min": 2, "multiple_of": 2}
    outcome = kg.gate(several_faults | {"sizes": sizes}, "--explore")
    assert outcome.code == 0 and outcome.case["neighbours_explored"] > 20, outcome


@pytest.mark.parametrize(
    ("sizes", "words"),
    [
        ({"row": {"min": 1}}, '"rows"'),
        ({"rows": {"least": 1}}, "unknown key"),
        ({"rows": {"multiple_of": 0}}, "from 1 to"),
        ({"rows": 1}, "an object"),
    ],
)
def test_bad_sizes_are_refused_at_their_place(kg, several_faults, sizes, words):
    outcome = kg.gate(several_faults | {"sizes": sizes})
    assert outcome.code == 2 and "cases.json:1:" in outcome.stderr and words in outcome.stderr
