"""Problems and solutions in KernelBench's format, written for these tests."""

import json

import pytest
from conftest import Kernelgate

HEAD = "import torch\nfrom torch import nn\n"
PROBLEM = """
class Model(nn.Module):
    def __init__(self, *sizes):
        super(Model, self).__init__()
        {init}
    def forward(self, {arguments}):
        return {forward}
{constants}
def get_inputs():
    return [{inputs}]
def get_init_inputs():
    return [{sizes}]
"""
PLAIN = {
    "init": "",
    "arguments": "x",
    "constants": "batch_size = 4096\nshape = (393216,)",
    "inputs": "torch.rand(batch_size, *shape)",
    "sizes": "",
}
LAYERS = PLAIN | {
    "init": "self.a, self.b = nn.Linear(*sizes), nn.Linear(*sizes)\n"
    "        self.norm = nn.BatchNorm1d(sizes[1])",
    "forward": "self.norm(self.a(x) - self.b(x).relu())",
    "constants": "batch_size = 1024\nwidth = 8191\nhidden = 2 * width",
    "inputs": "torch.rand(batch_size, width)",
    "sizes": "width, hidden",
}
PROBLEMS = {
    "1_relu": PLAIN | {"forward": "x.relu()"},
    "2_layers": LAYERS,
    "3_dropout": PLAIN | {"init": "self.drop = nn.Dropout(0.2)", "forward": "self.drop(x) * 2"},
    "4_triangles": PLAIN
    | {
        "arguments": "A, s",
        "forward": "A @ A * s",
        "constants": "N = 4096",
        "inputs": "torch.rand(N, N).triu(), 3.5",
    },
    "5_loss": PLAIN
    | {
        "arguments": "x, labels",
        "forward": "nn.functional.cross_entropy(x, labels)",
        "constants": "rows, classes = 32768, 4096",
        "inputs": "torch.rand(rows, classes), torch.randint(0, classes, (rows,))",
    },
    "10_noise": PLAIN | {"forward": "x + torch.randn_like(x)"},
}
SOLUTION = """
batch_size = 1024
class Model(nn.Module):
    pass
class ModelNew(nn.Module):
    def __init__(self, width, hidden):
        super().__init__()
        {init}
    def forward(self, x):
        assert len(x) == batch_size
        y = {y}
        return nn.functional.batch_norm(y, None, None, {affine}, training=self.training)
"""
OWN_NAMES = (
    "self.first, self.second = nn.Linear(width, hidden), nn.Linear(width, hidden)\n"
    "        self.gamma = nn.Parameter(torch.ones(hidden))\n"
    "        self.beta = nn.Parameter(torch.zeros(hidden))"
)
RIGHT = {
    "init": OWN_NAMES,
    "y": "self.first(x) - self.second(x).relu()",
    "affine": "self.gamma, self.beta",
}
SOLUTIONS = {
    "renamed": RIGHT,
    "packed": RIGHT
    | {
        "init": f"{OWN_NAMES}\n        self.first.weight.data *= 2",
        "y": "x @ self.first.weight.t() / 2 + self.first.bias - self.second(x).relu()",
    },
    "drawn_otherwise": RIGHT | {"init": f"torch.randn(5)\n        {OWN_NAMES}"},
    "no_affine": RIGHT | {"affine": "None, None"},
    "no_relu": RIGHT | {"y": "self.first(x) - self.second(x)"},
}


@pytest.fixture(scope="module")
def suite(tmp_path_factory, cache_home):
    kg = Kernelgate(tmp_path_factory.mktemp("kernelbench"), cache_home)
    for name, parts in PROBLEMS.items():
        kg.write(f"level/{name}.py", HEAD + PROBLEM.format(**parts))
    kg.write("level/utils.py", "raise SystemExit")
    outcome = kg.run("import", "level", "-o", "imported", "--shrink")
    assert outcome.code == 0 and "6 cases, 1 to be skipped" in outcome.stdout, outcome
    return kg


def test_each_problem_passes_against_its_own_model_or_is_a_named_skip(suite):
    outcome = suite.gate(suite.folder / "imported/cases.json", "--threads", "1")
    cases = {case["id"]: case for case in outcome.report["cases"]}
    assert [*cases] == [*PROBLEMS]
    assert [case["status"] for case in cases.values()] == [*["passed"] * 5, "skipped"]
    assert "random numbers" in cases["10_noise"]["skip_reason"]
    layers = cases["2_layers"]
    assert layers["params"]["width"] % 2 == 1
    assert layers["outputs"]["out"]["shape"][1] == 2 * layers["params"]["width"]
    assert (layers["params"]["training"], cases["3_dropout"]["params"]["training"]) == (True, False)


def test_solutions_get_the_problems_weights_and_sizes(suite):
    for name, parts in SOLUTIONS.items():
        suite.write(f"{name}.py", HEAD + SOLUTION.format(**parts))
    files = [f"{name}.py" for name in SOLUTIONS]
    flags = ("--only", "2_*", "--set", "width=12", "--no-timing", "--threads", "1", "-o", "-")
    rows = json.loads(suite.run("rank", "imported/cases.json", *files, *flags).stdout)["candidates"]
    assert [row["outcome"] for row in rows] == ["right"] * 3 + ["wrong"] * 2, rows
    assert [row["kernel"] for row in rows] == files
    assert rows[0]["cases"][0]["outputs"]["out"]["shape"][1] == 24


def test_a_nan_counts_only_on_request(suite):
    body = "    def forward(self, x):\n        return torch.where(x > 0, x, 0)\n"
    suite.write("where.py", f"{HEAD}class ModelNew(nn.Module):\n{body}")
    arguments = (suite.folder / "imported/cases.json", "--only", "1_*", "--candidate", "where.py")
    assert suite.gate(*arguments).code == 0
    assert suite.gate(*arguments, "--nan", "propagate").kinds() == {"swallowed_nan"}


def test_a_solution_may_rely_on_a_structure_of_the_inputs(suite):
    body = "    def forward(self, A, s):\n        return (A @ A).triu() * s\n"
    suite.write("upper.py", f"{HEAD}class ModelNew(nn.Module):\n{body}")
    flags = ("--only", "4_*", "--candidate", "upper.py")
    assert suite.gate(suite.folder / "imported/cases.json", *flags).code == 0
