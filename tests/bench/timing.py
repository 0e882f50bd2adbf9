"""How often the verdict on time is wrong. Each run is a fresh `gate` with the default budget.

Equal kernels are one source linked in two orders. The baseline is the usual script: 200 calls of
one kernel, 200 of the other, and a U test.
"""

import contextlib
import multiprocessing
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from bench.common import ROOT, gate, seconds_of, show

RUNS = int(os.environ.get("KERNELGATE_BENCH_RUNS", "1000"))
CALL_MS = 0.4
SETTINGS = {"quiet": 0, "two bursty neighbours": 2}


def link_in_two_orders(folder):
    Path(folder, "other.c").write_text("int other(int a, int b) { return a % b * a; }\n")
    sources = [Path(__file__).with_name("workload.c"), Path(folder, "other.c")]
    flags = ["-O3", "-march=native", "-fopenmp", "-shared", "-fPIC", f"-I{ROOT}/src/abi"]
    # A loop that moves across a cache line can really be half as slow again, which is not "equal".
    flags.append("-falign-functions=64")
    for name, order in (("original", sources), ("candidate", sources[::-1])):
        subprocess.run(["cc", *flags, *order, "-o", f"{folder}/{name}.so"], check=True)


@dataclass(frozen=True)
class Workload:
    folder: str
    kind: str
    size: int
    rounds: int = 500

    def case(self, percent=0):
        def side(name, wait):
            kernel = f"{self.folder}/{name}.so:{self.kind}"
            return {"kernel": kernel, "params": {"rounds": self.rounds, "percent": wait}}

        is_cache = self.kind == "cache"
        x = {"shape": [self.size], "constant": is_cache}
        y = {"shape": [512 if is_cache else self.size], "role": "output"}
        sides = {"original": side("original", 0), "candidate": side("candidate", percent)}
        return {"op": "custom", "probes": False, "tensors": {"x": x, "y": y}, **sides}

    def lasting(self, milliseconds):
        field = "rounds" if self.kind == "cache" else "size"
        scaled = self
        for _ in range(12):
            now = timing_of(gate(scaled.case(100)))["original"]["median_ms"]
            # Part of the way, since time rises steeply where the tensors outgrow a cache.
            count = max(1, round(getattr(scaled, field) * (milliseconds / now) ** 0.4))
            scaled = replace(scaled, **{field: count})
        return scaled


