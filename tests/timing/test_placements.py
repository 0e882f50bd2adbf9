"""Each placement has a speed of its own, and the interval must cover that."""

import json
import os

import pytest
from placements import placement_ratios
from plugins.placed import case
from repository import Repository

LUCKY = {"us": 200, "luck_us": 200}


def test_the_luck_of_a_process_is_no_verdict(kg):
    # One pair of processes would differ by over 2% nine times in ten.
    cases = [
        case(LUCKY | {"luck_seed": i}, LUCKY | {"luck_seed": 100 + i}, name=f"case{i}")
        for i in range(8)
    ]
    outcome = kg.gate(cases, "--time-budget", "0.5", timing=True)
    for result in outcome.report["cases"]:
        assert result["timing"]["verdict"] in ("same", "inconclusive"), outcome


@pytest.mark.parametrize(("us", "verdict"), [(320, "slower"), (80, "faster")])
def test_a_difference_within_that_luck_is_found(kg, us, verdict):
    cases = case(LUCKY | {"us": us, "luck_seed": 1}, LUCKY)
    outcome = kg.gate(cases, "--time-budget", "60", timing=True)
    assert outcome.case["timing"]["verdict"] == verdict, outcome


def test_each_placement_has_its_own_process_and_offsets(kg):
    log = kg.folder / "log"
    cases = case(LUCKY | {"log": str(log)}, LUCKY)
    timing = kg.gate(cases, "--time-budget", "2", timing=True).case["timing"]
    pids, *addresses = zip(*map(str.split, log.read_text().splitlines()), strict=True)
    assert len(set(pids)) == len(placement_ratios(timing)) >= 11
    offsets = [{int(address, 16) % 4096 for address in column} for column in addresses]
    assert all(len(column) > 2 for column in offsets)
    assert all(offset % 256 == 0 for column in offsets[2:] for offset in column)


@pytest.mark.parametrize(("us", "calls"), [(300, 12), (300, 25), (20, 100), (10_000, 6)])
def test_a_kernel_that_tunes_itself_is_timed_tuned(kg, us, calls):
    cases = case({"us": us, "cold_calls": calls}, {"us": 3 * us}, probes=us > 1000)
    budget = "4" if us > 1000 else "20"
    timing = kg.gate(cases, "--time-budget", budget, timing=True).case["timing"]
    assert timing["speedup"] > 2


def test_a_prepare_that_works_only_once_gets_a_fresh_worker(kg):
    source = "done = []\n\ndef copy_prepare():\n    assert not done\n    done.append(1)\n\n"
    kg.write("k.py", source + "def copy(x):\n    return x + 0\n")
    outcome = kg.gate(case({}, {}, "k.py:copy"), "--time-budget", "1", timing=True)
    assert outcome.code == 0 and "timing" in outcome.case, outcome


def test_a_costly_prepare_gets_few_placements_and_a_wide_interval(kg):
    cases = case({"us": 300, "prepare_us": 400_000}, {"us": 306})
    outcome = kg.gate(cases, "--time-budget", "0.7", timing=True)
    timing = outcome.case["timing"]
    low, high = timing["speedup_interval"]
    assert outcome.code == 0 and len(placement_ratios(timing)) < 5, outcome
    assert low < 0.7 and high > 1.4


@pytest.mark.parametrize("timing", [True, False])
def test_the_same_code_is_unchanged_whatever_its_times(kg, timing):
    wild = {"us": 10, "luck_us": 3000}
    outcome = kg.gate(case(wild, wild), "--max-slowdown", "0", timing=timing)
    assert (outcome.code, outcome.kinds("warning")) == (0, {"same_kernel"}), outcome
    assert outcome.case["unchanged"] and "1 unchanged" in outcome.stdout
    if timing:
        assert outcome.case["timing"]["verdict"] == "same"
        assert kg.run("verify", "report.json").code == 0


def test_one_file_over_two_installed_versions_is_not_unchanged(kg):
    kg.write("k.py", "import pace\n\ndef copy(x):\n    pace.wait()\n    return x + 0\n")
    cases = case({}, {}, "k.py:copy")
    for side, seconds in (("candidate", 0.004), ("original", 0.001)):
        source = f"import time\n\ndef wait():\n    time.sleep({seconds})\n"
        kg.write(f"{side}/site-packages/pace/__init__.py", source)
        cases[side]["path"] = f"{side}/site-packages"
    outcome = kg.gate(cases, "--time-budget", "60", timing=True)
    assert (outcome.case["unchanged"], outcome.kinds()) == (False, {"slower"}), outcome


def test_an_untouched_kernel_under_base_gets_no_annotation(kg):
    cases = case({}, {}, "k.py:copy")
    del cases["original"]
    source = "def copy(x):\n    return x + 0\n"
    Repository(kg).commit({"k.py": source, "cases.json": json.dumps(cases)})
    outcome = kg.gate(cases, "--base", "main", timing=True, env={"GITHUB_ACTIONS": "true"})
    assert (outcome.code, outcome.case["findings"]) == (0, []), outcome
    assert "unchanged" in outcome.stdout and "::" not in outcome.stdout + outcome.stderr
    assert kg.gate(cases, "--base", "main", "--fail-on", "same_kernel").code == 1


PYTHON = """
import mmap
import os
import random
import struct
import time

import numpy as np

memory = mmap.mmap(-1, 1 << 20, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
memory.madvise(mmap.MADV_NOHUGEPAGE)
table = np.frombuffer(memory, np.uint8)
table[:] = 1


def page_of(array):
    with open("/proc/self/pagemap", "rb", buffering=0) as pages:
        pages.seek((array.ctypes.data + array.nbytes // 2) // mmap.PAGESIZE * 8)
        return struct.unpack("Q", pages.read(8))[0] % (1 << 55)


def copy_prepare(log):
    with open(log, "a") as file:
        print(os.getpid(), page_of(table), file=file)
    return random.uniform(2e-4, 4e-4)


def copy(x, state, log):
    end = time.perf_counter() + state
    table[::1024].max()
    while time.perf_counter() < end:
        pass
    return x + 0
"""


@pytest.fixture
def python_log(kg):
    kg.write("k.py", PYTHON)
    cases = case({"log": "ours"}, {"log": "theirs"}, "k.py:copy")
    timing = kg.gate(cases, "--time-budget", "2", timing=True).case["timing"]
    lines = (kg.folder / "ours").read_text().splitlines()
    assert len(lines) > len(placement_ratios(timing)) >= 6
    return tuple(zip(*map(str.split, lines), strict=True))


def test_a_python_kernel_is_placed_anew_without_importing_again(python_log):
    pids, _ = python_log
    assert len(set(pids)) <= 2


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to be told the physical pages")
def test_what_a_python_module_keeps_gets_new_pages(python_log):
    _, pages = python_log
    if set(pages) == {"0"}:
        pytest.skip("this container hides physical pages")
    assert len(set(pages)) > 2


def test_a_narrow_verdict_on_python_rests_on_two_pairs_of_workers(kg):
    kg.write(
        "k.py",
        PYTHON.replace("random.uniform(2e-4, 4e-4)", '2e-3 * (1.06 if log == "ours" else 1)'),
    )
    cases = case({"log": "ours"}, {"log": "theirs"}, "k.py:copy")
    outcome = kg.gate(cases, "--time-budget", "60", timing=True)
    assert outcome.kinds() == {"slower"}, outcome
    assert len({line.split()[0] for line in (kg.folder / "ours").read_text().splitlines()}) == 2
