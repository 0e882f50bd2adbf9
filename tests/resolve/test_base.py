"""--base compares with what the base really was: its own case file, build and files."""

import json
import shutil

import pytest
from doubling import c_source, case, record
from repository import Repository

READS_A_FILE = """from pathlib import Path
def twice(x):
    return x * float(Path({}).read_text())
"""


def gate(kg, *flags, file="cases.json", base="main", **options):
    return kg.gate(kg.folder / file, "--base", base, *flags, **options)


def building(library, *sources, root):
    command = f"cc -shared -fPIC -I{root}/src/abi {' '.join(sources)} -o {library}"
    return {"kernel": f"./{library}:twice", "build": command}


@pytest.mark.parametrize("key", ["flags", "env", "params"])
def test_the_original_has_the_settings_of_its_own_case_file(kg, repo, key):
    def with_factor(factor):
        return case(
            {
                "flags": {"kernel": "k.c:twice", "flags": f"-DF={factor}"},
                "env": {"kernel": "env.c:twice", "env": {"F": str(factor)}},
                "params": {"kernel": "k.py:twice", "params": {"factor": factor}},
            }[key]
        )

    repo.commit(
        {
            "k.c": c_source("F"),
            "env.c": c_source('atoi(getenv("F"))', "#include <stdlib.h>"),
            "k.py": "def twice(x, factor): return x * factor",
            "cases.json": with_factor(2),
        }
    )
    assert gate(kg).code == 0
    kg.write("cases.json", with_factor(3))
    assert gate(kg).kinds() == {"mismatch"}


def test_a_change_of_optimisation_is_timed(kg, repo):
    repo.commit({"k.c": c_source(), "cases.json": case({"kernel": "k.c:twice", "flags": "-O3"})})
    kg.write("cases.json", case({"kernel": "k.c:twice", "flags": "-O0"}))
    outcome = gate(kg, "--max-slowdown", "1e6", "--time-budget", "0.2", timing=True)
    assert not outcome.case["unchanged"]
    assert [record(outcome, side)["flags"][-1] for side in ("original", "candidate")] == [
        "-O3",
        "-O0",
    ]
    assert "speedup" in outcome.case["timing"]


@pytest.mark.parametrize("renamed", ["file", "symbol", "file and case", "file and case file"])
def test_a_renamed_kernel_keeps_its_original(kg, repo, renamed):
    repo.commit({"k.c": c_source(), "cases.json": case("k.c:twice", name="small")})
    (kg.folder / "k.c").unlink()
    (kg.folder / "cases.json").unlink()
    source, symbol = ("k.c", "doubled") if renamed == "symbol" else ("src/new.c", "twice")
    kg.write(source, c_source("3", name=symbol))
    file = "suite.json" if renamed.endswith("case file") else "cases.json"
    kg.write(
        file, case(f"{source}:{symbol}", name="little" if renamed.endswith("case") else "small")
    )
    outcome = gate(kg, file=file)
    assert outcome.kinds() == {"mismatch"}, outcome
    assert record(outcome, "original")["spec"] == "k.c:twice@main"


def test_a_moved_folder_is_not_taken_for_its_twin(kg, repo):
    for name, factor in ("double", "2"), ("triple", "3"):
        kg.write(f"old/{name}/k.c", c_source(factor))
        repo.commit({f"old/{name}/cases.json": case("k.c:twice")})
    repo.git("mv", "old", "new")
    outcome = gate(kg, file="new/triple/cases.json")
    assert outcome.code == 0 and "was old/triple/cases.json" in outcome.stdout, outcome
    repo.git("mv", "new/triple", "new/third")
    outcome = gate(kg, file="new/third/cases.json")
    assert outcome.code == 2 and "cannot tell" in outcome.stderr, outcome


@pytest.mark.parametrize(("name", "label"), [("a", "renamed"), ("renamed", "y")])
def test_a_renamed_variant_keeps_its_flags(kg, repo, name, label):
    def suite(name, factors):
        variants = {key: {"candidate": {"flags": f"-DF={f}"}} for key, f in factors.items()}
        return case("k.c:twice", name=name, variants=variants)

    repo.commit({"k.c": c_source("F"), "cases.json": suite("a", {"x": 1, "y": 2})})
    kg.write("cases.json", suite(name, {"x": 1, label: 3}))
    assert [one["status"] for one in gate(kg).report["cases"]] == ["passed", "failed"]


