"""What a gate says of a kernel that dies, raises or prints."""

import shutil

import pytest


def failure(outcome):
    assert outcome.code == 1, outcome
    return outcome.case["findings"][0]


def frames(finding):
    return [line.strip() for line in finding["message"].splitlines() if line.startswith("  ")]


@pytest.mark.parametrize("compiler", ["cc", "clang"])
def test_a_crash_names_its_line_and_the_call_that_was_inlined(kg, twice, place, compiler):
    if not shutil.which(compiler):
        pytest.skip("no clang")
    finding = failure(kg.gate(twice("faults.c:crashes"), env={"CC": compiler}))
    assert finding["kind"] == "crash"
    assert frames(finding) == [
        f"store_nowhere at {place('faults.c', 'null store')}",
        f"crashes at {place('faults.c', 'inlined call')}",
    ]


@pytest.mark.parametrize(
    ("kernel", "kind", "comment"),
    [
        ("crashes_in_threads", "crash", "thread store"),
        ("asserts", "crash", "assertion"),
        ("calls_nothing", "crash", "null call"),
        ("hangs_in_a_thread", "timeout", "thread loop"),
        ("uses_an_old_name", "kernel_error", "old name"),
    ],
)
def test_every_kind_of_death_has_a_backtrace(kg, twice, place, kernel, kind, comment):
    limit = ("--compile-timeout", 5) if kind == "timeout" else ()
    finding = failure(kg.gate(twice(f"faults.c:{kernel}"), *limit))
    assert finding["kind"] == kind
    assert frames(finding)[-1].endswith(place("faults.c", comment)), finding


def test_a_library_without_debugging_information_still_names_its_functions(
    kg, twice, build_library
):
    build_library("-g0", "-O2")
    assert frames(failure(kg.gate(twice("libfaults.so:crashes")))) == ["crashes in libfaults.so"]


def test_a_crash_under_python_has_both_languages_frames(kg, twice, place, build_library):
    build_library("-O2")
    assert frames(failure(kg.gate(twice("faults.py:calls_c"))))[1:] == [
        f"crashes at {place('faults.c', 'inlined call')}",
        f"calls_c at {place('faults.py', 'foreign call')}",
    ]
    finding = failure(kg.gate(twice("faults.py:crashes")))
    assert frames(finding)[-1] == f"crashes at {place('faults.py', 'null read')}"


def test_a_traceback_has_the_users_frames_once_for_all_cases(kg, twice, line_of):
    cases = twice("faults.py:raises", params={"rows": 3}, matrix={"cols": [5, 6, 7]})
    outcome = kg.gate(cases, "--markdown", "report.md")
    for case in outcome.report["cases"]:
        files = [line for line in frames(case["findings"][0]) if line.startswith("File")]
        assert [line.split()[-1] for line in files[:2]] == ["raises", "reshaped"]
        assert len(files) == 3 and "numpy" in files[2]
    for text in (outcome.stdout, (kg.folder / "report.md").read_text()):
        assert text.count(f"line {line_of('faults.py', 'bad shape')}, in reshaped") == 1
        assert text.count("as for twice[cols=5]") == 2
        assert all(f"(3,{cols})" in text for cols in (5, 6, 7))


@pytest.mark.parametrize("kernel", ["uses_an_old_name", "checks_an_old_name"])
def test_a_renamed_tensor_is_named(kg, twice, kernel):
    finding = failure(kg.gate(twice(f"faults.c:{kernel}")))
    assert finding["kind"] == "kernel_error" and "SIGSEGV" not in finding["message"]
    assert '"input", which the case does not have; it has x, out' in finding["message"]


def test_dying_of_a_renamed_tensor_is_no_refusal(kg, twice):
    case = twice("faults.c:uses_an_old_name", expect="error", original=None)
    assert kg.gate(case).kinds() == {"kernel_error"}


def test_what_a_kernel_prints_has_its_side_and_case(kg, twice):
    cases = twice("faults.c:prints", original="faults.py:prints", probes=False)
    outcome = kg.gate(cases | {"params": {"rows": 1}, "matrix": {"cols": [2, 3]}})
    assert set(outcome.stderr.splitlines()) == {
        f"[{side} twice[cols={cols}]] {text}"
        for cols in (2, 3)
        for side, text in (
            ("candidate", f"count {cols}"),
            ("candidate", "with no end"),
            ("original", f"count {cols}"),
        )
    }
