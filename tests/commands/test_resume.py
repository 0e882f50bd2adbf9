"""--resume keeps a result only while all the code behind it is unchanged."""

import json
import shutil
import subprocess

import pytest
from doubling import c_source, case, record

SWEEP = ("sweep", "cases.json", "--no-timing", "--resume", "-o", "report.json")
OPENING = """#include <dlfcn.h>
static float opened(void) {{
  void* library = dlopen("{}", RTLD_NOW);
  const float value = ((float (*)(void))dlsym(library, "factor"))();
  {};
  return value;
}}"""
BY_CTYPES = """import ctypes
def twice(x):
    factor = ctypes.CDLL("./libfactor.so").factor
    factor.restype = ctypes.c_float
    return x * factor()
"""
BY_IMPORTLIB = """import importlib
def twice(x):
    return x * importlib.import_module("factor").FACTOR
"""
BY_LOCATION = """import importlib.util
def twice(x):
    spec = importlib.util.spec_from_file_location("unlisted", "factor.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return x * module.FACTOR
"""
BY_RUNPY = 'import runpy\ndef twice(x): return x * runpy.run_path("factor.py")["FACTOR"]'
FROM_A_PACKAGE = "from vendor import FACTOR\ndef twice(x): return x * FACTOR\n"
PACKAGE = "site-packages/vendor/__init__.py"


def write_factor(kg, name, factor):
    if name.endswith(".py"):
        kg.write(name, f"FACTOR = {factor}\ndef twice(x): return x * FACTOR\n")
        return
    source = kg.write(f"{name}.c", f"float factor(void) {{ return {factor}; }}")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", kg.folder / name], check=True)


def resume(kg, **env):
    env = {"PYTHONPATH": str(kg.folder / "site-packages"), **env}
    outcome = kg.run(*SWEEP, env=env)
    outcome.report = json.loads((kg.folder / "report.json").read_text())
    return outcome


def is_kept(outcome):
    return "resuming: 1 of 1" in outcome.stderr


def start_with(kg, kernel, **others):
    kg.write("right.c", c_source())
    kg.write("cases.json", case(kernel, **{"original": "right.c:twice", **others}))
    first = resume(kg)
    assert first.code == 0, first
    again = resume(kg)
    assert again.code == 0 and is_kept(again), again
    return again


@pytest.mark.parametrize(
    ("kernel", "source", "loaded"),
    [
        ("k.py", FROM_A_PACKAGE, PACKAGE),
        ("vendor", None, PACKAGE),
        ("k.py", BY_IMPORTLIB, "factor.py"),
        ("k.py", BY_LOCATION, "factor.py"),
        ("k.py", BY_RUNPY, "factor.py"),
        ("k.py", BY_CTYPES, "libfactor.so"),
        ("k.c", c_source("opened()", OPENING.format("./libfactor.so", "")), "libfactor.so"),
        (
            "k.c",
            c_source("opened()", OPENING.format("./libfactor.so", "dlclose(library)")),
            "libfactor.so",
        ),
    ],
    ids=[
        "package",
        "own package",
        "importlib",
        "by location",
        "runpy",
        "ctypes",
        "dlopen",
        "dlclose",
    ],
)
def test_a_change_to_loaded_code_is_seen_and_named(kg, kernel, source, loaded):
    if source:
        kg.write(kernel, source)
    write_factor(kg, loaded, 2)
    start_with(kg, f"{kernel}:twice")
    shutil.copy(kg.folder / "report.json", kg.folder / "before.json")
    write_factor(kg, loaded, 3)
    outcome = resume(kg)
    assert outcome.code == 1, outcome
    name = loaded.removesuffix("/__init__.py")
    assert name in record(outcome)["loaded"]
    assert name in kg.run("diff", "before.json", "report.json").stdout


def test_a_new_module_that_hides_a_late_import(kg):
    kg.write("k.py", BY_IMPORTLIB)
    write_factor(kg, "second/factor.py", 2)
    kg.write("first/other.py", "")
    start_with(kg, {"kernel": "k.py:twice", "path": ["first", "second"]})
    write_factor(kg, "first/factor.py", 3)
    assert resume(kg).code == 1


