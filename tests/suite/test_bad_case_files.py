"""A bad case file exits 2 naming the file, the place and the cause."""

import re

import pytest

SIZES = {"m": 2, "n": 3, "k": 4}
OUT = {"shape": [4], "role": "output"}


def matmul(**keys):
    return {"op": "matmul", "params": SIZES, **keys}


def with_params(**params):
    return matmul(params={**SIZES, **params})


def with_tensor(name, **keys):
    return matmul(tensors={name: keys})


def custom(params=None, **tensors):
    return {"op": "custom", "params": params or {}, "tensors": {"y": OUT, **tensors}}


def attention(**keys):
    sizes = {"heads": 4, "q_len": 1, "kv_len": 2, "head_dim": 8}
    return {"op": "attention", **keys, "params": {**sizes, **keys.get("params", {})}}


MISTAKES = [
    (matmul(tolerence="exact"), "tolerence", 'did you mean "tolerance"'),
    ({"case": []}, "case", 'did you mean "cases"'),
    ({"defaults": {"sede": 1}, "cases": []}, "defaults.sede", '"seed"'),
    (matmul(op="matmull"), "op", '"matmul"'),
    (with_params(kk=1), "params.kk", "kernel's own"),
    (with_params(dtype="bf61"), "params.dtype", '"bf16"'),
    (with_params(m=2.5), "params.m", "whole number"),
    (with_params(m=True), "params.m", "whole number"),
    (with_params(m=-1), "params.m", "got -1"),
    (with_params(m="1,5"), "params.m", "comma"),
    (with_params(m=[1, 2]), "params.m", "got a list"),
    (with_params(m="n", n="m"), "params.n", "itself"),
    (with_params(m=None), "", 'needs the param "m"'),
    (attention(params={"kv_heads": 3}), "", "divide"),
    (attention(params={"scale": "1 / head_dim"}), "params.scale", "1.0 / 8"),
    (attention(params={"causal": "left"}), "params.causal", "top_left"),
    (attention(tensors={"kv_lens": {}}), "tensors.kv_lens", '"ragged"'),
    (matmul(matrix={"m": []}), "matrix.m", "at least one"),
    (matmul(matrix={"dtype": ["f16", "half"]}), "", "repeated"),
    ([matmul(), matmul()], "[1]", "repeated"),
    (matmul(exclude=[{"mm": 1}]), "exclude[0].mm", '"m"'),
    (matmul(exclude=[{}]), "exclude[0]", "every case"),
    (matmul(variants={"ab": {}}, exclude=[{"variant": "ba"}]), "exclude[0].variant", '"ab"'),
    (matmul(variants={"a": {"name": "b"}}), "variants.a.name", "cannot"),
    (matmul(name="a\x1b[2J"), "name", "control character"),
    (matmul(candidate={"kernel": "a.c:f", "flag": []}), "candidate.flag", '"flags"'),
    (matmul(candidate={"kernel": "a.c:f"}, original={"flags": []}), "", 'lacks the key "kernel"'),
    (matmul(reference="a.c:f"), "", "custom"),
    (matmul(timing={"max_slowdown": "1,5%"}), "timing.max_slowdown", "comma"),
    (matmul(known_failure={"kind": "missmatch"}), "known_failure.kind", '"mismatch"'),
    (matmul(tolerance={"atol": -1}), "tolerance.atol", "0 or more"),
    (matmul(tolerance=0.1), "tolerance", "rtol"),
    (matmul(seed=-1), "seed", "whole number"),
    (matmul(bitwise="maybe"), "bitwise", "true or false"),
    (with_tensor("ot"), "tensors.ot", '"out"'),
    (with_tensor("a", stride=[4, 1]), "tensors.a.stride", '"strides"'),
    (with_tensor("a", strides=[1]), "tensors.a.strides", "expected 2 numbers"),
    (with_tensor("a", strides=[-4, 1]), "tensors.a.strides", "negative"),
    (with_tensor("a", strides=["kk", 1]), "tensors.a.strides[0]", '"k"'),
    (with_tensor("a", strides=["k / (m - 2)", 1]), "tensors.a.strides[0]", "by zero"),
    (with_tensor("a", strides=[4, 1], order=[0, 1]), "tensors.a.order", "not both"),
    (with_tensor("a", order=[1, 1]), "tensors.a.order", "once"),
    (with_tensor("a", offset=-1), "tensors.a.offset", "negative"),
    (with_tensor("a", shape=[2, 5]), "", "[2,4]"),
    (with_tensor("a", fill={"gauss": [0, 1]}), "tensors.a.fill.gauss", "unknown key"),
    (with_tensor("a", fill={"uniform": [1, 0]}), "tensors.a.fill.uniform", "low"),
    (with_tensor("a", file="absent.npy"), "tensors.a.file", "No such file"),
    (with_tensor("out", strides=[0, 1]), "tensors.out.strides", "overlap"),
    (with_tensor("out", strides=[2, 1]), "tensors.out.strides", "overlap"),
    (with_tensor("out", fill={"constant": 0}), "tensors.out.fill", "inout"),
    (with_tensor("out", alias="a"), "tensors.out.alias", "shape"),
    (custom(x={}), "tensors.x", '"shape"'),
    (
        custom(x={"shape": [4], "dtype": "u8", "fill": {"values": [256]}}),
        "tensors.x.fill.values",
        "256",
    ),
    (custom(x={"shape": [4]}, a={"alias": "x"}, b={"alias": "x"}), "tensors.b.alias", "overlap"),
    (custom({"n": "wide"}, x={"shape": ["n"]}), "params.n", "wide"),
]

