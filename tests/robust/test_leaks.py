"""Short forms of tests/bench/leaks.py, which runs 10,000 cases."""

from robust.census import growth, run_many


def test_many_cases_and_crashes_leave_nothing_behind(kg):
    outcome, left = run_many(kg, 400, crash_every=10)
    assert (outcome.code, outcome.kinds(), left) == (1, {"crash"}, set()), outcome
    for process in ("driver", "worker"):
        assert growth(outcome.report, process, "descriptors") == 0
    if not kg.sanitized:  # whose allocator holds on to what is freed
        assert growth(outcome.report, "worker", "kilobytes") < 256
        assert growth(outcome.report, "worker", "mappings") < 10
        assert growth(outcome.report, "driver", "mappings") < 10


def test_timing_leaves_nothing_behind(kg):
    flags = ("--time-budget", "0.02", "--max-slowdown", "10000")
    outcome, left = run_many(kg, 16, *flags, timing=True)
    assert all("timing" in case for case in outcome.report["cases"]), outcome
    assert left == set()
    for process in ("driver", "worker"):
        assert growth(outcome.report, process, "descriptors") == 0
