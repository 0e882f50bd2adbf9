"""`sweep`: stopping and going on, shards, limits and scaling."""

import json
import random
import resource
import signal
import subprocess
import time

import pytest
from plugins.knobs import SOURCE, case, over_sizes, prepared, verdicts
from waiting import wait_until

SWEEP = ("sweep", "cases.json", "--no-timing", "-o", "report.json")
MIXED = [
    over_sizes("right", range(1, 61)),
    over_sizes("wrong", range(1, 4), candidate={"wrong": 1}),
    case("crashes", candidate={"crash": 1}),
    over_sizes("more", range(61, 120)),
]


def start(kg, *flags):
    return subprocess.Popen(
        [kg.binary, *SWEEP, *flags],
        cwd=kg.folder,
        env=kg.env,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )


def journal_lines(kg):
    journal = kg.folder / "report.json.journal"
    return journal.read_bytes().count(b"\n") if journal.exists() else 0


def wait_for_lines(kg, process, count):
    while journal_lines(kg) < count:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.001)


def resume(kg, *flags):
    outcome = kg.run(*SWEEP, "--resume", *flags)
    outcome.report = json.loads((kg.folder / "report.json").read_text())
    return outcome


def sizes_run(kg):
    return sorted({size for _, size in prepared(kg)})


def held_after_two(kg, *flags):
    """A running sweep that has finished two cases and waits in the third."""
    logged = {"log": "log"}
    kg.write("hold", "")
    cases = [over_sizes("a", (1, 2), candidate=logged), case("b", 3, {**logged, "hold": "hold"})]
    kg.write("cases.json", cases)
    process = start(kg, *flags)
    wait_for_lines(kg, process, 2)
    wait_until(lambda: " 3" in (kg.folder / "log").read_text())
    return process


def test_resuming_a_narrower_selection_keeps_the_other_cases(kg):
    kg.gate([over_sizes("a", (1, 2), candidate={"wrong": 1}), case("b", 3)], command="sweep")
    outcome = resume(kg, "--only", "b")
    assert [one["status"] for one in outcome.report["cases"]] == ["failed", "failed", "passed"]
    assert outcome.code == 1


@pytest.mark.parametrize("flags", [(), ("--resume",)])
def test_a_selection_of_nothing_leaves_the_earlier_report(kg, flags):
    earlier = kg.gate(case(), command="sweep").report
    assert kg.run(*SWEEP, "--only", "typo", *flags).code == 3
    assert json.loads((kg.folder / "report.json").read_text()) == earlier


def killed_after_two(kg):
    with held_after_two(kg) as process:
        process.kill()
    (kg.folder / "hold").unlink()
    prepared(kg)


def test_an_unfinished_journal_outlives_a_sweep_that_forgot_to_resume(kg):
    killed_after_two(kg)
    assert kg.run(*SWEEP, "--candidate", "absent.c:kernel").code == 2
    narrowed = kg.run(*SWEEP, "--only", "b")
    assert narrowed.code == 0 and "2 earlier results" in narrowed.stderr, narrowed
    prepared(kg)
    resumed = resume(kg)
    assert (resumed.code, len(resumed.report["cases"]), sizes_run(kg)) == (0, 3, [])


def test_a_shorter_timeout_reruns_a_case_that_it_could_stop(kg):
    slow = case(candidate={"sleep_us": 2e5}, probes=False)
    assert kg.gate(slow, command="sweep").code == 0
    assert resume(kg, "--timeout", "0.05").kinds() == {"timeout"}


def test_killed_ten_times_it_ends_as_if_left_alone(kg):
    alone = kg.gate(MIXED, command="sweep")
    assert alone.kinds() == {"mismatch", "crash"}, alone
    earlier = json.dumps({**alone.report, "cases": []})
    kg.write("report.json", earlier)
    chance = random.Random(7)
    for _ in range(10):
        with start(kg, "--resume") as process:
            wait_for_lines(kg, process, journal_lines(kg) + chance.randrange(9))
            time.sleep(chance.uniform(0, 0.004))
            process.kill()
        assert (kg.folder / "report.json").read_text() == earlier
    resumed = resume(kg)
    assert (resumed.code, verdicts(resumed.report)) == (1, verdicts(alone.report))
    assert "resuming: 0 " not in resumed.stderr
    assert not (kg.folder / "report.json.journal").exists()


def test_ctrl_c_keeps_what_finished(kg):
    with held_after_two(kg) as process:
        second = kg.run(*SWEEP)
        process.send_signal(signal.SIGINT)
        assert "--resume" in process.stderr.read()
    assert process.returncode == -signal.SIGINT
    assert second.code == 2 and "another sweep" in second.stderr
    so_far = json.loads(kg.run("show", "report.json.journal", "--format", "json").stdout)
    assert (so_far["status"], len(so_far["cases"])) == ("incomplete", 2)

    prepared(kg)
    (kg.folder / "hold").unlink()
    assert (resume(kg).code, sizes_run(kg)) == (0, [3])


