"""--sanitize on the CPU, and libraries that the user has built with AddressSanitizer."""

import shutil

import pytest


@pytest.fixture(autouse=True)
def plain_worker(kg):
    if kg.sanitized:
        pytest.skip("this worker has a sanitizer's runtime of its own")


@pytest.fixture(params=["cc", "clang"])
def compiler(request):
    if not shutil.which(request.param):
        pytest.skip("no clang")
    return request.param


def only_finding(outcome):
    assert outcome.code == 1, outcome
    (finding,) = outcome.case["findings"]
    return finding


@pytest.mark.parametrize(
    ("kernel", "kind", "words", "comment"),
    [
        ("overreads", "out_of_bounds", "read of 4 bytes goes past the end of x", "overread"),
        ("underreads", "out_of_bounds", "before the start of x", "underread"),
        ("overreads_workspace", "out_of_bounds", "end of the workspace", "workspace overread"),
        ("overreads_on_large_values", "out_of_bounds", "times as large", "rare overread"),
        ("overruns_an_array", "out_of_bounds", "index 4", "array overread"),
        ("frees_early", "undefined_behaviour", "on release", "late use"),
        ("overflows", "undefined_behaviour", "signed integer overflow", "overflow"),
    ],
)
def test_a_fault_that_no_result_shows_gets_its_line(kg, twice, place, kernel, kind, words, comment):
    case = twice(f"faults.c:{kernel}")
    assert kg.gate(case).code == 0
    finding = only_finding(kg.gate(case, "--sanitize"))
    assert (finding["kind"], finding["stage"]) == (kind, "sanitize")
    assert words in finding["message"]
    assert f"at {place('faults.c', comment)}" in finding["message"]


def test_a_use_after_free_has_all_three_lines(kg, twice, place, compiler):
    outcome = kg.gate(twice("faults.c:uses_after_free"), "--sanitize", env={"CC": compiler})
    lines = only_finding(outcome)["message"].splitlines()
    assert "heap-use-after-free" in lines[0]
    assert [line.split()[-1] for line in lines[2::2]] == [
        place("faults.c", comment) for comment in ("use after free", "release", "allocation")
    ]


def test_an_overflow_on_a_probe_warns_and_hides_nothing(kg, twice, compiler):
    def gate(kernel):
        outcome = kg.gate(twice(f"faults.c:{kernel}"), "--sanitize", env={"CC": compiler})
        return outcome.code, outcome.kinds(), outcome.kinds("warning")

    assert gate("overflows_on_large_values") == (0, set(), {"undefined_behaviour"})
    assert gate("overflows_and_overreads") == (1, {"out_of_bounds"}, {"undefined_behaviour"})


def test_a_right_kernel_passes_with_its_buffers_aligned(kg, twice):
    outcome = kg.gate(twice("faults.c:needs_alignment"), "--sanitize")
    assert (outcome.code, outcome.case["findings"]) == (0, []), outcome
    assert len(outcome.report["kernels"]) == 3


def test_whole_vectors_past_the_end_of_a_ragged_tensor_fail(kg):
    values = kg.root / "tests/oracle/values.c"
    case = {
        "op": "custom",
        "tensors": {"x": {"shape": [1001]}, "out": {"shape": [1001], "role": "output"}},
        "reference": f"{values}:relu_reference",
        "candidate": f"{values}:relu_reads_past_the_end",
    }
    assert kg.gate(case).code == 0
    assert only_finding(kg.gate(case, "--sanitize"))["kind"] == "out_of_bounds"


def test_neighbours_are_sanitized_too(kg, twice, place):
    case = twice("faults.c:overreads_odd_counts", params={"rows": 1, "cols": 8})
    assert kg.gate(case, "--sanitize").code == 0
    finding = only_finding(kg.gate(case, "--sanitize", "--neighbour", "cols=9"))
    assert place("faults.c", "pair overread") in finding["message"]


def test_a_kernels_flags_can_turn_a_check_off(kg, twice):
    kernel = {"kernel": "faults.c:overflows", "flags": ["-fno-sanitize=signed-integer-overflow"]}
    assert kg.gate(twice(kernel), "--sanitize").code == 0


def test_a_library_built_with_asan_needs_no_preloading(kg, twice, place, build_library, compiler):
    build_library("-fsanitize=address", compiler=compiler)
    assert kg.gate(twice("libfaults.so:plain")).code == 0
    finding = only_finding(kg.gate(twice("libfaults.so:uses_after_free")))
    assert place("faults.c", "use after free") in finding["message"]
    finding = only_finding(kg.gate(twice("libfaults.so:overreads"), "--sanitize"))
    assert place("faults.c", "overread") in finding["message"]


def test_nor_does_one_that_a_kernel_links_or_python_opens(kg, twice, build_library):
    build_library("-fsanitize=address")
    kg.write("shim.c", "int plain(const void*);\nint shim(const void* c) { return plain(c); }")
    linked = {"kernel": "shim.c:shim", "flags": ["-lfaults"], "path": ["."]}
    assert kg.gate(twice(linked)).code == 0
    kg.write("opens.py", "import ctypes\nctypes.CDLL('./libfaults.so')\ndef f(x): return 2 * x")
    outcome = kg.gate(twice("opens.py:f"))
    assert outcome.code == 0, outcome


@pytest.mark.parametrize("kernel", ["faults.py:plain", "libfaults.so:plain"])
def test_a_kernel_that_is_not_instrumented_is_not_passed_as_sanitized(
    kg, twice, build_library, kernel
):
    build_library()
    outcome = kg.gate(twice(kernel), "--sanitize")
    assert outcome.code == 3
    assert "only C and C++ sources" in outcome.case["skip_reason"]


@pytest.mark.parametrize(
    ("build", "flags", "code"),
    [
        ("cc -c -fPIC {} faults.c && ar rc libfaults.a faults.o", "libfaults.a", 3),
        ("cc -c -fPIC {} faults.c", "faults.o", 3),
        ("cc -shared -fPIC {} faults.c -o libfaults.so", "-L. -lfaults", 3),
        ("cc -shared -fPIC -fsanitize=address {} faults.c -o libfaults.so", "-L. -lfaults", 1),
        ("true", "faults.c", 1),
    ],
)
def test_nor_is_an_adapter_for_code_that_is_not(kg, twice, build, flags, code):
    kg.write("shim.c", "int overreads(const void*);\nint f(const void* c) { return overreads(c); }")
    build = build.format(f"-I{kg.build}/lib/kernelgate/include")
    outcome = kg.gate(twice({"kernel": "shim.c:f", "build": build, "flags": flags}), "--sanitize")
    assert outcome.code == code, outcome
    assert ("cannot check the code in" in outcome.stdout) == (code == 3)
