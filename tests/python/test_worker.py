"""Python kernels, through the real command."""

import os
import py_compile
import sys
from pathlib import Path

import pytest
from doubling import c_source, case, record
from kernelgate.dtypes import DTYPES

KERNELS = Path(__file__).parent / "kernels"
NUMPY = f"{KERNELS}/with_numpy.py"
# An offset of three elements would split a byte of the others; tests/tensor has those.
WHOLE_BYTES = [dtype for dtype in DTYPES if not dtype.is_packed]


def by_name(outcome):
    assert outcome.report, outcome
    return {each["id"]: each for each in outcome.report["cases"]}


def failures(result):
    return {
        each["kind"]: each["message"]
        for each in result["findings"]
        if each["severity"] == "failure"
    }


def way(kernel, how, **others):
    candidate = {"kernel": kernel, "params": {"how": how}}
    return case(candidate, **{"name": how, "reference": f"{NUMPY}:twice", **others})


def echo_cases(kernel):
    """Every dtype through padded, transposed and misaligned storage."""
    layout = {"shape": [3, 5], "strides": [1, 4], "offset": 3}
    return [
        way(
            kernel,
            "echo",
            name=dtype.name,
            reference=f"{NUMPY}:echo",
            tolerance="exact",
            params={"dtype": dtype.name},
            tensors={"x": layout, "out": {**layout, "role": "output"}},
        )
        for dtype in WHOLE_BYTES
    ]


def check_echoes(results, zero_copy=True):
    for dtype in WHOLE_BYTES:
        result = results[dtype.name]
        assert result["status"] == "passed", result["findings"]
        assert result["outputs"]["out"]["sha256"]["candidate"] == result["inputs"]["x"]["sha256"]
        if zero_copy:
            expected = {"strides": [1, 4], "offset": 3, "dtype": dtype.array_name}
            assert expected.items() <= result["sides"]["candidate"]["notes"].items()


def test_numpy_views(kg):
    check_echoes(by_name(kg.gate(echo_cases(f"{NUMPY}:echo"))))


def test_every_right_way_to_return_passes_and_is_timed(kg):
    right = [
        "array",
        "tuple",
        "dict",
        "future",
        "coroutine",
        "reused_buffer",
        "reversed_view",
        "prints",
    ]
    outcome = kg.gate(
        [way(f"{NUMPY}:twice", how) for how in right], "--time-budget=0.1", timing=True
    )
    assert outcome.code == 0, outcome
    assert all("timing" in result for result in outcome.report["cases"])


def test_every_wrong_way_is_a_finding(kg):
    expected = {
        "shape": ("mismatch", "expected shape [64] but got [1, 64]"),
        "dtype": ("mismatch", "expected dtype float32 but got float64"),
        "nothing": ("mismatch", "did not return out"),
        "too_many": ("mismatch", "returned 2 values"),
        "wrong_name": ("mismatch", "'result'"),
        "text": ("mismatch", "expected a tensor but got str"),
        "lazy": ("untimed_work", "Deferred"),
        "subclass": ("untimed_work", "MaskedArray"),
        "cached": ("stale_result", ""),
        "in_place": ("input_modified", ""),
        "raises": ("kernel_error", 'with_numpy.py", line'),
        "unprintable": ("kernel_error", "Unprintable"),
        "sys_exit": ("kernel_error", "sys.exit(0)"),
        "os_exit": ("crash", ""),
        "memory": ("out_of_memory", "MemoryError"),
        "unsupported": ("kernel_error", "not for this size"),
    }
    kg.write("right.c", c_source())
    cases = [way(f"{NUMPY}:twice", how, original="right.c:twice") for how in [*expected, "array"]]
    results = by_name(kg.gate(cases))
    for how, (kind, words) in expected.items():
        assert kind in failures(results[how]), results[how]["findings"]
        assert words in failures(results[how])[kind]
    assert "worker/" not in failures(results["raises"])["kernel_error"]
    assert results["array"]["status"] == "passed"


def test_torch(kg):
    kernel = f"{KERNELS}/with_torch.py:kernel"
    right = ["plain", "numpy", "parameter", "cached_by_version"]
    wrong = {"subclass": "untimed_work", "meta": "untimed_work", "memory": "out_of_memory"}
    empty = {"x": {"shape": [0, 3]}, "out": {"shape": [0, 3], "role": "output"}}
    weights = {"x": {"shape": [3], "constant": True}, "other": {"shape": [3]}}
    cases = [
        *echo_cases(kernel),
        *(way(kernel, how) for how in right),
        way(kernel, "packed_once", tensors=weights | {"out": {"shape": [3], "role": "output"}}),
        way(kernel, "plain", name="empty", tensors=empty),
        *(way(kernel, how) for how in wrong),
    ]
    results = by_name(kg.gate(cases, "--threads=1", "--time-budget=0.05", timing=True))
    check_echoes(results)
    for name in *right, "packed_once", "empty":
        assert results[name]["status"] == "passed", results[name]["findings"]
    assert results["plain"]["sides"]["candidate"]["notes"]["threads"] == 1
    for how, kind in wrong.items():
        assert set(failures(results[how])) == {kind}


