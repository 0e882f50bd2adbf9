"""No slowdown, crash or row in another benchmark tool's file goes unsaid."""

import pytest
from report.made_up import diff, edited
from report.test_layouts import google, rows_of


def test_a_thousand_times_slower_fails_on_the_same_hardware(kg):
    old, new = (google([1, 1.1], unit) | {"context": {"num_cpus": 4}} for unit in ("us", "ms"))
    assert diff(kg, old, new)[0].code == 1
    assert diff(kg, old, edited(new, "context", {"host_name": "other"}))[0].code == 1
    outcome, _ = diff(kg, old, edited(new, "context.num_cpus", 8))
    assert outcome.code == 0
    assert "hardware differs (context.num_cpus)" in outcome.stdout


def test_every_aggregate_is_a_row_and_only_times_gate(kg):
    def aggregates(mean, stddev):
        rows = [
            {"name": "BM_a_mean", "real_time": mean},
            {"name": "BM_a_stddev", "real_time": stddev},
        ]
        rows.append({"name": "BM_a_BigO", "aggregate_name": "BigO", "big_o": "N"})
        return {"context": {}, "benchmarks": [row | {"run_type": "aggregate"} for row in rows]}

    assert len(rows_of(kg, aggregates(10, 1))) == 3
    assert diff(kg, aggregates(10, 1), aggregates(10, 5))[0].code == 0
    assert diff(kg, aggregates(10, 1), aggregates(50, 1))[0].code == 1


def test_rows_that_a_layout_leaves_out_are_counted(kg):
    table = {"rows": "*", "where": {"kind": "a"}, "measures": [{"path": "x", "kind": "score"}]}
    layout = kg.write("layout.json", {"name": "ours", "tables": [table]})
    rows = [{"kind": "a", "x": 1}, {"kind": "b", "x": 1}]
    assert "leaves out 1 row of" in diff(kg, rows, rows, "--layout", layout)[0].stdout


@pytest.mark.parametrize("rows", [[], [{"name": "BM_a", "skipped": True}], [{"name": "BM_a"}]])
def test_a_file_with_nothing_measured_is_no_pass(kg, rows):
    empty = {"context": {}, "benchmarks": rows}
    assert diff(kg, empty, empty)[0].code == 3
    assert diff(kg, google([1], "ms"), empty)[0].code == 3


@pytest.mark.parametrize(
    ("reason", "code"), [("Unexpected error: illegal memory access", 1), ("Not a conversion", 0)]
)
def test_nvbench_records_a_crash_as_a_skip(kg, reason, code):
    mean = {"tag": "nv/cold/time/gpu/mean", "data": [{"name": "value", "value": "1e-3"}]}
    states = [{"name": name, "is_skipped": False, "summaries": [mean]} for name in "ab"]
    old = {"devices": [], "benchmarks": [{"name": "copy", "states": states}]}
    skipped = {"name": "a", "is_skipped": True, "skip_reason": reason}
    assert diff(kg, old, edited(old, "benchmarks.0.states.0", skipped))[0].code == code


def test_hyperfine_records_a_signal_as_null(kg):
    old = {"results": [{"command": "ls", "mean": 0.5, "exit_codes": [0, 0]}]}
    assert diff(kg, old, edited(old, "results.0.exit_codes.1", None))[1]["ls"]["newly_failing"]


def llama(rate, threads=(8,), **fields):
    common = {"build_commit": "abc1234", "cpu_info": "one", "model_type": "llama 7B Q4_0"}
    return [
        common
        | {"n_threads": count, "n_batch": 2048, "n_prompt": prompt, "n_gen": 128 - prompt}
        | {"avg_ts": rate * count, "stddev_ts": 0.1, "samples_ts": [rate * count], **fields}
        for count in threads
        for prompt in (128, 0)
    ]


def test_llama_bench(kg):
    assert len(rows_of(kg, llama(10, threads=(4, 8)))) == 4
    outcome, changes = diff(kg, llama(10), llama(4, build_commit="def5678"))
    assert outcome.code == 1
    assert changes["llama 7B Q4_0[n_prompt=128,n_gen=0]"] == {"time_worse": True}
    assert diff(kg, llama(10), llama(4, cpu_info="another"))[0].code == 0
    outcome, _ = diff(kg, llama(10), llama(4, n_batch=1))
    assert (outcome.code, "n_batch" in outcome.stdout) == (0, True)


def table(label, triton="100.5"):
    return (
        f'M,N,"cuBLAS, fp16{label}",Triton{label}\n'
        f"256.000000,256.000000,90.25,{triton}\n512.000000,512.000000,95.5,120.5\n"
    )


@pytest.mark.parametrize(
    ("label", "triton", "flags", "code"),
    [
        (" (TFLOPS)", "40.5", (), 1),
        (" (GB/s)", "400.5", (), 0),
        (" (ms)", "400.5", (), 1),
        (" (Time (us))", "40.5", (), 0),
        (" (ms)", "", (), 1),
        (" (GB/s)", "inf", (), 1),
        ("", "40.5", (), 3),
        (" ()", "40.5", ("--unit", "TFLOPS"), 1),
        ("", "40.5", ("--unit", "ms"), 0),
    ],
)
def test_tritons_csv(kg, label, triton, flags, code):
    outcome, changes = diff(kg, table(label), table(label, triton), *flags)
    assert (outcome.code, list(changes)) == (code, ["Triton[M=256,N=256]"])


def test_a_csv_as_a_spreadsheet_saves_it_and_a_broken_one(kg):
    saved = "\ufeff" + table(" (ms)").replace("\n", "\r\n") + "\r\n"
    assert rows_of(kg, saved) == rows_of(kg, table(" (ms)"))
    outcome = kg.run("show", kg.write("cut.csv", table(" (ms)")[:-12]))
    assert (outcome.code, "cut.csv:3: expected 4 cells" in outcome.stderr) == (2, True)


def test_files_that_share_no_figure_are_no_pass(kg):
    outcome, _ = diff(kg, table(""), table(" (GB/s)", "10.5"))
    assert (outcome.code, "--unit" in outcome.stdout) == (3, True)
