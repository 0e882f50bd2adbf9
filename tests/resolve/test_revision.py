"""@REV and --base in scratch repositories."""

import shutil

import pytest
from doubling import c_source, case, record
from repository import Repository

HEADER = "#define FACTOR (float){}\n"
ASSERTING = c_source("(assert(x), FACTOR)", "#include <assert.h>\n#include <factor.h>")
MODULE = "FACTOR = {}\n"
IMPORTING = "from mylib.factor import FACTOR\ndef twice(x):\n    return x * FACTOR\n"


@pytest.mark.parametrize("how", ["relative flag", "absolute flag", "path", "CPATH"])
def test_headers_are_the_old_ones(kg, repo, how):
    repo.commit(
        {
            "src/k.c": ASSERTING,
            "my include/factor.h": HEADER.format(2),
            ".gitattributes": "*.h export-ignore",
        }
    )
    include = str(kg.folder / "my include")
    settings = {
        "relative flag": {"flags": ["-I", "my include"]},
        "absolute flag": {"flags": [f"-I{include}"]},
        "path": {"path": ["my include"]},
    }
    kernel = {"kernel": "src/k.c:twice", **settings.get(how, {})}
    index = (kg.folder / ".git/index").read_bytes()
    env = {"CPATH": include} if how == "CPATH" else {}
    outcome = repo.check_edits(kernel, "my include/factor.h", HEADER, env=env)
    assert record(outcome, "original")["revision"] == repo.git("rev-parse", "main")
    assert (kg.folder / ".git/index").read_bytes() == index
    assert repo.git("diff", "--name-only") == "my include/factor.h"


def test_built_libraries_are_the_old_ones(kg, repo):
    function = "float factor(void) {{ return {}; }}"
    script = f"""mkdir -p lib
cc -g -shared -fPIC factor.c -o lib/libfactor.so
cc -g -shared -fPIC -I{kg.root}/src/abi k.c -Llib -lfactor -Wl,-rpath,$PWD/lib -o lib/libk.so"""
    source = c_source("factor()", "float factor(void);")
    repo.commit({"k.c": source, "factor.c": function.format(2), "build.sh": script})
    kernel = {"kernel": "lib/libk.so:twice", "build": "sh build.sh"}
    repo.check_edits(kernel, "factor.c", function, env={"LD_LIBRARY_PATH": f"{kg.folder}/lib"})


# What an editable install leaves in site-packages: a folder on sys.path, or a finder.
ON_THE_PATH = "import sys; sys.path.append({0!r})"
FINDER = """import importlib.machinery, sys
class Finder:
    def find_spec(name, path, target=None):
        return importlib.machinery.PathFinder.find_spec(name, [{0!r}]) if name == "mylib" else None
sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize("how", ["working folder", "path", "PYTHONPATH", "pth", "finder", "lazy"])
def test_imported_modules_are_the_old_ones(kg, repo, tmp_path_factory, how):
    top = "." if how in ("working folder", "lazy") else "src"
    lazy = "def twice(x):\n    from .factor import FACTOR\n    return x * FACTOR\n"
    repo.commit(
        {
            f"{top}/mylib/__init__.py": "",
            f"{top}/mylib/factor.py": MODULE.format(2),
            f"{top}/mylib/k.py": lazy if how == "lazy" else IMPORTING,
            "kernels/k.py": IMPORTING,
        }
    )
    kernel = {"kernel": "kernels/k.py:twice" if how == "working folder" else "mylib.k:twice"}
    env = {}
    if how == "path":
        kernel["path"] = ["src"]
    elif how == "PYTHONPATH":
        env["PYTHONPATH"] = str(kg.folder / "src")
    elif how in ("pth", "finder"):
        site = tmp_path_factory.mktemp("site-packages")
        hook = ON_THE_PATH if how == "pth" else FINDER
        kg.write(site / "sitecustomize.py", hook.format(str(kg.folder / "src")))
        env["PYTHONPATH"] = str(site)
    repo.check_edits(kernel, f"{top}/mylib/factor.py", MODULE, env=env)
    assert not list(kg.folder.rglob("__pycache__"))


def test_submodules_are_the_old_ones(kg, repo, tmp_path_factory):
    library = Repository(kg, tmp_path_factory.mktemp("library"))
    library.commit({"factor.h": HEADER.format(2)})
    repo.git("submodule", "add", str(library.folder), "vendor")
    repo.commit({"k.c": ASSERTING})
    repo.check_edits({"kernel": "k.c:twice", "path": ["vendor"]}, "vendor/factor.h", HEADER)


def test_old_code_may_not_reach_the_work_tree(kg, repo):
    source = c_source("FACTOR", f'#include "{kg.folder}/factor.h"')
    repo.commit({"k.c": source, "factor.h": HEADER.format(2)})
    outcome = repo.gate("k.c:twice")
    assert outcome.code == 2
    assert "in the work tree" in outcome.stderr


@pytest.mark.parametrize(
    "kernel",
    [
        "new/k.c:twice",
        "k.c:twice",
        "new/k.py:twice",
        "k.py:twice",
        "new.k:twice",
        {"kernel": "libk.so:twice", "build": "sh new/build.sh"},
    ],
    ids=str,
)
def test_a_new_kernel_is_judged_without_an_original(kg, repo, kernel):
    repo.commit({"k.c": c_source(name="older"), "k.py": "older = abs"})
    for folder in ".", "new":
        kg.write(f"{folder}/k.c", c_source())
        kg.write(f"{folder}/k.py", "def twice(x): return x + x")
    kg.write("new/build.sh", f"cc -shared -fPIC -I{kg.root}/src/abi k.c -o libk.so")
    outcome = kg.gate(case(kernel, reference="k.py:twice"), "--base", "main")
    assert outcome.code == 0, outcome
    assert outcome.kinds("warning") == {"original_unavailable"}


def test_a_revision_of_a_file_that_has_since_gone(kg, repo):
    repo.commit({"old/k@2.c": c_source()})
    shutil.rmtree(kg.folder / "old")
    repo.commit({"k.c": c_source("3")})
    outcome = kg.gate(case("k.c:twice", original="old/k@2.c:twice@HEAD@{1}"))
    assert outcome.kinds() == {"mismatch"}, outcome


def test_missing_revisions_are_explained(kg, tmp_path_factory):
    kg.write("k.c", c_source())
    assert "not in a git repository" in kg.gate(case("k.c:twice"), "--base", "main").stderr

    origin = Repository(kg, tmp_path_factory.mktemp("origin"))
    origin.commit({"k.c": c_source()})
    origin.commit({"cases.json": case("k.c:twice")})
    origin.git("clone", "-q", "--depth=1", f"file://{origin.folder}", str(kg.folder / "shallow"))
    for folder, base, words in [
        (origin.folder, "mian", "nearest branch or tag is main"),
        (kg.folder / "shallow", "HEAD~1", "shallow clone"),
    ]:
        outcome = kg.gate(folder / "cases.json", "--base", base)
        assert outcome.code == 2
        assert words in outcome.stderr
