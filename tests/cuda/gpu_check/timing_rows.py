"""Rows for times, and verdicts on speed."""

from machine import KERNELS, kinds, median_ms, summary
from native_rows import copy_case, sequence_case

AGREEMENT = 1.25  # between our time and do_bench's, either way
CLOCKS = ("device", "graph", "wall")


def timing_of(case, field, absent=None):
    return case.get("timing", {}).get(field, absent)


def launching(machine, name, ours, theirs, **more):
    original = {"kernel": f"{machine.faulty}:runs_often", "params": {"launches": theirs}}
    return machine.rmsnorm(
        "runs_often", {"launches": ours}, name=name, original=original, probes=False, **more
    )


def equal(machine):
    machine.need("card")
    # The param keeps it from passing for unchanged.
    same = machine.rmsnorm("right", {"unused": 1}, probes=False)
    cases = [
        same | {"name": f"{clock}, {cache}", "timing": {"clock": clock, "cache": cache}}
        for clock in CLOCKS
        for cache in ("cold", "warm")
    ]
    for case in machine.gate("equal", cases):
        yield case["id"], timing_of(case, "verdict") in ("same", "inconclusive"), summary(case)


def planted(machine):
    machine.need("card")
    cases = [
        machine.rmsnorm("runs_twice", name="twice the work", probes=False),
        launching(machine, "2% more work, 1% tolerated", 51, 50, timing={"max_slowdown": 1}),
    ]
    for case in machine.gate("planted", cases):
        yield case["id"], kinds(case) == {"slower"}, summary(case)


def one_clock(machine):
    machine.need("card")
    warm = {"timing": {"cache": "warm"}}
    cases = {
        "device": [
            machine.rmsnorm("forks_and_joins", probes=False),
            launching(machine, "a sample overflows the queue", 300, 1, **warm),
        ],
        "wall": [
            machine.rmsnorm("synchronises", probes=False),
            launching(machine, "one call overflows the queue", 3000, 1, **warm),
            sequence_case(machine, "synchronises_at_first_step"),
        ],
    }
    flags = ("--time-budget", "1", "--max-slowdown", "1000000")
    clocks = {case["name"]: clock for clock, some in cases.items() for case in some}
    for case in machine.gate("one_clock", [*cases["device"], *cases["wall"]], *flags):
        good = not kinds(case) and timing_of(case, "clock") == clocks[case["id"]]
        yield case["id"], good, summary(case)


def cold_cache(machine):
    machine.need("card", "nvcc")
    case = copy_case("persisting", 4 << 20) | {"probes": False}
    for result in machine.gate("cold_cache", case, "--time-budget", "1"):
        good = timing_of(result, "speedup", 2) < 1.05
        yield "persisting lines gain nothing", good, summary(result)


def do_bench(machine):
    machine.need("torch", "triton")
    source = KERNELS / "torch_ops.py"
    softmax = {"op": "softmax", "params": {"rows": 4096, "cols": 4096, "dtype": "f16"}}
    matmul = {"op": "matmul", "params": {"m": 4096, "n": 4096, "k": 4096, "dtype": "bf16"}}
    cases = [
        softmax | {"name": "torch_softmax", "candidate": f"{source}:torch_softmax"},
        softmax | {"name": "triton_softmax", "candidate": f"{source}:triton_softmax"},
        matmul | {"name": "torch_matmul", "candidate": machine.builtin("matmul_cublas")},
    ]
    theirs = machine.python(source)
    for case in machine.gate("do_bench", {"defaults": {"probes": False}, "cases": cases}):
        ratio = median_ms(case) / theirs[case["id"]]
        seen = f"{summary(case)}; do_bench {theirs[case['id']]:.4f} ms; ratio {ratio:.2f}"
        yield case["id"], 1 / AGREEMENT <= ratio <= AGREEMENT, seen


def tuned(machine):
    machine.need("card")
    attention = {"heads": 8, "q_len": 1024, "kv_len": 1024, "head_dim": 128}
    matrices, rows = {"m": 1024, "n": 1024, "k": 1024}, {"rows": 2048, "cols": 4096}
    cases = [
        {
            "name": f"{op}_{name}",
            "op": op,
            "params": params | {"dtype": "bf16"},
            "original": f"builtin:{op}_simple",
            "candidate": machine.builtin(f"{op}_{name}"),
        }
        for op, name, params in [
            ("attention", "flash", attention),
            ("matmul", "tiled", matrices),
            ("matmul", "cublas", matrices),
            ("softmax", "tuned", rows),
            ("rmsnorm", "tuned", rows),
            ("pairwise_lse", "streaming", {"n": 8192, "m": 8192, "d": 8, "epsilon": 0.5}),
        ]
    ]
    for case in machine.gate("tuned", cases):
        yield case["id"], timing_of(case, "verdict") == "faster", summary(case)
