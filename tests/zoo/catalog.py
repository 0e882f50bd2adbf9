"""Turns the zoo's manifests into cases, and draws random cases for its right kernels.
Which kernels are right and which are faulty is model-labelled."""

import copy
import random
from dataclasses import dataclass
from pathlib import Path

import tomllib
from conftest import BUILD

PLUGIN = BUILD / "tests/zoo.so"
BATCH = 200  # cases a command, so that a long run stays within the command's time limit
FLOATS = ["f32", "bf16", "f16", "f64", "f8e4m3", "f8e5m2"]
ROWS = {"rows": 8, "cols": 515}
USUAL_PARAMS = {
    "attention": {"heads": 2, "q_len": 16, "kv_len": 65, "head_dim": 32},
    "matmul": {"m": 16, "n": 24, "k": 257},
    "rope": {"heads": 2, "seq_len": 17, "head_dim": 64},
    **dict.fromkeys(["softmax", "logsumexp", "rmsnorm", "layernorm", "swiglu"], ROWS),
}
INPUTS = {
    "attention": {"q": 4, "k": 4, "v": 4},
    "matmul": {"a": 2, "b": 2},
    "softmax": {"x": 2},
    "logsumexp": {"x": 2},
    "rmsnorm": {"x": 2, "weight": 1},
    "layernorm": {"x": 2, "weight": 1, "bias": 1},
    "rope": {"x": 4},
    "swiglu": {"gate": 2, "up": 2},
}
FILLS = [
    {"constant": 0},
    {"constant": 1},
    {"constant": 0.1},
    {"constant": -1.7},
    {"values": [0.3, 0.7, 1.1]},
    {"values": [1.3, -1.3]},
    {"integers": [-3, 4]},
    {"uniform": [0, 1]},
    {"uniform": [-1, 1]},
    {"normal": [0, 0.02]},
    {"normal": [0, 4]},
    {"normal": [10, 0.1]},
]


def kernel(op, traits, **params):
    return {"kernel": f"{PLUGIN}:{op}", "params": {"traits": traits, **params}}


def zoo_case(op, traits, params=None, **more):
    return {
        "op": op,
        "params": USUAL_PARAMS[op] | (params or {}),
        "original": f"builtin:{op}_simple",
        "candidate": kernel(op, traits),
        **more,
    }


@dataclass
class Specimen:
    group: str
    op: str
    traits: str
    dtypes: list
    kinds: set
    needs: str | None
    original: str | None
    overrides: dict

    @property
    def name(self):
        return "-".join([self.op, *self.traits.split()])

    def case(self, dtype, seed):
        """Its own case from the manifest."""
        case = copy.deepcopy(self.overrides)
        simple = f"builtin:{self.op}_simple"
        return case | {
            "name": f"{self.name}-{dtype}-{seed}",
            "op": self.op,
            "seed": seed,
            "params": USUAL_PARAMS[self.op] | case.get("params", {}) | {"dtype": dtype},
            "original": kernel(self.op, self.original) if self.original else simple,
            "candidate": kernel(self.op, self.traits, spot=seed),
        }


def read_manifest(name, dtypes):
    groups = tomllib.loads(Path(__file__).with_name(name).read_text())
    return [
        Specimen(
            group,
            *key.split(": "),
            dtypes=entry.pop("dtypes", dtypes),
            kinds=set(entry.pop("kinds", ["mismatch", "precision_loss"])),
            needs=entry.pop("needs", None),
            original=entry.pop("original", None),
            overrides=entry,
        )
        for group, entries in groups.items()
        for key, entry in entries.items()
    ]


FAULTY = read_manifest("faulty.toml", ["f32"])
RIGHT = read_manifest("right.toml", FLOATS)
FLAGS = {None: [], "explore": ["--explore"], "timing": []}


def failures(result):
    return [finding for finding in result["findings"] if finding["severity"] == "failure"]


