"""Rows for verdicts on CUDA C++ kernels."""

import json

from machine import KERNELS, Skipped, judge_all, judged, kinds, summary

EXPECTED = json.loads((KERNELS / "faulty_findings.json").read_text())
MIB = 2**20


def copy_case(symbol, count=4096):
    return {
        "name": symbol,
        "op": "custom",
        "tensors": {"x": {"shape": [count]}, "out": {"shape": [count], "role": "output"}},
        "original": f"{KERNELS}/copies.cu:plain",
        "candidate": f"{KERNELS}/copies.cu:{symbol}",
    }


def faults(machine):
    cases = [machine.rmsnorm(name) for name in (*EXPECTED, "compiles_then_slips")]
    for case in machine.gate("faults", cases, "--no-timing"):
        if case["id"] in EXPECTED:
            yield judged(case, *EXPECTED[case["id"]])
        else:
            stages = {finding.get("stage") for finding in case["findings"]}
            yield "16 repeats after a slow first call", stages == {"repeat"}, summary(case)


def shipped(machine):
    env = machine.builtin("matmul_cublas")["env"]
    cases = list(machine.gate("shipped", KERNELS / "shipped.json", "--no-timing", env=env))
    # An original that is wrong or missing only warns.
    bad = [
        case["id"]
        for case in cases
        if case["status"] != "passed" or kinds(case, "warning") - {"insensitive_case"}
    ]
    yield "awkward shapes", not bad, ", ".join(bad) or f"{len(cases)} passed"


def sources(machine):
    machine.need("nvcc")
    cases = [machine.rmsnorm("a .cu file", candidate=f"{KERNELS}/faulty.cu:right")]
    cases += [] if machine.simulator else [copy_case("with_wgmma")]
    yield from map(judged, machine.gate("sources", cases, "--no-timing"))


def surroundings(machine):
    keyed = machine.rmsnorm("right", name="the key device", device="cuda:0")
    for case in machine.gate("device", keyed, "--no-timing", device=""):
        yield case["id"], (case["status"], case["device"]) == ("passed", "cuda:0"), summary(case)
    names = ("clears_workspace", "forks_and_joins", "never_forks", "never_joins", "computes_ahead")
    cases = [machine.rmsnorm(name) for name in names]
    env = {"CUDA_DEVICE_MAX_CONNECTIONS": "1"}
    for case in machine.gate("connections", cases, "--no-timing", env=env):
        name, good, seen = judged(case, *EXPECTED[case["id"]])
        yield f"one connection, {name}", good, seen


def memory(machine):
    wanted = {"right": 0, "clears_workspace": MIB, "uses_the_pool": MIB}
    wanted |= {"loads_code_once": 0, "keeps_memory": 64 * MIB}
    cases = [machine.rmsnorm(name, probes=False) for name in wanted]
    for case in machine.gate("memory", cases, "--no-timing"):
        ours, theirs = (case["sides"][side].get("peak_bytes") for side in ("candidate", "original"))
        if case["id"] == "keeps_memory" and not machine.environment["gpu_process_memory_watched"]:
            raise Skipped("NVML does not know this process, so cudaMalloc is not counted")
        good = theirs == 0 and 0 <= ours - wanted[case["id"]] < 4096
        yield case["id"], good, f"{ours} bytes, and the original {theirs}"


def sequence_case(machine, symbol):
    tensors = {
        "x": {"shape": ["rows", "cols"]},
        "weight": {"shape": ["cols"]},
        "out": {"shape": ["rows", "cols"], "role": "output"},
    }
    case = machine.rmsnorm(symbol, op="custom", tensors=tensors)
    return case | {"params": {"rows": 3, "cols": 300}, "sequence": {"steps": 4, "fresh": ["x"]}}


def sequences(machine):
    names = ("clears_workspace", "never_joins", "modifies_input")
    wanted = [(sequence_case(machine, name), EXPECTED[name]) for name in names]
    flags = ("--time-budget", "1", "--max-slowdown", "900")
    yield from judge_all(machine, "sequences", wanted, *flags)


def packed(machine):
    machine.need("nvcc")
    wanted = {"right": [], "swapped_nibbles": ["mismatch"], "first_scale": ["mismatch"]}
    shared = {
        "op": "matmul",
        "params": {"m": 5, "n": 7, "k": 96},
        "tensors": {"a": {"quantized": "mxfp4"}, "b": {"quantized": "mxfp4", "order": [1, 0]}},
        "original": f"{KERNELS}/mxfp4.cu:right",
    }
    cases = [shared | {"name": name, "candidate": f"{KERNELS}/mxfp4.cu:{name}"} for name in wanted]
    pairs = [(case, wanted[case["name"]]) for case in cases]
    yield from judge_all(machine, "packed", pairs, "--no-timing")


def debugging(machine):
    for symbol, code in (("right", 0), ("skips_a_row", 1)):
        cases = machine.case_file("debugging", machine.rmsnorm(symbol))
        done = machine.kernelgate("debug", cases, "--device", machine.device)
        good = done.returncode == code and "the call has returned" in done.stderr
        yield f"debug of {symbol}", good, f"exit {done.returncode}"
    saved = machine.scratch / "saved"
    wrong = machine.rmsnorm("skips_a_row")
    for case in machine.gate("saved", wrong, "--no-timing", "--save", saved):
        files = [finding["saved"] for finding in case["findings"] if "saved" in finding]
        good = bool(files) and all((saved / name).is_file() for name in files)
        yield "the failing call is saved", good, summary(case)


def sanitizer(machine):
    machine.need("compute-sanitizer")
    wanted = {
        "clears_workspace": [],
        "overreads": ["out_of_bounds"],
        "races_quietly": ["data_race"],
    }
    cases = [machine.rmsnorm(name) | {"params": {"rows": 3, "cols": 300}} for name in wanted]
    pairs = [(case, wanted[case["name"]]) for case in cases]
    yield from judge_all(machine, "sanitizer", pairs, "--no-timing", "--sanitize")
