"""A case answers for its own kernel, whatever an earlier one has left in the worker."""

import platform
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("leaves.c")


def case(name, symbol, size=64, **params):
    return {
        "name": name,
        "op": "custom",
        "params": params,
        "candidate": f"{SOURCE}:{symbol}",
        "reference": "third.py:third",
        "probes": False,
        "tensors": {"x": {"shape": [size]}, "out": {"shape": [size], "role": "output"}},
    }


@pytest.fixture(autouse=True)
def reference(kg):
    kg.write("third.py", "def third(x): return x / 3")


def messages(result):
    return [each["message"] for each in result["findings"] if each["kind"] == "leftover_state"]


@pytest.mark.parametrize(
    ("leaves", "named"),
    [
        ("rounding", "rounding mode"),
        ("flush", "flush-to-zero"),
        ("trap", "traps"),
        ("timer", "timer"),
        ("posix_timer", "timer"),
    ],
)
def test_a_changed_mode_or_a_timer_is_named_at_once(kg, leaves, named):
    if leaves in ("flush", "trap") and platform.machine() != "x86_64":
        pytest.skip("the kernel sets an x86 register")
    outcome = kg.gate([case("first", "culprit", leaves=leaves), case("next", "victim")])
    first, following = outcome.report["cases"]
    assert outcome.code == 0 and following["findings"] == [], outcome
    assert named in messages(first)[0]


@pytest.mark.parametrize("leaves", ["thread", "memory", "descriptors"])
def test_a_failure_is_tried_again_and_the_culprit_named(kg, leaves):
    if leaves == "memory" and kg.sanitized:
        pytest.skip("a sanitizer's allocator keeps what is freed")
    if leaves == "descriptors" and kg.sanitized:
        pytest.skip("UBSan opens a pipe to check an object's type, and blames it if that fails")
    # Loading another kernel starts the count of memory afresh.
    victim = "culprit" if leaves == "memory" else "victim"
    cases = [case("first", "culprit", leaves=leaves), case("next", victim)]
    outcome = kg.gate(cases, "--memory-limit", "100M")
    assert outcome.code == 0, outcome
    (message,) = messages(outcome.report["cases"][1])
    assert "case first (" in message and leaves in message


def test_a_leak_at_every_call_is_named_without_a_victim(kg):
    outcome = kg.gate(case("leaky", "leaks_each_call") | {"probes": True})
    assert outcome.code == 0 and "descriptors" in messages(outcome.case)[0], outcome


def test_what_a_kernel_keeps_from_an_earlier_case_is_its_own_fault(kg):
    outcome = kg.gate([case("first", "keeps_its_size"), case("next", "keeps_its_size", size=32)])
    assert (outcome.code, outcome.kinds()) == (1, {"mismatch"}), outcome
    assert "did not happen again in a fresh worker" in outcome.stdout


def test_memory_that_it_keeps_does_not_excuse_its_crash(kg):
    cases = [case(f"of_{size}", "keeps_a_large_table", size) for size in (64, 2)]
    outcome = kg.gate(cases)
    assert (outcome.code, outcome.kinds()) == (1, {"crash"}), outcome


def test_anothers_idle_thread_does_not_excuse_what_it_keeps(kg):
    cases = [case(f"of_{size}", "keeps_its_size", size) for size in (64, 32)]
    outcome = kg.gate([case("first", "culprit", leaves="thread"), *cases])
    assert (outcome.code, outcome.kinds()) == (1, {"mismatch"}), outcome
