"""What case files expand to, seen through `list`."""

import json
import re

import jsonschema
import pytest

MATMUL = {"op": "matmul", "params": {"m": 2, "n": 3, "k": 4}}
DECODE = {
    "name": "décode 😀",
    "op": "attention",
    "params": {"heads": 4, "head_dim": 8, "kv_len": 65},
    "matrix": {"q_len": [1, 3], "mask": ["none", "bool"], "dtype": ["f16"]},
    "tensors": {"mask": {"shape": ["q_len", "kv_len"]}},
    "timing": {"max_slowdown": 2, "clock": "wall"},
}


def ids(kg, content, *flags):
    listed = kg.run("list", kg.write("cases.json", content), *flags)
    assert listed.code == 0, listed
    return listed.stdout.splitlines()


def expanded(kg, content, *flags):
    return json.loads("\n".join(ids(kg, content, "--expand", *flags)))


def test_ids_show_the_matrix_in_sorted_key_order(kg):
    assert ids(kg, DECODE) == [
        f"décode 😀[dtype=f16,mask={mask},q_len={q_len}]"
        for mask in ("none", "bool")
        for q_len in (1, 3)
    ]


def test_variants_cross_the_matrix_and_exclude_may_be_partial(kg):
    case = {
        **MATMUL,
        "matrix": {"m": [1, 2, 3], "dtype": ["f16", "f32"]},
        "variants": {"rows": {}, "columns": {"tensors": {"a": {"order": [1, 0]}}}},
        "exclude": [{"m": ["2", 3.0]}, {"variant": "columns", "dtype": "float16"}],
    }
    assert ids(kg, case) == [
        "matmul[dtype=f16,m=1,variant=rows]",
        "matmul[dtype=f32,m=1,variant=rows]",
        "matmul[dtype=f32,m=1,variant=columns]",
    ]


def test_defaults_merge_key_by_key(kg):
    defaults = {
        **MATMUL,
        "matrix": {"dtype": ["f16", "f32"]},
        "original": "builtin:matmul_simple",
        "candidate": {"kernel": "builtin:matmul_tiled", "params": {"tile": 8, "unroll": 2}},
        "tensors": {"a": {"strides": [8, 1], "offset": 1, "fill": {"normal": [1, 2]}}},
    }
    case = {
        "params": {"k": 5, "dtype": "bf16"},
        "original": None,
        "candidate": {"params": {"tile": 16}},
        "tensors": {"a": {"order": [1, 0], "fill": {"constant": 1}}},
    }
    assert expanded(kg, {"defaults": defaults, "cases": [case]}) == [
        {
            "op": "matmul",
            "params": {"m": 2, "n": 3, "k": 5, "dtype": "bf16"},
            "candidate": {"kernel": "builtin:matmul_tiled", "params": {"tile": 16, "unroll": 2}},
            "tensors": {"a": {"order": [1, 0], "offset": 1, "fill": {"constant": 1}}},
        }
    ]


def test_only_takes_brackets_literally_and_selecting_nothing_is_no_success(kg):
    assert len(ids(kg, DECODE, "--only", "*[dtype=f16,mask=bool,q_len=?]")) == 2
    assert len(ids(kg, DECODE, "--only", "*none*", "--only", "*q_len=1*")) == 3
    assert kg.run("list", "cases.json", "--only", "other").code == 3


def test_set_reaches_whatever_takes_it(kg):
    tiled = {**MATMUL, "candidate": {"kernel": "builtin:matmul_tiled", "params": {"tile": 8}}}
    flags = ("--set", "q_len=7", "--set", "tile=32", "--set", "window=2", "--set", "mask=Bool")
    decode, matmul = expanded(kg, [DECODE, tiled], *flags)
    assert decode["matrix"] == {"dtype": ["f16"], "mask": ["bool"], "q_len": [7]}
    assert decode["params"]["window"] == 2
    assert matmul["params"] == MATMUL["params"]
    assert matmul["candidate"]["params"] == {"tile": 32}


@pytest.mark.parametrize(
    ("setting", "cause"),
    [("haeds=2", '"heads"'), ("heads", "NAME=VALUE"), ("scale=1,5", "comma"), ("heads=-1", "-1")],
)
def test_a_bad_setting_is_refused(kg, setting, cause):
    refused = kg.run("list", kg.write("cases.json", DECODE), "--set", setting)
    assert refused.code == 2
    assert f"--set {setting}" in refused.stderr
    assert cause in refused.stderr


def replacing(*pairs):
    def save(text):
        for old, new in pairs:
            assert old in text
            text = text.replace(old, new)
        return text.encode()

    return save


SAVED_AS = {
    "utf-8 mark": lambda text: text.encode("utf-8-sig"),
    "utf-16 mark": lambda text: text.encode("utf-16"),
    "utf-16-be mark": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "utf-16-le": lambda text: text.encode("utf-16-le"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "crlf and comments": replacing(("\n", " // a note\r\n"), (":", "/* } */:")),
    "trailing commas": replacing(("]", ",]"), ("}", ",}")),
    "sizes as floats": replacing(("65", "65.0"), (" 3\n", " 3e0\n")),
    "sizes as text": replacing(("65", '"65"'), (" 3\n", ' " 3"\n')),
    "letter case": replacing(
        ("f16", "Float16"), ("bool", "BOOL"), ("wall", "Wall"), ("att", "ATT")
    ),
    "percent": replacing((": 2,", ': "2%",')),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them_read_as_the_clean_one(kg, form):
    path = kg.folder / "mes données" / "été 1.json"
    path.parent.mkdir()
    path.write_bytes(SAVED_AS[form](json.dumps(DECODE, indent=1, ensure_ascii=False)))
    listed = kg.run("list", path, "--expand")
    assert listed.code == 0, listed
    assert json.loads(listed.stdout) == expanded(kg, DECODE)


def test_ten_thousand_cases_load(kg):
    sizes = list(range(1, 101))
    assert len(set(ids(kg, {**MATMUL, "matrix": {"m": sizes, "n": sizes}}))) == 10_000


def test_sparse_strides_may_span_a_terabyte(kg):
    assert ids(kg, {**MATMUL, "tensors": {"a": {"strides": ["2 ** 38 - 4", 1]}}}) == ["matmul"]


def test_shipped_files_and_the_manuals_examples_load_and_fit_the_schema(kg):
    schema = json.loads((kg.root / "reports/case.schema.json").read_text())
    validator = jsonschema.Draft202012Validator(schema)
    validator.check_schema(schema)
    assert not validator.is_valid({**MATMUL, "parmas": {}})

    manual = (kg.root / "docs/reference/cases.md").read_text()
    examples = re.findall(r"```json\n(.*?)```", manual, re.S)
    paths = [kg.write(f"example{number}.json", text) for number, text in enumerate(examples)]
    paths += [*kg.root.glob("cases/**/*.json"), *kg.root.glob("src/cli/templates/*/cases.json")]
    assert len(paths) >= 6
    for path in paths:
        uncommented = re.sub(r'("(?:\\.|[^"\\])*")|//.*', r"\1", path.read_text())
        validator.validate(json.loads(uncommented))
        listed = kg.run("list", path, "--expand")
        assert listed.code == 0, listed
        validator.validate(json.loads(listed.stdout))