def test_a_case_file_that_was_invalid_is_said_to_have_been(kg, repo):
    repo.commit({"k.c": c_source(), "cases.json": case("k.c:twice", descripton="")})
    kg.write("cases.json", case("k.c:twice"))
    outcome = gate(kg)
    assert (outcome.code, outcome.report["base"]["new_cases"]) == (0, [])
    assert "had no valid cases at main" in outcome.stdout


def test_an_absolute_link_leads_to_the_old_file(kg, repo):
    (kg.folder / "link").symlink_to(kg.folder / "factor")
    repo.commit({"k.py": READS_A_FILE.format('"link"'), "factor": "2"})
    repo.check_edits({"kernel": "k.py:twice", "files": ["link"]}, "factor", "{}")


def test_old_code_that_runs_todays_script_is_no_original(kg, repo):
    source = 'import runpy\ndef twice(x): return x * runpy.run_path("factor.py")["F"]'
    repo.commit({"k.py": source, "factor.py": "F = 2"})
    kg.write("factor.py", "F = 3")
    outcome = repo.gate("k.py:twice")
    assert outcome.code == 3 and not outcome.case.get("unchanged"), outcome
    assert repo.gate({"kernel": "k.py:twice", "files": "factor.py"}).code == 1


@pytest.mark.parametrize("how", ["flags", "build"])
def test_a_change_may_add_a_source_and_rename_the_library(kg, repo, how):
    before, after = {
        "flags": ("k.c:twice", {"kernel": "k.c:twice", "flags": "factor.c"}),
        "build": (
            building("libold.so", "k.c", root=kg.root),
            building("libnew.so", "k.c", "factor.c", root=kg.root),
        ),
    }[how]
    repo.commit({"k.c": c_source(), "cases.json": case(before)})
    kg.write("k.c", c_source("factor()", "float factor(void);"))
    kg.write("cases.json", case(after))
    for factor, code in (2, 0), (3, 1):
        kg.write("factor.c", f"float factor(void) {{ return {factor}; }}")
        outcome = gate(kg)
        assert (outcome.code, outcome.kinds("warning")) == (code, set()), outcome


def test_new_and_removed_cases_are_named_and_all_get_todays_inputs(kg, repo):
    def suite(names, size):
        tensors = {"x": {"shape": [size]}, "out": {"shape": [size], "role": "output"}}
        return [case("k.c:twice", name=name, tensors=tensors) for name in names]

    repo.commit({"k.c": c_source(), "cases.json": suite(["kept", "dropped"], 8)})
    kg.write("cases.json", suite(["kept", "added"], 9))
    outcome = gate(kg)
    assert (outcome.code, outcome.report["pass_counts"]["candidate_vs_original"]) == (0, 2)
    assert outcome.report["base"]["new_cases"] == ["added"]
    assert outcome.report["base"]["removed_cases"] == ["dropped"]
    assert "dropped" in outcome.stdout
    assert [one["inputs"]["x"]["shape"] for one in outcome.report["cases"]] == [[9], [9]]


@pytest.mark.parametrize(
    ("file", "repaired"), [("k.c", c_source), ("k.py", "def twice(x): return x * {}".format)]
)
def test_a_repair_of_a_broken_base_is_judged_on_its_values(kg, repo, file, repaired):
    cases = case(f"{file}:twice", reference="truth.py:twice")
    repo.commit({file: "this is (", "truth.py": "def twice(x): return 2 * x", "cases.json": cases})
    kg.write(file, repaired("2"))
    outcome = gate(kg, "--time-budget", "0.1", timing=True)
    assert (outcome.code, outcome.kinds("warning")) == (0, {"original_unavailable"}), outcome
    assert "nothing was timed" in outcome.stdout.splitlines()[-1]
    kg.write(file, repaired("3"))
    assert gate(kg).code == 1


def test_a_base_that_only_lacks_an_ignored_file_is_not_called_broken(kg, repo):
    source = c_source("FACTOR", '#include "made.h"')
    files = {"k.c": source, "made.h": "#define FACTOR 2", ".gitignore": "made.h"}
    repo.commit({**files, "cases.json": case("k.c:twice")})
    outcome = gate(kg)
    assert outcome.code == 2 and "files that git ignores" in outcome.stderr, outcome