def test_a_disk_that_fills_under_the_journal_loses_nothing(kg):
    kg.write("report.json", "an earlier night")
    with held_after_two(kg) as process:
        limit = (kg.folder / "report.json.journal").stat().st_size + 100
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (limit, limit))
        (kg.folder / "hold").unlink()
        assert "--resume" in process.stderr.read()
    assert process.returncode == 2
    assert (kg.folder / "report.json").read_text() == "an earlier night"
    prepared(kg)
    resumed = resume(kg)
    assert (resumed.code, len(resumed.report["cases"]), sizes_run(kg)) == (0, 3, [3])


def test_a_page_that_cannot_be_written_loses_nothing(kg):
    cases = over_sizes("a", (1, 2, 3), candidate={"log": "log"})
    outcome = kg.gate(cases, "--html", "/dev/full", command="sweep")
    assert outcome.code == 2 and "--resume" in outcome.stderr, outcome
    assert sizes_run(kg) == [1, 2, 3]
    resumed = resume(kg)
    assert (resumed.code, len(resumed.report["cases"]), sizes_run(kg)) == (0, 3, [])


def test_resume_runs_again_only_what_changed(kg):
    def suite(**keys):
        logged = {"log": "log"}
        return [case("a", 1, logged, **keys), case("b", 2, logged, source="own.c")]

    kg.write("own.c", SOURCE.read_text())
    kg.write("cases.json", suite())
    assert (resume(kg).code, sizes_run(kg)) == (0, [1, 2])
    assert (resume(kg, "--timeout", "99").code, sizes_run(kg)) == (0, [])
    kg.write("cases.json", suite(seed=5))
    assert (resume(kg).code, sizes_run(kg)) == (0, [1])
    kg.write("own.c", SOURCE.read_text().replace("2 * (", "2.0F * (") + "int changed = 1;\n")
    assert (resume(kg).code, sizes_run(kg)) == (0, [2])
    assert (resume(kg, "--fail-on", "skipped").code, sizes_run(kg)) == (0, [1, 2])


def test_shards_merge_into_the_whole(kg):
    cases = [over_sizes("right", range(1, 8)), case("wrong", candidate={"wrong": 1})]
    whole = kg.gate(cases, command="sweep").report
    shard = ("sweep", "cases.json", "--no-timing", "--shard")
    codes = [kg.run(*shard, f"{i}/3", "-o", f"{i}.json").code for i in (1, 2, 3)]
    assert sorted(codes) == [0, 0, 1]
    merged = kg.run("merge", "3.json", "1.json", "2.json", "-o", "-")
    assert (merged.code, verdicts(json.loads(merged.stdout))) == (1, verdicts(whole))

    for kept in slice(1, None), slice(0):
        cut = json.loads((kg.folder / "2.json").read_text())
        cut["cases"] = cut["cases"][kept]
        for shard_keys in cut["shard"], {**cut["shard"], "suite_size": None}:
            kg.write("cut.json", {**cut, "shard": shard_keys})
            refused = kg.run("merge", "1.json", "cut.json", "3.json")
            assert refused.code == 2 and "cut.json" in refused.stderr

    kg.run(*shard, "3/3", "-o", "3.json", "--seed", "1")
    refused = kg.run("merge", "1.json", "2.json", "3.json")
    assert refused.code == 2 and "suites differ" in refused.stderr


@pytest.mark.parametrize(
    ("cost", "limit"),
    [({"scratch": 200 << 20}, "--memory-limit=32M"), ({"sleep_us": 30e6}, "--compile-timeout=2")],
)
def test_an_original_over_a_limit_is_a_row_and_the_candidate_is_judged(kg, cost, limit):
    cases = case(original=cost, reference=f"{SOURCE}:reference")
    assert kg.gate(case()).code == 0  # compiles it, with no limit
    outcome = kg.gate(cases, limit, command="sweep")
    assert (outcome.code, outcome.kinds("warning")) == (0, {"original_unavailable"}), outcome
    assert outcome.case["outputs"]["y"]["candidate_vs_fp64_sample"]["passed"]


def test_scaling_and_where_the_faster_kernel_changes(kg):
    cases = over_sizes(
        "curve",
        (2, 8, 128, 512),
        candidate={"spin_us": "n * 32"},
        original={"spin_us": "n * n / 2 + 4"},
    )
    flags = ("--max-slowdown", "1e6", "--time-budget", "60")
    outcome = kg.gate(cases, *flags, command="sweep", timing=True)
    (scaling,) = outcome.report["scaling"]
    assert (scaling["axis"], scaling["sizes"]) == ("n", [2, 8, 128, 512])
    assert scaling["candidate"]["time_exponent"] < scaling["original"]["time_exponent"]
    (crossover,) = scaling["crossovers"]
    assert (crossover["between"], crossover["faster_above"]) == ([8, 128], "candidate")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--shard", "0/2"), "--shard"),
        (("--shard", "3/2"), "no part 3 of 2"),
        (("--shard", "2"), "expected I/N"),
        (("--resume",), "needs -o"),
        (("-o", "."), "is a folder"),
    ],
)
def test_bad_usage(kg, flags, cause):
    outcome = kg.run("sweep", kg.write("cases.json", case()), *flags)
    assert outcome.code == 2 and cause in outcome.stderr, outcome
