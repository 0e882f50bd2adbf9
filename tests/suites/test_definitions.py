"""Definitions, workloads and solutions in the formats of FlashInfer-Bench and SOL-ExecBench."""

import json

import numpy as np
import pytest
from safetensors.numpy import save_file

GATHER = {
    "name": "gather_w8",
    "op_type": "gather",
    "axes": {"n": {"type": "var"}, "pages": {"type": "var"}, "w": {"type": "const", "value": 8}},
    "constraints": ["indices.max().item() < pages"],
    "inputs": {
        "state": {"shape": ["pages", "w"], "dtype": "float32"},
        "indices": {"shape": ["n"], "dtype": "int32"},
        "scale": {"shape": None, "dtype": "float32"},
        "row_ids": {"shape": ["n"], "dtype": "int32", "optional": True},
    },
    "outputs": {"state": {"shape": ["n", "w"], "dtype": "float32"}},
    "reference": "import torch\n@torch.no_grad()\ndef run(state, indices, scale, row_ids):\n"
    "    assert row_ids is None\n    return state[indices.long()] * scale\n",
}
SAMPLING = GATHER | {
    "name": "pick",
    "reference": "import torch\ndef run(p):\n    return torch.multinomial(p, 1)\n",
}
BACKWARD = {
    "name": "scale_backward",
    "axes": {"rows": {"type": "var"}, "cols": {"type": "expr", "expression": "rows * 2"}},
    "custom_inputs_entrypoint": "make",
    "inputs": {
        "grad_out": {"shape": ["rows", "cols"], "dtype": "bfloat16"},
        "x": {"shape": ["cols"], "dtype": "bfloat16"},
        "eps": {"shape": None, "dtype": "float32"},
    },
    "outputs": {"grad_x": {"shape": ["rows", "cols"], "dtype": "bfloat16"}},
    "reference": "import torch\ndef make(sizes, device):\n"
    "    return {'x': torch.rand(sizes['cols'], device=device) + 1, 'eps': 0.25}\n"
    "def run(grad_out, x, eps):\n    assert x.min() >= 1 and eps == 0.25\n"
    "    return grad_out / x\n",
}


def workload(n, indices):
    inputs = {"state": {"type": "random"}, "indices": indices}
    inputs["scale"] = {"type": "scalar", "value": 3}
    content = {"uuid": str(n), "axes": {"n": n, "pages": 6}, "inputs": inputs}
    return json.dumps({"definition": GATHER["name"], "solution": None, "workload": content})


def blob(name):
    return {"type": "safetensors", "path": f"./blob/{name}.safetensors", "tensor_key": "i"}


def solution(body, **spec):
    sources = {
        "main.py": f"from .helper import pick\n{body}",
        "helper.py": "pick = lambda s, i: s[i]",
    }
    return {
        "name": "mine",
        "definition": GATHER["name"],
        "spec": {"language": "python", "entry_point": "main.py::entry", **spec},
        "sources": [{"path": path, "content": text} for path, text in sources.items()],
    }


@pytest.fixture
def data_set(kg):
    kg.write("set/definitions/gather/gather_w8.json", "\ufeff" + json.dumps(GATHER))
    kg.write("set/definitions/sampling/pick.json", SAMPLING)
    kg.write("set/solutions/mine.json", solution(""))
    kg.write("set/blob/pointer.safetensors", "version https://git-lfs.github.com/spec/v1\n")
    save_file({"i": np.array([5, 0, 2], np.int32)}, kg.folder / "set/blob/here.safetensors")
    sources = [blob("here"), blob("absent"), blob("pointer"), blob("here"), {"type": "random"}]
    lines = [workload(n, source) for n, source in enumerate(sources, start=3)]
    kg.write("set/workloads/gather/gather_w8.jsonl", "\r\n".join(lines) + "\r\n\r\n")


def test_what_cannot_be_judged_is_a_named_skip(kg, data_set):
    assert kg.run("import", "set", "-o", "imported").code == 0
    outcome = kg.gate(kg.folder / "imported/cases.json")
    judged, *skipped = outcome.report["cases"]
    assert (outcome.code, judged["id"], judged["status"]) == (3, "gather_w8[n=3,pages=6]", "passed")
    reasons = ["is missing", "Git LFS", "has no i of i32 [6]", "holds indices", "at random"]
    for case, reason in zip(skipped, reasons, strict=True):
        assert reason in case["skip_reason"]


def test_solution_files_are_taken_as_they_are(kg, data_set):
    assert kg.run("import", "set/definitions/gather/gather_w8.json", "-o", "imported").code == 0
    escaping = solution("")
    escaping["sources"][1]["path"] = "../helper.py"
    solutions = {
        "returns.json": solution("def entry(s, i, k, r): return pick(s, i) * k"),
        "writes.json": solution(
            "def entry(*a): a[4].copy_(pick(a[0], a[1]) * a[2])", destination_passing_style=True
        ),
        "plain.py": "def run(s, i, k, r, out): out[:] = k * s[i]",
        "unscaled.json": solution("def entry(s, i, k, r): return pick(s, i)"),
        "escaping.json": escaping,
    }
    for name, content in solutions.items():
        kg.write(name, content)
    flags = ("--only", "*n=3,*", "--no-timing", "-o", "-")
    rows = json.loads(kg.run("rank", "imported/cases.json", *solutions, *flags).stdout)[
        "candidates"
    ]
    assert [row["kernel"] for row in rows] == [*solutions]
    assert [row["outcome"] for row in rows] == [*["right"] * 3, "wrong", "does not load"]


def test_custom_inputs_and_derived_axes_follow_shrinking(kg):
    kg.write("problem/definition.json", BACKWARD)
    inputs = {"grad_out": {"type": "random"}, "x": {"type": "custom"}, "eps": {"type": "custom"}}
    lines = [{"uuid": "a", "axes": {"rows": rows}, "inputs": inputs} for rows in (4096, 8192)]
    kg.write("problem/workload.jsonl", "\n".join(map(json.dumps, lines)))
    assert kg.run("import", "problem", "-o", "imported", "--shrink").code == 0
    outcome = kg.gate(kg.folder / "imported/cases.json", "--set", "rows=5")
    assert outcome.code == 0 and outcome.case["id"] == "scale_backward[rows=128]"
    assert outcome.case["outputs"]["grad_x"]["shape"] == [5, 10]


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("set/definitions/cut.json", '{"axes": {\n"n": ', "cut.json:2:6"),
        ("set/definitions/bare.json", {"axes": {}}, "bare.json: the key 'name' is missing"),
        ("set/workloads/more.jsonl", "{}\n{oops", "more.jsonl:2:2"),
        ("imported/cases.json", {"cases": []}, "exists already"),
    ],
)
def test_bad_input_is_named_and_nothing_is_lost(kg, data_set, file, content, message):
    before = kg.write(file, content).read_bytes()
    outcome = kg.run("import", "set", "-o", "imported")
    assert outcome.code == 2 and message in outcome.stderr
    assert (kg.folder / file).read_bytes() == before
    assert not (kg.folder / "imported/references").exists()


def test_an_unedited_import_may_be_made_again(kg, data_set):
    assert [kg.run("import", "set", "-o", "set/imported").code for _ in range(2)] == [0, 0]
    assert "expected a KernelBench problem" in kg.run("import", "set/blob", "-o", "other").stderr
    assert "No such file" in kg.run("import", "absent", "-o", "other").stderr
