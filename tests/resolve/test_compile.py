"""Kernels compiled on demand, and shared libraries."""

import os
import shutil
import stat
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from doubling import c_source, case, record

WITH_HEADER = c_source("FACTOR", '#include "factor.h"')
WITH_FUNCTION = c_source("factor()", "float factor(void);")


@pytest.fixture
def gate(kg):
    kg.write("right.c", c_source())
    return lambda candidate, **options: kg.gate(
        case(candidate, original="right.c:twice"), **options
    )


def cc(kg, *arguments):
    include = f"-I{kg.root}/src/abi"
    subprocess.run(["cc", "-fPIC", include, *arguments], cwd=kg.folder, check=True)


@pytest.mark.parametrize("file", ["k.c", "k.cpp", "k.cc", "k.cxx", "é #$/a:b@c, d.c"])
def test_compiles_by_any_name(kg, gate, file):
    kg.write(file, WITH_HEADER)
    kg.write(Path(file).with_name("factor.h"), "#define FACTOR 2")
    outcome = gate(f"{file}:twice")
    assert outcome.code == 0, outcome
    assert set(record(outcome)["sources"]) == {file, str(Path(file).with_name("factor.h"))}


def test_an_edit_that_keeps_size_and_time_recompiles(kg, gate):
    kg.write("k.c", WITH_HEADER)
    header = kg.write("factor.h", "#define FACTOR 2")
    before = header.stat()
    assert gate("k.c:twice").code == 0
    header.write_text("#define FACTOR 3")
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert gate("k.c:twice").code == 1


def test_a_new_header_that_hides_the_old_one_recompiles(kg, gate):
    kg.write("k.c", WITH_HEADER)
    kg.write("include/factor.h", "#define FACTOR 2")
    kernel = {"kernel": "k.c:twice", "flags": ["-Iinclude"]}
    assert gate(kernel).code == 0
    kg.write("factor.h", "#define FACTOR 3")
    assert gate(kernel).code == 1


@pytest.mark.parametrize("flags", [["factor.c"], ["-lfactor", "-L."], ["libfactor.a"]])
def test_a_change_to_another_linked_file_recompiles(kg, gate, flags):
    kg.write("k.c", WITH_FUNCTION)
    for factor, code in (2, 0), (3, 1):
        kg.write("factor.c", f"float factor(void) {{ return {factor}; }}")
        cc(kg, "-c", "factor.c")
        subprocess.run(["ar", "rcs", "libfactor.a", "factor.o"], cwd=kg.folder, check=True)
        assert gate({"kernel": "k.c:twice", "flags": flags}).code == code


ASSEMBLY = ".section .rodata\n.globl factor\n.hidden factor\nfactor: .float {}\n"
OPTIONAL = '#if __has_include("new.h")\n#define FACTOR 3\n#else\n#define FACTOR 2\n#endif'
# The kernel, its flags, and the files that make it right and then wrong.
EDITS = {
    "-MMD": (WITH_HEADER, ["-MMD"], {"factor.h": "#define FACTOR 2"}, {"k.c": c_source("3")}),
    "assembly": (
        c_source("factor", "extern const float factor;"),
        ["factor.s"],
        {"factor.s": ASSEMBLY.format(2)},
        {"factor.s": ASSEMBLY.format(3)},
    ),
    "options": (c_source("F"), ["@opts"], {"opts": "-DF=2"}, {"opts": "-DF=3"}),
    "__has_include": (c_source("FACTOR", OPTIONAL), [], {}, {"new.h": ""}),
    "hidden header": (
        WITH_HEADER,
        ["-Ia", "-Ib"],
        {"a/other.h": "", "b/factor.h": "#define FACTOR 2"},
        {"a/factor.h": "#define FACTOR 3"},
    ),
}
NEEDS_CCACHE = pytest.mark.skipif(not shutil.which("ccache"), reason="needs ccache")


@pytest.mark.parametrize("compiler", ["cc", pytest.param("ccache cc", marks=NEEDS_CCACHE)])
@pytest.mark.parametrize("edit", EDITS)
def test_whatever_the_compiler_reads_is_read_again(kg, gate, edit, compiler):
    source, flags, right, wrong = EDITS[edit]
    kg.write("k.c", source)
    env = {"CC": compiler, "CCACHE_DIR": str(kg.folder / "ccache")}
    for files, code in (right, 0), (wrong, 1):
        for name, text in files.items():
            kg.write(name, text)
        outcome = gate({"kernel": "k.c:twice", "flags": flags}, env=env)
        assert outcome.code == code, outcome