def is_caught(specimen, result):
    return any(finding["kind"] in specimen.kinds for finding in failures(result))


def explain(result):
    lines = [f"{finding['kind']}: {finding['message']}" for finding in result["findings"]]
    return "\n  ".join([f"{result['id']} {result['status']}", *lines])


def assert_all_pass(results):
    alarms = [explain(result) for result in results if result["status"] != "passed"]
    assert results and not alarms, "\n".join(alarms)


def gate_faulty(kg, specimens, seeds):
    """Each specimen with each of its results, gated in the way that it needs."""
    for needs, flags in FLAGS.items():
        runs = [
            (specimen, specimen.case(dtype, seed))
            for specimen in specimens
            if specimen.needs == needs
            for dtype in specimen.dtypes
            for seed in seeds
        ]
        results = gate(kg, [case for _, case in runs], *flags, timing=needs == "timing")
        yield from zip([specimen for specimen, _ in runs], results, strict=True)


def gate(kg, cases, *flags, timing=False):
    results = []
    for first in range(0, len(cases), BATCH):
        outcome = kg.gate(cases[first : first + BATCH], *flags, timing=timing)
        assert outcome.code in (0, 1), outcome
        results += outcome.report["cases"]
    return results


def random_params(op, draw):
    def size(largest):
        return 0 if draw.random() < 0.01 else round(largest ** draw.random())

    if op == "matmul":
        return {"m": size(24), "n": size(24), "k": size(8192)}
    if op == "rope":
        rotary = 2 * draw.randint(1, 32)
        return {
            "batch": size(2),
            "heads": size(3),
            "seq_len": size(40),
            "head_dim": rotary + draw.choice([0, 0, 5]),
            "rotary_dim": rotary,
            "position": draw.choice([0, 0, 100, 131072]),
            "theta": draw.choice([1e4, 1e6]),
            "interleaved": draw.random() < 0.5,
        }
    if op != "attention":
        return {"rows": size(16), "cols": size(16384)}
    kv_heads = draw.choice([1, 1, 2])
    causal = draw.choice(["none", "none", "bottom_right", "top_left"])
    return {
        "batch": size(2),
        "heads": kv_heads * draw.choice([1, 1, 3]),
        "kv_heads": kv_heads,
        "q_len": size(16),
        "kv_len": max(1, size(1024)),
        "head_dim": draw.choice([1, 3, 8, 16, 40, 64, 128]),
        "causal": causal,
        "window": draw.choice([0, 0, 0, 1, 7, 100]),
        "block": 1 if causal == "none" else draw.choice([1, 1, 4]),
        "mask": draw.choice(["none", "none", "bool", "additive"]),
        "alibi": draw.random() < 0.2,
        "ragged": draw.random() < 0.2,
    }


def random_tensors(op, draw):
    tensors = {}
    odd_values = draw.random() < 0.5
    for name, rank in INPUTS[op].items():
        tensor = tensors[name] = {}
        if odd_values and draw.random() < 0.7:
            tensor["fill"] = draw.choice(FILLS)
        if draw.random() < 0.2:
            tensor["order"] = draw.sample(range(rank), rank)
        elif draw.random() < 0.05:
            tensor["strides"] = [0] * (rank - 1) + [draw.choice([0, 1, 3])]
        if draw.random() < 0.1:
            tensor["offset"] = 1
    return tensors


def random_case(seed, specimens=RIGHT):
    """A right kernel on seeded sizes, layouts and values, against one of several originals."""
    draw = random.Random(seed)
    specimen = draw.choice(specimens)
    dtype, op = draw.choice(specimen.dtypes), specimen.op
    case = specimen.case(dtype, seed)
    case["params"] = random_params(op, draw) | {"dtype": dtype}
    case["tensors"] = random_tensors(op, draw)
    witness = draw.choice(["own", "own", "exact", "none"])
    if witness == "exact":
        case["original"] = kernel(op, "exact")
    elif witness == "none":
        del case["original"]
    return case