def workloads(folder):
    level2 = int(subprocess.check_output(["getconf", "LEVEL2_CACHE_SIZE"])) or 1 << 20
    sizes = {"compute": 4096, "cache": level2 // 4, "memory": 1 << 20, "openmp": 4096}
    return [Workload(folder, kind, size).lasting(CALL_MS) for kind, size in sizes.items()]


def timing_of(run):
    return run.report["cases"][0]["timing"]


@dataclass
class Runs:
    timings: list
    seconds: float  # the median, from the start of a process to its end

    def count(self, *verdicts):
        return sum(timing["verdict"] in verdicts for timing in self.timings)

    def share(self, verdict):
        return self.count(verdict) / len(self.timings)

    def __str__(self):
        verdicts = Counter(timing["verdict"] for timing in self.timings)
        counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
        call_ms = statistics.median(timing["original"]["median_ms"] for timing in self.timings)
        return f"{counts}; medians {call_ms:.2f} ms a call, {self.seconds:.2f} s a run"


def run_many(cases, count, *flags):
    runs = [gate(cases, "--seed", seed, *flags) for seed in range(max(count, 1))]
    return Runs(list(map(timing_of, runs)), statistics.median(run.seconds for run in runs))


def burst_forever(seed):
    chance = random.Random(seed)
    memory = np.ones(1 << 22)
    while True:
        end = time.perf_counter() + chance.uniform(0.005, 0.1)
        while time.perf_counter() < end:
            memory += 1
        time.sleep(chance.uniform(0.005, 0.1))


@contextlib.contextmanager
def neighbours(count):
    processes = [multiprocessing.Process(target=burst_forever, args=(i,)) for i in range(count)]
    for process in processes:
        process.start()
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.join()


def usual_script_alarms(trials, calls=200):
    values = np.ones(4096)
    rounds = round(CALL_MS / 1e3 / seconds_of(lambda: [np.sqrt(values) for _ in range(999)]) * 999)

    def kernel():
        for _ in range(rounds):
            np.sqrt(values)

    def alarms():
        old, new = np.reshape([seconds_of(kernel) for _ in range(2 * calls)], (2, calls))
        slower_pairs = np.sum(new[:, None] > old)
        return (slower_pairs - calls**2 / 2) / np.sqrt(calls**2 * (2 * calls + 1) / 12) > 1.96

    return sum(alarms() for _ in range(trials))


def show_coverage(kind, settings):
    """Each setting has a long-run ratio of its own: the median of its runs' speed-ups."""
    held = []
    for runs in settings:
        ratio = statistics.median(timing["speedup"] for timing in runs.timings)
        intervals = (map(float, timing["speedup_interval"]) for timing in runs.timings)
        held += [low <= ratio <= high for low, high in intervals]
    label = f"{kind}: the interval holds the long-run ratio"
    show(label, f"{sum(held)} of {len(held)}", "98%", sum(held) >= 0.98 * len(held))


def equal_kernels(kinds):
    count = RUNS // (len(kinds) * len(SETTINGS))
    everything = []
    for workload in kinds:
        for setting, busy in SETTINGS.items():
            with neighbours(busy):
                everything.append(run_many(workload.case(), count))
            print(f"{workload.kind}, equal, {setting}: {everything[-1]}", flush=True)
        show_coverage(workload.kind, everything[-len(SETTINGS) :])
    wrong = sum(runs.count("slower", "faster") for runs in everything)
    total = count * len(everything)
    label = "equal kernels called slower or faster"
    show(label, f"{wrong} of {total}", "2 in 1,000", wrong <= 0.002 * total)


def planted(kinds):
    for setting, busy in SETTINGS.items():
        with neighbours(busy):
            for workload in kinds:
                runs = run_many(workload.case(5), RUNS // 20)
                met = runs.share("slower") >= 0.95 and runs.seconds <= 3
                show(f"{workload.kind}, planted 5%, {setting}", runs, "95% slower, in 3 s", met)
            runs = run_many(kinds[0].case(1), RUNS // 20, "--max-slowdown", 0.25)
            met = runs.share("slower") >= 0.9 and (busy or runs.seconds <= 1.5)
            show(f"compute, planted 1%, {setting}", runs, "90% slower, in 1.5 s if quiet", met)
    for workload in kinds:
        runs = run_many(workload.case(100), RUNS // 50)
        met = runs.share("slower") == 1 and runs.seconds < 0.3
        show(f"{workload.kind}, twice as slow", runs, "slower, under 0.3 s", met)


def extremes(compute):
    slow = replace(compute, rounds=round(compute.rounds * 1000 / CALL_MS))
    for cases in (replace(compute, size=4, rounds=1).case(), slow.case(50)):
        run = gate(cases)
        timing = timing_of(run)
        label = f"a kernel of {timing['original']['median_ms']:.3g} ms"
        figures = f"{timing['verdict']} after {len(timing['samples'])} pairs, {run.seconds:.1f} s"
        show(label, figures, "a verdict", timing["verdict"] != "inconclusive")


def main():
    with tempfile.TemporaryDirectory() as folder:
        link_in_two_orders(folder)
        kinds = workloads(folder)
        equal_kernels(kinds)
        planted(kinds)
        extremes(kinds[0])
    for setting, busy in SETTINGS.items():
        with neighbours(busy):
            trials = RUNS // 10
            print(f"the usual script, {setting}: slower {usual_script_alarms(trials)} of {trials}")