def test_a_new_library_earlier_in_the_search_is_linked(kg, gate):
    kg.write("k.c", WITH_FUNCTION)
    for folder, factor, code in ("b", 2, 0), ("a", 3, 1):
        source = kg.write(f"{folder}/factor.c", f"float factor(void) {{ return {factor}; }}")
        cc(kg, "-shared", source, "-o", f"{folder}/libfactor.so")
        assert gate({"kernel": "k.c:twice", "flags": "-La -Lb -lfactor"}).code == code


@pytest.mark.parametrize("reader", ["wrapper", "build"])
def test_an_inherited_variable_reaches_the_build_each_time(kg, gate, reader):
    kg.write("k.c", c_source("F"))
    wrapper = kg.write("my cc", '#!/bin/sh\nexec cc -DF=$FACTOR "$@"\n')
    wrapper.chmod(0o755)
    build = f"cc -DF=$FACTOR -shared -fPIC -I{kg.root}/src/abi k.c -o libk.so"
    kernel = "k.c:twice" if reader == "wrapper" else {"kernel": "./libk.so:twice", "build": build}
    for factor, code in ("2", 0), ("3", 1):
        assert gate(kernel, env={"CC": str(wrapper), "FACTOR": factor}).code == code


@NEEDS_CCACHE
def test_ccache_spares_the_second_compilation(kg, gate):
    env = {"CC": "ccache cc", "CCACHE_DIR": str(kg.folder / "ccache")}
    for _ in range(2):
        assert gate("right.c:twice", env=env).code == 0
    printed = subprocess.check_output(["ccache", "--print-stats"], env={**kg.env, **env}, text=True)
    counts = dict(map(str.split, printed.splitlines()))
    assert (counts["cache_miss"], counts["preprocessed_cache_hit"]) == ("1", "1")


@pytest.mark.parametrize("folder", ["project", "prefix/project"])
def test_a_wrapped_compilers_sysroot_is_for_linking_only(kg, gate, folder):
    """As with conda's compiler behind nvcc or ccache."""
    kg.write("prefix/include/factor.h", "#define FACTOR 2")
    kg.write("prefix/lib/gcc/15/include/built_in.h", "")
    kg.write("prefix/sysroot/libc.so.6", "not this machine's")
    cc(kg, "-shared", kg.write("empty.c", ""), "-o", "prefix/sysroot/libempty.so")
    prefix = kg.folder / "prefix"
    own = f"-I{prefix}/include -include {prefix}/lib/gcc/15/include/built_in.h"
    libraries = f"-Wl,--as-needed -L{prefix}/sysroot -lempty"
    compiler = kg.write("wrapper", f'#!/bin/sh\nexec cc {own} "$@" {libraries}\n')
    compiler.chmod(0o755)
    kg.write(f"{folder}/k.c", WITH_HEADER)
    outcome = gate(f"{folder}/k.c:twice", env={"CC": str(compiler)})
    assert outcome.code == 0, outcome
    # Inside the prefix, the compiler's files cannot be told from the kernel's.
    assert (list(record(outcome)["sources"]) == [f"{folder}/k.c"]) == (folder == "project")


@pytest.mark.skipif(not shutil.which("clang"), reason="needs clang")
def test_the_compiler_may_be_clang_with_options(kg, gate):
    kg.write("k.c", c_source("FACTOR"))
    outcome = gate({"kernel": "k.c:twice", "flags": ["-Werror"]}, env={"CC": "clang -DFACTOR=2"})
    assert outcome.code == 0, outcome
    assert "clang" in record(outcome)["compiler"]


def test_openmp_libm_and_a_name_that_libc_also_has(kg, gate):
    preamble = "#include <math.h>\n#include <omp.h>\nfloat step(float x) { return cbrtf(x); }"
    kg.write("k.c", c_source("step(8 * omp_get_num_threads())", preamble))
    outcome = gate({"kernel": "k.c:twice", "flags": ["-fopenmp", "-O0"]})
    assert outcome.code == 0, outcome


