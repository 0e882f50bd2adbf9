"""Whatever a kernel does to its process is that case's finding, and nothing more."""

import json
import signal
import subprocess

import doubling
import psutil
import pytest
from plugins.misbehaving import case
from waiting import is_gone, wait_until
from zoo.catalog import failures

MISCHIEF = {
    "segfault": ("crash", "SIGSEGV"),
    "abort": ("crash", "SIGABRT"),
    "abort_in_prepare": ("crash", "in prepare"),
    "exit": ("crash", "exit status 0"),
    "close_descriptors": ("crash", ""),
    "hog": ("out_of_memory", "64"),
    "ask_too_much": ("out_of_memory", "workspace"),
    "malloc_too_much": ("out_of_memory", "no room"),
    "fail": ("kernel_error", "the tile is too wide"),
    "refuse": ("kernel_error", "does not support"),
}


@pytest.mark.parametrize("mischief", MISCHIEF)
def test_the_candidate_fails_and_the_run_goes_on(kg, mischief):
    outcome = kg.gate([case("bad", does=mischief), case("good")], "--memory-limit", "64M")
    assert outcome.code == 1, outcome
    bad, good = outcome.report["cases"]
    kind, words = MISCHIEF[mischief]
    (finding,) = failures(bad)
    assert finding["kind"] == kind
    assert words in finding["message"]
    assert good["status"] == "passed"


def test_a_hang_is_a_timeout(kg):
    outcome = kg.gate([case("bad", does="hang", from_call=2), case("good")], "--timeout", "1")
    assert outcome.kinds() == {"timeout"}, outcome
    assert [one["status"] for one in outcome.report["cases"]] == ["failed", "passed"]


def test_an_original_that_crashes_leaves_the_reference_to_judge(kg):
    kg.write("bad.c", "#include <stdlib.h>\nint matmul(const void* call) { abort(); }")
    sides = {"original": "bad.c:matmul", "candidate": "builtin:matmul_tiled"}
    outcome = kg.gate({"op": "matmul", "params": {"m": 3, "n": 4, "k": 5}, **sides})
    assert outcome.code == 0, outcome
    assert outcome.kinds("warning") == {"original_unavailable"}
    assert outcome.case["outputs"]["out"]["candidate_vs_fp64_sample"]["passed"]


def test_what_a_kernel_prints_stays_out_of_the_report(kg):
    outcome = kg.run("gate", kg.write("cases.json", case(does="chatter")), "--no-timing", "-o", "-")
    assert outcome.code == 0, outcome
    assert json.loads(outcome.stdout)["status"] == "passed"
    assert "chatter" in outcome.stderr


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("from_call", [1, 50], ids=["validating", "timing"])
def test_no_worker_or_child_of_one_outlives_the_driver(kg, ending, from_call):
    pid_file = kg.folder / "pids"
    cases = kg.write("cases.json", case(does="hang", from_call=from_call, pid_file=str(pid_file)))
    with subprocess.Popen([kg.binary, "gate", cases], env=kg.env) as driver:
        wait_until(lambda: pid_file.exists() and pid_file.read_text().endswith("\n"))
        workers = [child.pid for child in psutil.Process(driver.pid).children()]
        driver.send_signal(ending)
    assert len(workers) >= 2
    wait_until(lambda: all(map(is_gone, [*workers, *map(int, pid_file.read_text().split())])))


def test_an_exception_that_leaves_a_kernels_own_thread_is_named(kg):
    kg.write(
        "k.cpp",
        """#include <kernelgate/kernel.h>
        #include <new>
        #include <thread>
        KG_EXPORT int twice(const kg_call*) {
          std::thread([] { throw std::bad_alloc(); }).join();
          return 0;
        }""",
    )
    outcome = kg.gate(doubling.case({"kernel": "k.cpp:twice", "flags": ["-pthread"]}))
    assert outcome.kinds() == {"out_of_memory"}