BEYOND_LIMITS = [
    (with_params(m=2**31, k=2**31, n=2**31), "", "limit"),
    (with_params(m=2**64), "params.m", "limit"),
    (attention(params=dict.fromkeys(("batch", "heads", "q_len"), 2**40)), "", "limit"),
    (with_tensor("a", strides=[2**38, 1]), "tensors.a.strides", "limit"),
    (with_tensor("a", strides=[2**63 - 1, 2**63 - 1]), "tensors.a.strides", "limit"),
    (with_tensor("a", offset=2**63 - 1), "tensors.a", "limit"),
    (with_tensor("a", offset="(" * 10_000), "tensors.a.offset", "limit"),
    (custom(x={"shape": [1] * 17}), "tensors.x.shape", "limit"),
    (custom(x={"shape": [0, 2**40, 2**40]}), "tensors.x.shape", "limit"),
    (custom(x={"shape": ["2 ** 32 * 2 ** 32"]}), "tensors.x.shape[0]", "overflows"),
    (custom({f"p{i}": f"p{i + 1} + p{i + 1}" for i in range(999)}), "params.p64", "limit"),
    ({**custom(), "matrix": {f"p{i}": [0, 1] for i in range(70)}}, "", "limit"),
]


@pytest.mark.parametrize(("content", "place", "cause"), MISTAKES + BEYOND_LIMITS)
def test_the_place_and_the_cause_are_named(kg, content, place, cause):
    kg.write("bad.json", content)
    refused = kg.run("list", "bad.json")
    assert (refused.code, refused.stdout) == (2, ""), refused
    assert re.match(rf"kernelgate: bad\.json:1:\d+: {re.escape(place)}", refused.stderr), refused
    assert cause in refused.stderr


def test_a_mistake_in_the_defaults_is_placed_there_and_names_the_case(kg):
    kg.write(
        "bad.json",
        """{ // comments count as lines
  "defaults": {"op": "matmul", "params": {"n": 1, "k": 1},
    "tensors": {"a": {"offset": "4 / (m - 2)"}}},
  "cases": [{"matrix": {"m": [3, 2]}}]}""",
    )
    assert kg.run("list", "bad.json").stderr == (
        "kernelgate: bad.json:3:23: defaults.tensors.a.offset: "
        'cannot work out "4 / (m - 2)": it divides by zero (in case matmul[m=2])\n'
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"op": "matmul",\n"op": "rope"}', 'bad.json:2:1: the key "op" is repeated'),
        (b'{"op": "matmul"\n "seed": 1}', "bad.json:2:"),
        (b'{"name": "caf\xe9"}', "UTF-8"),
        (b"", "empty"),
        (b'{"schema": "kernelgate.report", "schema_version": 1}', "is a report"),
        (b"12", "expected a case"),
    ],
)
def test_text_that_is_no_case_file_is_refused(kg, content, cause):
    (kg.folder / "bad.json").write_bytes(content)
    refused = kg.run("list", "bad.json")
    assert refused.code == 2
    assert cause in refused.stderr


def test_a_huge_file_is_refused_unread(kg):
    with (kg.folder / "huge.json").open("wb") as file:
        file.truncate(2**36)
    refused = kg.run("list", "huge.json")
    assert refused.code == 2
    assert "limit" in refused.stderr


def test_an_id_may_not_repeat_in_another_file(kg):
    refused = kg.run("list", kg.write("a.json", matmul()), kg.write("b.json", matmul()))
    assert refused.code == 2
    assert re.search(r"b\.json:1:1: .*repeated.*a\.json:1:1", refused.stderr)