def test_path_finds_headers_and_libraries(kg, gate):
    kg.write("k.c", WITH_HEADER)
    kg.write("a:b/factor.h", "float factor(void);\n#define FACTOR factor()")
    digests = set()
    for factor, code in (2, 0), (3, 1):
        kg.write("factor.c", f"float factor(void) {{ return {factor}; }}")
        cc(kg, "-shared", "factor.c", "-o", "a:b/libfactor.so")
        outcome = gate({"kernel": "k.c:twice", "path": ["a:b"], "flags": ["-lfactor"]})
        assert outcome.code == code, outcome
        digests.add(record(outcome)["sha256"])
    assert len(digests) == 2


def test_a_library_by_path_by_bare_name_and_by_its_build(kg, gate):
    build = f"mkdir lib && cc -shared -fPIC -I{kg.root}/src/abi right.c -o lib/libk.so.1"
    assert gate({"kernel": "lib/libk.so.1:twice", "build": build}).code == 0
    assert gate({"kernel": "libk.so.1:twice", "path": ["lib"]}).code == 0
    assert gate("libk.so.1:twice", env={"LD_LIBRARY_PATH": str(kg.folder / "lib")}).code == 0


def test_same_kernel_means_the_same_code(kg, gate):
    kg.write("elsewhere/copy.c", c_source(preamble="/* only a comment */"))
    kg.write("other.c", c_source("factor", "volatile float factor = 2;"))
    assert "same_kernel" in gate("elsewhere/copy.c:twice").kinds("warning")
    assert "same_kernel" not in gate("other.c:twice").kinds("warning")


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        ("typo.c:twice", "undeclared_name"),
        ("unlinked.c:twice", "factor"),
        ("right.c:thrice", "twice"),
        ("rihgt.c:twice", "right.c"),
        ("right.c", "FILE:FUNCTION"),
        ("right.c:twice@", "revision"),
        ("src/right.f90:twice", ".cpp"),
        ("text.so:twice", "text.so"),
        ("libnowhere.so:twice", "does not exist"),
        ("builtin:matmul_simpel", "matmul_simple"),
        ({"kernel": "right.c:twice", "build": "echo no $((6 * 7)); false"}, "no 42"),
        ({"kernel": "right.c:twice", "env": {"CC": "no-such-cc"}}, "no-such-cc"),
    ],
)
def test_a_kernel_that_does_not_load_exits_2(kg, gate, kernel, words):
    kg.write("typo.c", c_source("undeclared_name"))
    kg.write("unlinked.c", WITH_FUNCTION)
    kg.write("text.so", "not a library")
    outcome = gate(kernel)
    assert outcome.code == 2, outcome
    assert words in outcome.stderr


def test_a_slow_build_times_out(kg):
    kg.write("k.c", c_source())
    slow = case({"kernel": "k.c:twice", "build": "sleep 600"}, original="k.c:twice")
    outcome = kg.gate(slow, "--compile-timeout", "0.3")
    assert outcome.code == 2
    assert "--compile-timeout" in outcome.stderr


def test_a_build_dies_with_the_driver(kg):
    os.mkfifo(kg.folder / "alive")
    build = "(echo started; exec sleep 600) > alive & wait"
    cases = kg.write("cases.json", case({"kernel": "k.c:twice", "build": build}))
    driver = subprocess.Popen([kg.binary, "gate", cases], env=kg.env)
    with (kg.folder / "alive").open() as alive:
        assert alive.readline() == "started\n"
        driver.kill()
        driver.wait()
        assert alive.read() == ""  # the end of the file: its last writer has gone


def test_runs_at_once_share_a_private_cache(kg):
    kg.write("k.c", c_source())
    cases = kg.write("cases.json", case("k.c:twice", original="k.c:twice"))
    cache = kg.folder / "cache/kernelgate"
    abandoned = cache / "compiled/abandoned"
    abandoned.mkdir(parents=True)
    os.utime(abandoned, (time.time() - 40 * 86400,) * 2)

    def run(_):
        return kg.run("gate", cases, "--no-timing", env={"XDG_CACHE_HOME": str(cache.parent)}).code

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(4))) == [0] * 4
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700
    assert not list(cache.rglob("*.so"))
    assert not abandoned.exists()