def test_a_new_library_that_hides_a_late_one(kg):
    kg.write("k.c", c_source("opened()", OPENING.format("libfactor.so", "")))
    write_factor(kg, "second/libfactor.so", 2)
    kg.write("first/other", "")
    start_with(kg, {"kernel": "k.c:twice", "path": ["first", "second"]})
    write_factor(kg, "first/libfactor.so", 3)
    assert resume(kg).code == 1


@pytest.mark.parametrize("kernel", ["k.c", "k.py"])
def test_an_optional_library_that_appears(kg, kernel):
    present = 'dlopen("libfast.so", RTLD_NOW) ? 3 : 2'
    kg.write("k.c", c_source(present, "#include <dlfcn.h>"))
    trying = "try: ctypes.CDLL('./libfast.so'); return x * 3\n except OSError: return x * 2"
    kg.write("k.py", f"import ctypes\ndef twice(x):\n {trying}")
    start_with(kg, {"kernel": f"{kernel}:twice", "path": ["."]})
    write_factor(kg, "libfast.so", 3)
    assert resume(kg).code == 1


def test_a_new_plug_in_of_a_package(kg):
    found = "len(list(pkgutil.iter_modules(plugins.__path__)))"
    kg.write("k.py", f"import pkgutil, plugins\ndef twice(x): return x * (2 + {found})")
    kg.write("plugins/__init__.py", "")
    start_with(kg, "k.py:twice")
    kg.write("plugins/new.py", "")
    assert resume(kg).code == 1


def test_a_listed_folder_is_read_through_its_links(kg):
    kg.write("k.py", "def twice(x): return x * float(open('data/common/factor').read())")
    kg.write("common/factor", "2")
    kg.write("data/other", "")
    (kg.folder / "data/common").symlink_to("../common")
    (kg.folder / "common/back").symlink_to("../data")
    start_with(kg, {"kernel": "k.py:twice", "files": "data"})
    kg.write("common/factor", "3")
    assert resume(kg).code == 1


@pytest.mark.parametrize("role", ["candidate", "reference"])
def test_a_change_to_a_listed_file(kg, role):
    kg.write("k.py", "def twice(x): return x * float(open('factor.txt').read())")
    kg.write("factor.txt", "2")
    reader = {"kernel": "k.py:twice", "files": ["factor.txt"]}
    if role == "candidate":
        start_with(kg, reader)
    else:
        start_with(kg, "right.c:twice", reference=reader, original=None)
    kg.write("factor.txt", "3")
    assert resume(kg).code == 1
    (kg.folder / "factor.txt").unlink()
    missing = kg.run(*SWEEP)
    assert missing.code == 2 and "factor.txt does not exist" in missing.stderr, missing


@pytest.mark.parametrize("framework", ["torch", "jax"])
def test_a_frameworks_results_are_kept_while_nothing_changes(kg, framework):
    kg.write("k.py", f"import {framework}\ndef twice(x): return x + x")
    outcome = start_with(kg, {"kernel": "k.py:twice", "framework": framework})
    assert any(name.endswith(f"/{framework}") for name in record(outcome)["loaded"])


def test_a_change_to_kernelgate_itself(kg):
    copy = kg.folder / "installed"
    subprocess.run(["cmake", "--install", kg.build, "--prefix", copy], check=True)
    kg.binary = copy / "bin/kernelgate"
    start_with(kg, "right.c:twice")
    with (copy / "lib/kernelgate/python/kernelgate/worker/kernel.py").open("a") as file:
        file.write("# another release\n")
    outcome = resume(kg)
    assert not is_kept(outcome) and "kernelgate has changed" in outcome.stderr, outcome


def test_a_late_import_needs_nothing_newer_than_python_3_9(kg):
    older = "import sys\nvars(sys).pop('stdlib_module_names', None)\n"
    kg.write("k.py", older + "def twice(x):\n    import colorsys\n    return x + x")
    start_with(kg, "k.py:twice")
