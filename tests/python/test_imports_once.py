"""Workers are forked from a process that has imported their framework. A stand-in counts."""

import json
import subprocess
import sys

STAND_IN = """
import os
THREADS = os.environ.get("THREADS")
with open(os.environ["IMPORTS"], "a") as log:
    log.write("x")
"""
KERNEL = """
def copy(x, note):
    import os, sys
    note("seen", [os.getpid(), getattr(sys.modules.get("jax"), "THREADS", "absent")])
    return x.copy()
"""


def project(kg, *heads):
    kg.write("site/jax/__init__.py", STAND_IN + "class Array: pass\n")
    for index, head in enumerate(heads):
        kg.write(f"k{index}.py", head + KERNEL)
    kg.write("helper.py", "import json\nimport jax\n")
    kg.env |= {"PYTHONPATH": str(kg.folder / "site"), "IMPORTS": str(kg.folder / "imports")}
    shared = {"op": "custom", "tensors": {"x": {"shape": [4]}}, "probes": False}
    kernels = [{"kernel": f"k{index}.py:copy", "framework": "numpy"} for index in range(len(heads))]
    return [
        {"name": f"k{index}", "candidate": kernel, "reference": kernels[0], **shared}
        for index, kernel in enumerate(kernels)
    ]


def seen_in(outcome):
    assert outcome.code == 0, outcome
    return [case["sides"]["candidate"]["notes"]["seen"] for case in outcome.report["cases"]]


def test_distinct_kernels_share_an_import_but_no_process(kg):
    seen = seen_in(
        kg.gate(project(kg, "import jax", '"""Text."""\nimport os, jax', "import helper"))
    )
    assert (kg.folder / "imports").read_text() == "x"
    assert len({pid for pid, _ in seen}) == 3


def test_a_kernel_gets_no_import_that_it_would_have_made_otherwise(kg):
    sets_first = "import os\nos.environ['THREADS'] = '7'\nimport jax"
    seen = seen_in(kg.gate(project(kg, "import jax", sets_first, "import numpy")))
    assert [threads for _, threads in seen] == [None, "7", "absent"]


def test_serve_keeps_the_import_and_goes_on_after_an_error(kg):
    kg.write("cases.json", project(kg, "import jax"))
    gate = {"arguments": ["gate", "cases.json", "--no-timing"], "folder": str(kg.folder)}
    lines = "".join(f"{json.dumps(each)}\n" for each in (gate, {"arguments": ["gaet"]}, gate))
    done = subprocess.run(
        [kg.binary, "serve"], input=lines, env=kg.env, capture_output=True, text=True, check=True
    )
    replies = [json.loads(line) for line in done.stdout.splitlines()]
    assert [reply["exit_code"] for reply in replies] == [0, 2, 0]
    assert "PASSED" in replies[2]["stdout"] and 'mean "gate"' in replies[1]["stderr"]
    assert (kg.folder / "imports").read_text() == "x"


CHECKS = """
import importlib, pathlib, kernelgate, numpy, library

def passes():
    importlib.reload(library)
    return kernelgate.check(library.f, lambda x: x + x, numpy.ones(3), probes=False).passed

def imports_by(work):
    before = len(pathlib.Path("imports").read_text())
    return work(), len(pathlib.Path("imports").read_text()) - before - 1

file = pathlib.Path(library.__file__)
seen = [imports_by(passes), imports_by(passes)]
file.write_text(file.read_text().replace("2 * x", "30 * x"))
seen.append(passes())
file.write_text(file.read_text() + POOL)
print(seen, [passes(), passes(), passes()])
"""
POOL = """
from concurrent.futures import ThreadPoolExecutor
pool = ThreadPoolExecutor(1)
pool.submit(int).result()
f = lambda x: pool.submit(lambda: x * 2).result(5)
f.__qualname__ = "f"
"""


def test_checks_share_a_library_until_it_changes_or_keeps_a_thread(kg):
    kg.write("site-packages/library.py", f"{STAND_IN}def f(x):\n    return 2 * x\n")
    folders = f"{kg.folder}/site-packages:{kg.build}/lib/kernelgate/python"
    done = subprocess.run(
        [sys.executable, kg.write("checks.py", f"POOL = {POOL!r}\n{CHECKS}")],
        cwd=kg.folder,
        env=kg.env | {"PYTHONPATH": folders, "IMPORTS": str(kg.folder / "imports")},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.stdout == "[(True, 1), (True, 0), False] [True, True, True]\n", done.stderr
