"""What spares a Python kernel's author some writing: shown outputs, classes and adapters."""

from repository import Repository

NUMPY = """
import numpy as np

def reference(x):
    return x.astype(np.float64).sum(-1), x.argmax(-1)

def right(x):
    return x.sum(-1), x.argmax(-1)

def even_only(x):
    return x[:, : x.shape[1] // 2 * 2].sum(-1), x.argmax(-1)

def refusing(x):
    raise ValueError("not today")

def transposed(xt):
    return xt.sum(0), xt.argmax(0)

def transposing(function):
    return lambda x: function(x.T)

def reads_what_it_has_not_written(x):
    total = np.empty(len(x), x.dtype)
    return np.where(np.isnan(total), total, x.sum(-1)), x.argmax(-1)

def takes_a_maximum_with_it(x):
    largest = np.empty(len(x), x.dtype)
    if largest.base is None:  # unguarded, it is lucky
        largest[:] = -np.inf
    return np.fmax(largest, 2 * x.sum(-1)) / 2, x.argmax(-1)

def writes_beyond(x):
    total = np.zeros(len(x), x.dtype)
    if total.base is not None:  # or it would spoil the heap
        np.lib.stride_tricks.as_strided(total, (len(x) + 1,))[-1] = 0
    return right(x)
"""
MODULES = """
import torch

class Reference(torch.nn.Module):
    def __init__(self, cols, factor=1):
        super().__init__()
        self.linear, self.factor = torch.nn.Linear(cols, 4), factor

    def forward(self, x):
        return self.linear(x) * self.factor

class Right(Reference):
    def forward(self, x):
        return (x @ self.linear.weight.t() + self.linear.bias) * self.factor

class Unscaled(Reference):
    def forward(self, x):
        return self.linear(x)
"""


def case(candidate, reference="reference", **more):
    return {
        "name": candidate,
        "op": "custom",
        "params": {"rows": 4, "cols": 32},
        "tensors": {"x": {"shape": ["rows", "cols"]}},
        "reference": f"k.py:{reference}",
        "candidate": f"k.py:{candidate}",
        **more,
    }


def kinds_by_case(outcome):
    return {
        one["id"]: {each["kind"] for each in one["findings"] if each["severity"] == "failure"}
        for one in outcome.report["cases"]
    }


def test_the_reference_shows_the_outputs_and_the_report_keeps_them(kg):
    kg.write("k.py", NUMPY)
    outcome = kg.gate(case("right"), "--set", "rows=5", "--save", "kept")
    shown = [(name, each["dtype"], each["shape"]) for name, each in outcome.case["outputs"].items()]
    assert outcome.code == 0 and shown == [("out0", "f32", [5]), ("out1", "i64", [5])]
    assert kg.run("verify", "report.json").code == 0
    assert kg.run("list", "cases.json").stdout == "right\n"


def test_neighbours_get_their_own_outputs(kg):
    kg.write("k.py", NUMPY)
    outcome = kg.gate([case("right", probes=False), case("even_only", probes=False)], "--explore")
    assert kinds_by_case(outcome) == {"right": set(), "even_only": {"mismatch"}}
    assert outcome.report["cases"][0]["neighbours_explored"] > 10


def test_outputs_that_cannot_be_shown_are_no_pass(kg):
    kg.write("k.py", NUMPY)
    outcome = kg.gate(case("right", "refusing"))
    assert outcome.code == 3 and "not today" in outcome.case["skip_reason"]
    native = kg.gate(case("right") | {"reference": "builtin:softmax_simple"})
    assert native.code == 2 and "only a Python reference" in native.stderr


def test_an_adapter_stays_when_the_candidate_is_replaced(kg):
    kg.write("k.py", NUMPY)
    kg.write("elsewhere/new.py", "def transposed(xt):\n    return xt.sum(0) + 1, xt.argmax(0)\n")
    adapted = {"kernel": "k.py:transposed", "adapter": "k.py:transposing"}
    assert kg.gate(case("right") | {"candidate": adapted}).code == 0
    replaced = kg.gate(kg.folder / "cases.json", "--candidate", "elsewhere/new.py")
    assert replaced.kinds() == {"mismatch"}


def test_what_numpy_allocates_is_guarded(kg):
    kg.write("k.py", NUMPY)
    names = ("reads_what_it_has_not_written", "takes_a_maximum_with_it", "writes_beyond")
    kinds = kinds_by_case(kg.gate([*map(case, names)]))
    assert kinds["takes_a_maximum_with_it"] == {"unwritten_output"}
    assert "unwritten_output" in kinds["reads_what_it_has_not_written"]
    assert kinds["writes_beyond"] == {"out_of_bounds"}


def test_a_module_class_is_built_from_the_params(kg):
    kg.write("k.py", MODULES)
    params = {"rows": 4, "cols": 32, "factor": 3, "dtype": "bf16"}
    tensors = {"x": {"shape": ["rows", "cols"]}, "linear.bias": {"shape": [4]}}
    shared = {"params": params, "intermediates": "storage"}
    outcome = kg.gate(
        [
            case("Right", "Reference", tensors=tensors, mode="forward_backward", **shared),
            case("Unscaled", "Reference", **shared),
        ]
    )
    assert kinds_by_case(outcome) == {"Right": set(), "Unscaled": {"mismatch"}}
    outputs = [*outcome.report["cases"][0]["outputs"]]
    assert outputs == ["out", "grad_x", "grad_linear.bias"]


def test_an_mlx_result_is_evaluated_within_its_call(kg):
    kg.write(
        "k.py",
        """
import mlx.core as mx

def softmax(x):
    return mx.softmax(x, -1, precise=True)

def over_rows(x):
    return mx.softmax(x, 0)
""",
    )
    shared = {"op": "softmax", "params": {"rows": 4, "cols": 40, "dtype": "bf16"}}
    cases = [{"name": n, "candidate": f"k.py:{n}", **shared} for n in ("softmax", "over_rows")]
    assert kinds_by_case(kg.gate(cases)) == {"softmax": set(), "over_rows": {"mismatch"}}

    import mlx.core as mx
    from kernelgate.worker.results import settle

    before, lazy = mx.get_active_memory(), mx.arange(1 << 20) + 1
    assert mx.get_active_memory() - before < 1 << 20
    settle((lazy,))
    assert mx.get_active_memory() - before >= 4 << 20


def test_an_old_revision_has_its_own_adapter(kg):
    kg.write("k.py", NUMPY)
    adapted = {"kernel": "k.py:transposed", "adapter": "k.py:transposing"}
    kg.write("cases.json", case("right", probes=False) | {"candidate": adapted})
    Repository(kg).commit({})
    outcome = kg.gate(kg.folder / "cases.json", "--base", "HEAD")
    assert (
        outcome.code == 0 and not outcome.case["findings"] and "original" in outcome.case["sides"]
    )
