"""Other tools' result files."""

import json

import pytest
from report.made_up import diff, edited

REPLAY = "attention_replay.json"
SPLIT = "attention_head_split.json"
LOWRANK = "lowrank_attention_equivalence.json"
SINKHORN = "sinkhorn_benchmark.json"
PREFILL = "chunked_prefill_tuning.json"
GOOGLE = "peers/google_benchmark.json"
NVBENCH = "peers/nvbench_old.json"
FIRST_SPLIT = "case[batch=1,heads=24,kv=2,rows=1,total=65,mode=none,enabled=false]"

OWN_LAYOUT = {
    "name": "ours",
    "tables": [
        {
            "rows": "kernels.*",
            "name": ["~"],
            "measures": [
                {"path": "result", "kind": "verdict", "expect": "ok"},
                {"path": "err", "kind": "error", "limit": "^.^.tolerance"},
                {"path": "p50\\.us", "kind": "time", "unit": "us"},
                {"path": "accuracy", "kind": "score", "better": "higher", "noise": 1},
            ],
        }
    ],
}
OWN_FILE = {
    "tolerance": 1e-3,
    "kernels": {"gemm": {"result": "ok", "err": 9e-4, "p50.us": 1500, "accuracy": 0.9}},
}


def doubled(value):
    return str(2 * float(value)) if isinstance(value, str) else 2 * value


def rows_of(kg, content, *flags):
    outcome = kg.run("show", kg.write("shown.json", content), "--format", "json", *flags)
    assert outcome.code == 0, outcome
    return {row["id"]: row for row in json.loads(outcome.stdout)["rows"]}


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        (REPLAY, 161),
        (SPLIT, 736),
        (LOWRANK, 4),
        (SINKHORN, 89),
        (PREFILL, 6),
        (GOOGLE, 234),
        (NVBENCH, 126),
    ],
)
def test_a_sample_equals_itself(kg, samples, name, rows):
    text = (samples / name).read_text()
    outcome, changes = diff(kg, text, text, "--unpaired-timing")
    assert (outcome.code, changes, outcome.report["unchanged"]) == (0, {}, rows)
    assert kg.run("show", samples / name, "--html", "page.html").code == 0


@pytest.mark.parametrize(
    ("name", "path", "change", "row", "kind", "code"),
    [
        (
            REPLAY,
            "rows.7.metrics.candidate_vs_original.passed",
            False,
            "index=7]",
            "verdict_failed",
            1,
        ),
        (REPLAY, "rows.7.sha256", "0" * 64, "index=7]", "digest_changed", 0),
        (SPLIT, "cases.0.sha256", "0" * 64, FIRST_SPLIT, "digest_changed", 0),
        (SPLIT, "cases.0.error", "refused", FIRST_SPLIT, "newly_failing", 1),
        (SPLIT, "plans.0.plan", [1, 2], "plan[rows=-1,heads=0,kv=0]", "value_changed", 0),
        (LOWRANK, "3.ok", False, "micro_3x[backend=sdpa]", "verdict_failed", 1),
        (LOWRANK, "3.rows.sat_alibi_forward", 2.1e-4, "micro_3x[backend=sdpa]", "newly_failing", 1),
        (SINKHORN, "results.0.lse_max_abs_err", 1.15, "accuracy[impl=dense,", "error_grew", 1),
        (SINKHORN, "results.7.median_ms", doubled, "lse[impl=pallas,", "time_worse", 1),
        (SINKHORN, "results.7.xla_temp_mb", doubled, "lse[impl=pallas,", "memory_grew", 1),
        (
            PREFILL,
            "held_out.0.correctness.checks.9.cache.passed",
            False,
            "held_out",
            "verdict_failed",
            1,
        ),
        (PREFILL, "tuning.1.medians.chunked.total_wall_seconds", doubled, "=256]", "time_worse", 1),
        (PREFILL, "tuning.1.correctness.generated_token_ids.5", 1, "=256]", "digest_changed", 0),
        (GOOGLE, "benchmarks.0.real_time", doubled, "double-conversion/d1", "time_worse", 1),
        (
            NVBENCH,
            "benchmarks.0.states.0.summaries.3.data.0.value",
            doubled,
            "simple/",
            "time_worse",
            1,
        ),
    ],
)
def test_one_edit_to_a_sample_names_its_row(kg, samples, name, path, change, row, kind, code):
    old = json.loads((samples / name).read_text())
    outcome, changes = diff(kg, old, edited(old, path, change), "--unpaired-timing")
    ((named, kinds),) = changes.items()
    assert row in named
    assert named in outcome.stdout
    assert kind in kinds
    assert outcome.code == code