def test_jax(kg):
    kernel = f"{KERNELS}/with_jax.py:kernel"
    cases = [
        *({**each, "timing": False} for each in echo_cases(kernel)),
        *(way(kernel, how) for how in ("plain", "donating", "default_dtype")),
    ]
    outcome = kg.gate(cases, "--time-budget=0.1", timing=True)
    assert outcome.code == 0, outcome
    check_echoes(by_name(outcome), zero_copy=False)


@pytest.mark.parametrize(
    "source",
    [
        "def twice(out, x): out[...] = x * 2",
        "def twice(x, /, *, factor, unused=None): return x * factor",
        "def twice(**given): given['out'][...] = given['x'] * given['factor']",
        "def twice(x, **others): return x * others['factor']",
        "def twice(*tensors): return tensors[0] * 2",
        "def twice_prepare(factor): return [factor]\ndef twice(x, state): return x * state[0]",
        "def twice(x, workspace):\n s = workspace(x.nbytes).view(x.dtype); s[:] = x; return s + x",
        "class Twice:\n def __call__(self, x): return x * 2\ntwice = Twice()",
        "import argparse; argparse.ArgumentParser().parse_args()\ntwice = lambda x: x * 2",
    ],
)
def test_signatures(kg, source):
    kg.write("my kernel.v2.py", source)
    kg.write("right.c", c_source())
    outcome = kg.gate(case("my kernel.v2.py:twice", original="right.c:twice", params={"factor": 2}))
    assert outcome.code == 0, outcome


def test_an_unknown_argument_is_explained(kg):
    kg.write("k.py", "def twice(xs): return xs * 2")
    outcome = kg.gate(case("k.py:twice", reference=f"{NUMPY}:twice"))
    assert outcome.code != 0
    assert "did you mean x?" in outcome.stdout + outcome.stderr


def test_results_that_are_views_of_each_others_tensors(kg):
    kg.write("k.py", "def swap(a, b): return b, a\ndef copies(a, b): return b.copy(), a.copy()")
    tensors = {name: {"shape": [9], "role": "inout"} for name in "ab"}
    assert kg.gate(case("k.py:swap", reference="k.py:copies", tensors=tensors)).code == 0


def test_generate_may_return_some_tensors_and_a_reference_its_scale(kg):
    kg.write(
        "k.py",
        """import numpy as np
def generate(seed): return {"index": np.random.default_rng(seed).permutation(50)[:20]}
def reference(x, index): return x[index].sum(), abs(x[index]).sum()
def total(x, index):
    assert len(set(index)) == 20 and x.std() > 0.5
    return float(x[index].sum())
""",
    )
    tensors = {
        "x": {"shape": [50]},
        "index": {"shape": [20], "dtype": "i32"},
        "out": {"shape": [], "role": "output"},
    }
    helpers = {"generate": "k.py:generate", "reference": "k.py:reference", "probes": False}
    outcome = kg.gate(case("k.py:total", tensors=tensors, **helpers))
    assert outcome.code == 0, outcome


def test_stale_bytecode_is_ignored_and_none_is_written(kg):
    kg.write("k.py", "from factor import FACTOR\ndef twice(x): return x * FACTOR")
    module = kg.write("factor.py", "FACTOR = 2")
    before = module.stat()
    stale = Path(py_compile.compile(module))
    module.write_text("FACTOR = 3")
    os.utime(module, ns=(before.st_atime_ns, before.st_mtime_ns))
    outcome = kg.gate(case("k.py:twice", reference=f"{NUMPY}:twice"))
    assert outcome.kinds() == {"mismatch"}
    assert set(record(outcome)["sources"]) == {"k.py", "factor.py"}
    assert list(kg.folder.rglob("*.pyc")) == [stale]


@pytest.mark.parametrize(
    ("source", "kernel", "flags", "words"),
    [
        ("def twice(x) return", "k.py:twice", [], "SyntaxError"),
        ("import not_installed", "k.py:twice", [], "not_installed"),
        ("raise SystemExit(0)", "k.py:twice", [], "sys.exit(0)"),
        ("def twice(x): pass", "k.py:twise", [], "it has: twice"),
        ("twice = 2", "k.py:twice", [], "got int"),
        ("", "no.such.module:twice", [], "no module named no"),
        ("", "k.py:twice", ["--python", "no-such-python"], "no-such-python"),
        ("", "k.py:twice", ["--python", "false"], "k.py"),
    ],
)
def test_a_kernel_that_does_not_load_exits_2(kg, source, kernel, flags, words):
    kg.write("k.py", source)
    kg.write("right.c", c_source())
    outcome = kg.gate(case(kernel, original="right.c:twice"), *flags)
    assert outcome.code == 2, outcome
    assert words in outcome.stderr


def test_python_names_the_interpreter(kg):
    twice = case(f"{NUMPY}:twice", original=f"{NUMPY}:twice")
    outcome = kg.gate(twice, "--python", sys.executable, env={"VIRTUAL_ENV": "", "PATH": "/bin"})
    assert outcome.code == 0, outcome
    assert record(outcome)["compiler"] == sys.executable