@pytest.mark.parametrize("inside", [True, False])
def test_a_prebuilt_library_is_not_compared_with_itself(kg, repo, tmp_path_factory, inside):
    repo.commit({"k.c": c_source(), "cases.json": case("k.c:twice"), ".gitignore": "*.so"})
    made = case(building("libk.so", "k.c", root=kg.root), original="k.c:twice")
    assert kg.gate(kg.write("make.json", made)).code == 0
    library = kg.folder / "libk.so"
    if not inside:
        library = shutil.move(library, tmp_path_factory.mktemp("build"))
    outcome = gate(kg, "--candidate", f"{library}:twice")
    assert outcome.code == 2, outcome
    assert "not built from that revision" in outcome.stderr or "not in a git" in outcome.stderr


def test_a_copy_that_pip_installed_from_the_work_tree_is_refused(kg, repo, tmp_path_factory):
    source = "def twice(x): return x + x"
    repo.commit({"src/mylib.py": source, "cases.json": case("mylib:twice")})
    site = tmp_path_factory.mktemp("environment") / "site-packages"
    kg.write(site / "mylib.py", source)
    kg.write(site / "mylib-1.dist-info/RECORD", "mylib.py,,\n")
    kg.write(
        site / "mylib-1.dist-info/direct_url.json", {"url": kg.folder.as_uri(), "dir_info": {}}
    )
    outcome = gate(kg, env={"PYTHONPATH": str(site)})
    assert outcome.code == 2 and "pip install -e" in outcome.stderr, outcome


@pytest.mark.parametrize("listed", ["data/factor.cl", "data"])
@pytest.mark.parametrize("opened", ['"data/factor.cl"', '__file__, "../data/factor.cl"'])
def test_listed_files_are_the_old_ones_and_count_in_the_digest(kg, repo, listed, opened):
    source = READS_A_FILE.format(opened).replace(").read_text", ").resolve().read_text")
    repo.commit({"k.py": source, "data/factor.cl": "2"})
    outcome = repo.check_edits({"kernel": "k.py:twice", "files": [listed]}, "data/factor.cl", "{}")
    assert "data/factor.cl" in record(outcome)["sources"]


def test_three_dots_mean_the_merge_base(kg, repo):
    repo.commit({"k.c": c_source(), "cases.json": case("k.c:twice")})
    fork = repo.git("rev-parse", "HEAD")
    repo.git("branch", "work")
    repo.commit({"k.c": c_source("3")})
    repo.git("checkout", "-q", "work")
    repo.commit({"notes": ""})
    assert gate(kg).code == 1
    for base in "main...", "main...HEAD":
        outcome = gate(kg, base=base)
        assert (outcome.code, record(outcome, "original")["revision"]) == (0, fork), outcome


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs Git LFS")
def test_only_large_files_that_the_kernel_names_are_fetched(kg, repo):
    repo.git("lfs", "install", "--local")
    repo.git("lfs", "track", "*.bin")
    repo.commit({"k.py": READS_A_FILE.format('"factor.bin"'), "factor.bin": "2", "big.bin": "gone"})
    digest = repo.git("lfs", "ls-files", "--long", "--include", "big.bin").split()[0]
    next((kg.folder / ".git/lfs/objects").rglob(digest)).unlink()
    repo.check_edits({"kernel": "k.py:twice", "files": ["factor.bin"]}, "factor.bin", "{}")


def test_a_shallow_submodule_matters_only_to_a_kernel_that_needs_it(kg, repo, tmp_path_factory):
    library = Repository(kg, tmp_path_factory.mktemp("library"))
    library.commit({"factor.h": "#define FACTOR 2"})
    repo.git("submodule", "add", str(library.folder), "vendor")
    repo.commit({"k.c": c_source(), "needs.c": c_source("FACTOR", '#include "vendor/factor.h"')})
    library.commit({"notes": ""})
    shutil.rmtree(kg.folder / "vendor")
    repo.git("clone", "-q", "--depth=1", library.folder.as_uri(), "vendor")
    assert repo.gate("k.c:twice").code == 0
    outcome = repo.gate("needs.c:twice")
    assert outcome.code == 2 and "git fetch --unshallow" in outcome.stderr, outcome


def test_a_resumed_sweep_follows_a_base_that_has_moved(kg, repo):
    repo.commit({"k.c": c_source(), "cases.json": case("k.c:twice")})
    sweep = ("sweep", "cases.json", "--base", "main", "--no-timing", "--resume", "-o", "night.json")
    assert kg.run(*sweep).code == 0
    assert "resuming: 1 of 1" in kg.run(*sweep).stderr
    repo.commit({"k.c": c_source("3")})
    kg.write("k.c", c_source())
    assert kg.run(*sweep).code == 1
    assert json.loads((kg.folder / "night.json").read_text())["status"] == "failed"
