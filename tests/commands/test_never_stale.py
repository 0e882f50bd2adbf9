"""Whatever is edited in a project, warm, resumed and cold runs give the same, right verdicts."""

import json
import os
import random
import shutil
import subprocess

import pytest
from doubling import c_source, case

NATIVE = """#include <dlfcn.h>
#include "term.h"
#if __has_include("optional.h")
#include "optional.h"
#else
#define OPTIONAL 0
#endif
int linked(void), second_source(void);
static int late(void) { return ((int (*)(void))dlsym(dlopen("liblate.so", RTLD_NOW), "late"))(); }
"""
PYTHON = """import ctypes, importlib
import early, package
def twice(x):
    terms = early.TERM + package.TERM + importlib.import_module("lazy").TERM
    return x * (2 + {} + terms + ctypes.CDLL("liblate.so").late() + int(open("data.txt").read()))
"""
# Each kernel multiplies by 2 plus its terms, so it is right exactly when they are all 0. Of a
# term's files, the first that exists counts.
TERMS = {
    "source": ["k.c"],
    "second source": ["second.c"],
    "header": ["near/term.h", "far/term.h"],
    "optional header": ["near/optional.h", "nowhere"],
    "flag": ["cases.json"],
    "options file": ["options"],
    "linked library": ["near/liblinked.a", "far/liblinked.a"],
    "late library": ["near/liblate.so", "far/liblate.so"],
    "module": ["k.py"],
    "import": ["near/early.py", "far/early.py"],
    "late import": ["near/lazy.py", "far/lazy.py"],
    "package": ["site-packages/package/__init__.py"],
    "data": ["data.txt"],
}
NATIVE_TERMS, PYTHON_TERMS = list(TERMS)[:8], list(TERMS)[7:]


def suite(flag):
    common = {"path": ["near", "far"]}
    flags = ["-MMD", f"-DFLAG={flag}", "@options", "second.c", "-llinked"]
    candidates = {
        "native": {"kernel": "k.c:twice", "flags": flags, **common},
        "python": {"kernel": "k.py:twice", "files": ["data.txt"], **common},
    }
    return [case(one, name=name, original="right.c:twice") for name, one in candidates.items()]


class Project:
    def __init__(self, kg):
        self.kg = kg
        self.values = {}
        kg.write("right.c", c_source())
        kg.write("near/empty", "")
        for files in TERMS.values():
            self.set(files[-1], 0)

    def set(self, name, value):
        """Times are put back, so that only the content tells of the edit."""
        self.values[name] = value
        path = self.kg.folder / name
        if path.suffix in (".a", ".so"):
            self.build_library(path, value)
        else:
            self.kg.write(name, self.text_of(path.name, value))
        os.utime(path, (1e9, 1e9))

    def build_library(self, path, value):
        source = self.kg.write("library.c", f"int {path.stem[3:]}(void) {{ return {value}; }}")
        made = source.with_suffix(".o") if path.suffix == ".a" else path
        kind = "-c" if path.suffix == ".a" else "-shared"
        subprocess.run(["cc", "-fPIC", kind, source, "-o", made], check=True)
        if made != path:
            subprocess.run(["ar", "rcs", path, made], check=True)

    @staticmethod
    def text_of(name, value):
        terms = "TERM + OPTIONAL + FLAG + OPTION + linked() + second_source() + late()"
        return {
            "k.c": c_source(f"2 + {value} + {terms}", NATIVE),
            "second.c": f"int second_source(void) {{ return {value}; }}",
            "term.h": f"#define TERM {value}",
            "optional.h": f"#define OPTIONAL {value}",
            "cases.json": suite(value),
            "options": f"-DOPTION={value}",
            "k.py": PYTHON.format(value),
            "data.txt": str(value),
        }.get(name, f"TERM = {value}")

    def term(self, name):
        return next(self.values[file] for file in TERMS[name] if file in self.values)

    def flip(self, term, chance):
        """Changes a term by rewriting a file, hiding it behind a new one, or uncovering it."""
        files = TERMS[term]
        value = 1 - self.term(term)
        if len(files) > 1 and files[0] in self.values and self.values[files[1]] == value:
            del self.values[files[0]]
            (self.kg.folder / files[0]).unlink()
        elif files[0] in self.values or "nowhere" in files:
            self.set(files[0], value)
        else:
            self.set(chance.choice(files), value)

    def expected(self):
        wrong = [any(map(self.term, terms)) for terms in (NATIVE_TERMS, PYTHON_TERMS)]
        return ["failed" if one else "passed" for one in wrong]

    def run(self, *arguments, **env):
        env = {"PYTHONPATH": str(self.kg.folder / "site-packages"), **env}
        outcome = self.kg.run(*arguments, "cases.json", "--no-timing", env=env)
        assert outcome.code in (0, 1), outcome
        cases = json.loads((self.kg.folder / arguments[-1]).read_text())["cases"]
        return [(one["status"], one["outputs"]["out"]["sha256"]) for one in cases]


@pytest.mark.parametrize("seed", os.environ.get("KERNELGATE_EDIT_SEEDS", "1").split())
def test_warm_resumed_and_cold_runs_agree(kg, seed):
    chance = random.Random(seed)
    project = Project(kg)
    warm = {"CCACHE_DIR": str(kg.folder / "ccache")}
    warm["CC"] = "ccache cc" if shutil.which("ccache") else "cc"
    edits = []

    def check():
        cold_folder = str(kg.folder / f"cold/{len(edits)}")
        # Python's own modules and NumPy keep their bytecode, which takes seconds to make.
        bytecode = kg.folder / "cold/bytecode"
        shutil.rmtree(bytecode / kg.folder.relative_to("/"), ignore_errors=True)
        cold = project.run(
            "gate", "-o", "cold.json", XDG_CACHE_HOME=cold_folder, PYTHONPYCACHEPREFIX=str(bytecode)
        )
        assert [status for status, _ in cold] == project.expected(), edits
        assert project.run("gate", "-o", "warm.json", **warm) == cold, edits
        assert project.run("sweep", "--resume", "-o", "resumed.json", **warm) == cold, edits

    check()
    for term in chance.sample(list(TERMS), len(TERMS)):
        # The last edit is often taken back, so that both verdicts keep coming up.
        undone = [each for each in TERMS if project.term(each) and chance.random() < 0.8]
        edits.append([*undone, term])
        for each in edits[-1]:
            project.flip(each, chance)
        check()