def test_two_runs_of_one_commit_show_no_regression(kg, samples):
    files = samples / NVBENCH, samples / "peers/nvbench_new.json"
    assert kg.run("diff", *files, "--unpaired-timing").code == 0
    assert kg.run("diff", *reversed(files), "--unpaired-timing").code == 0


def google(times, unit):
    runs = [{"name": "BM_a", "real_time": time, "time_unit": unit} for time in times]
    return {"context": {}, "benchmarks": runs}


def test_units_are_converted_and_repetitions_pooled(kg):
    old = google([1000, 1100, 9000], "us")
    assert rows_of(kg, old)["BM_a"]["measures"]["real_time"]["value"] == pytest.approx(1.1)
    assert diff(kg, old, google([1.1, 1.0, 1.2], "ms"), "--unpaired-timing")[1] == {}
    assert diff(kg, old, google([1.1, 1.0, 1.2], "s"), "--unpaired-timing")[0].code == 1


def test_google_benchmark_with_aggregates_only(kg):
    aggregates = [
        {"run_name": "BM_a", "run_type": "aggregate", "aggregate_name": name, "real_time": time}
        | {"name": f"BM_a_{name}", "time_unit": "ms"}
        for name, time in [("median", 4), ("stddev", 1), ("cv", 0.25)]
    ]
    assert rows_of(kg, {"context": {}, "benchmarks": aggregates})["BM_a"]["measures"] == {
        "real_time": {"kind": "time", "value": 4, "spread": [3, 5]}
    }


def test_hyperfine(kg):
    run = {"command": "ls", "mean": 0.5, "stddev": None, "median": 0.5, "exit_codes": [0, 0]}
    old = {"results": [run]}
    assert rows_of(kg, old)["ls"]["measures"]["mean"]["value"] == 500
    assert diff(kg, old, edited(old, "results.0.exit_codes.1", 1))[1]["ls"]["newly_failing"]


def test_pytest_benchmark_with_a_bare_nan(kg):
    stats = {"median": 0.002, "q1": 0.0019, "q3": 0.0021, "mean": 0.002, "stddev": float("nan")}
    old = {"machine_info": {}, "benchmarks": [{"fullname": "t.py::test_a", "stats": stats}]}
    new = edited(old, "benchmarks.0.stats.median", doubled)
    assert diff(kg, old, new)[1] == {"t.py::test_a": {"time_worse": False}}


def test_a_layout_of_ones_own(kg):
    flags = "--layout", kg.write("layout.json", OWN_LAYOUT)
    assert rows_of(kg, OWN_FILE, *flags)["gemm"]["measures"]["p50.us"]["value"] == 1.5
    for path, value, kind in [
        ("result", "bad", "verdict_failed"),
        ("err", 1.1e-3, "newly_failing"),
        ("accuracy", 0.88, "score_worse"),
    ]:
        _, changes = diff(kg, OWN_FILE, edited(OWN_FILE, f"kernels.gemm.{path}", value), *flags)
        assert changes["gemm"][kind]


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("tables.0.measures.2.unit", "ticks", 'measures.2: expected a "unit"'),
        ("tables.0.measures.2", {"pth": "x", "kind": "error"}, 'did you mean "path"'),
        ("tables.0.measures.2.kind", "latency", "expected one of verdict"),
        ("tables.0.measures.2.path", "result", 'gemm.result: expected a number but got "ok"'),
        ("tables.0.rows", "results.*", "finds no rows"),
    ],
)
def test_a_bad_layout_exits_2_naming_the_cause(kg, path, value, cause):
    layout = kg.write("layout.json", edited(OWN_LAYOUT, path, value))
    outcome = kg.run("show", kg.write("own.json", OWN_FILE), "--layout", layout)
    assert outcome.code == 2
    assert cause in outcome.stderr
