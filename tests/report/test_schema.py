"""Real reports against reports/report.schema.json, which must list every field that they hold."""

import json

import jsonschema
import pytest
from conftest import ROOT
from plugins.knobs import case, over_sizes


def closed(schema):
    """The schema with unlisted fields forbidden."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    strict = {"additionalProperties": False} if "properties" in schema else {}
    return strict | {key: closed(value) for key, value in schema.items()}


SCHEMA = closed(json.loads((ROOT / "reports/report.schema.json").read_text()))
QUICK, SLOW = {"spin_us": 50}, {"spin_us": 500}
ATTENTION = {"op": "attention", "candidate": "builtin:attention_flash"}
SIZES = {"heads": 3, "q_len": 5, "kv_len": 7, "head_dim": 8}
EVERY_OUTCOME = [
    {**ATTENTION, "name": "alone", "params": SIZES | {"dtype": "bf16", "mask": "bool"}},
    {**ATTENTION, "name": "invalid", "params": SIZES | {"kv_heads": 2}, "expect": "error"},
    {
        "op": "matmul",
        "params": {"m": 2, "n": 3, "k": 4},
        "candidate": "builtin:matmul_simple",
        "mode": "forward_backward",
    },
    over_sizes("faster", (4, 64), candidate=QUICK, original=SLOW),
    case("slower", candidate=SLOW, original=QUICK),
    case("wrong", candidate={"wrong": 1}),
    case("crashes", candidate={"crash": 1}),
    case("skipped", candidate={"refuse": 1}, original={"refuse": 1}),
    case(
        "notes",
        candidate={"note": '{"loss": "nan", "plan": [1]}'},
        original={"note": "not JSON"},
        variants={"a": {"seed": 1}, "b": {"seed": 2}},
        timing=False,
    ),
]
TUNED = [
    case(name, n, QUICK | {"wrong_at_2": 1}, SLOW, tune={"tile": [1, 2]}, held_out=name == "b")
    for name, n in (("a", 8), ("b", 9))
]


def check(kg, path):
    content = json.loads(path.read_text())
    jsonschema.validate(content, SCHEMA)
    assert json.loads(kg.run("show", path, "--format", "json").stdout) == content


@pytest.mark.parametrize(
    ("command", "cases", "flags"),
    [
        ("sweep", EVERY_OUTCOME, ("--shard", "1/1", "--memory-limit", "1G")),
        ("gate", EVERY_OUTCOME[:1], ("--explore", "--no-timing", "--save", "saved")),
        ("tune", TUNED, ()),
    ],
)
def test_a_real_report_fits_and_reads_back_whole(kg, command, cases, flags):
    outcome = kg.gate(cases, "--time-budget", "1", *flags, command=command, timing=True)
    assert outcome.report, outcome
    check(kg, kg.folder / "report.json")


def test_the_example_fits_and_reads_back_whole(kg):
    check(kg, ROOT / "reports/example.json")
