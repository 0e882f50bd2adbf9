"""What is too big is refused or skipped before any memory goes to it."""

import json
import re
import resource
import subprocess

import pytest
from suite.test_bad_case_files import BEYOND_LIMITS

SMALL = {"name": "small", "op": "matmul", "params": {"m": 2, "n": 2, "k": 2}}
BUILTIN = ("--candidate", "builtin:matmul_simple")


def run_within(kg, megabytes, *arguments):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20, megabytes << 20))

    if kg.sanitized:
        pytest.skip("a sanitizer needs terabytes of address space")
    options = {"cwd": kg.folder, "env": kg.env, "capture_output": True, "text": True}
    return subprocess.run([kg.binary, *arguments], preexec_fn=limit, check=False, **options)


def test_a_case_past_a_limit_is_refused_without_allocating(kg):
    for content, _, cause in BEYOND_LIMITS:
        refused = run_within(kg, 64, "gate", kg.write("bad.json", content), *BUILTIN)
        assert refused.returncode == 2
        assert cause in refused.stderr


@pytest.mark.parametrize("command", ["gate", "show", "merge"])
def test_a_file_past_a_limit_is_refused_without_allocating(kg, command):
    with (kg.folder / "huge.json").open("wb") as file:
        file.truncate(2**36)
    for path in ("huge.json", kg.write("deep.json", "[" * 100_000)):
        refused = run_within(kg, 64, command, path)
        assert refused.returncode == 2
        assert "limit" in refused.stderr


@pytest.mark.parametrize(
    "big",
    [
        {"params": {"m": 2**18, "n": 2**18, "k": 2**18}},
        # 256 MiB of elements, each on a page of its own.
        {"params": {"m": 2**26, "n": 0, "k": 1}, "tensors": {"a": {"strides": [4000, 1]}}},
    ],
)
def test_a_case_too_big_for_the_machine_is_skipped_with_the_figure(kg, big):
    gated = kg.gate([{"op": "matmul", **big}, SMALL], *BUILTIN)
    assert gated.code == 3, gated
    assert [case["status"] for case in gated.report["cases"]] == ["skipped", "passed"]
    assert re.search(r"needs about [\d.]+ TiB of memory, and [\d.]+ \w+ is available", gated.stdout)


def test_a_case_too_big_for_ulimit_is_skipped_and_blames_no_kernel(kg):
    big = {"op": "matmul", "params": {"m": 2**13, "n": 1, "k": 2**13}}
    cases = kg.write("cases.json", [big, SMALL])
    gated = run_within(kg, 500, "gate", cases, *BUILTIN, "--no-timing", "--threads", "1", "-o", "-")
    assert gated.returncode == 3, gated.stderr
    skipped, passed = json.loads(gated.stdout)["cases"]
    assert (skipped["status"], passed["status"]) == ("skipped", "passed")
    assert "GiB" in skipped["skip_reason"]
