"""How often the verdict on time is wrong. Each run is a fresh `gate` with the default budget.

The baseline is the usual script: 200 calls of one kernel, 200 of the other, and a U test.
"""

import contextlib
import multiprocessing
import os
import random
import statistics
import time
from collections import Counter
from pathlib import Path

import numpy as np
from bench.common import gate, seconds_of, show

KERNEL = f"{Path(__file__).with_name('workload.c')}:workload"
RUNS = int(os.environ.get("KERNELGATE_BENCH_RUNS", "300"))
ROUNDS = 100
CALL_MS = 0.4


def case(size, rounds=ROUNDS, candidate_rounds=None, flags=()):
    def side(count):
        return {"kernel": KERNEL, "params": {"rounds": count}, "flags": list(flags)}

    return {
        "op": "custom",
        "tensors": {"x": {"shape": [size]}, "y": {"shape": [size], "role": "output"}},
        "original": side(rounds),
        "candidate": side(candidate_rounds or rounds),
    }


def timing_of(run):
    return run.report["cases"][0]["timing"]


def size_lasting(milliseconds):
    size = 4096
    for _ in range(2):
        size = round(size * milliseconds / timing_of(gate(case(size)))["original"]["median_ms"])
    return size


def run_many(cases, count, *flags):
    """The verdicts, and the median seconds from the start of a process to its end."""
    runs = [gate(cases, "--seed", seed, *flags) for seed in range(count)]
    verdicts = Counter(timing_of(run)["verdict"] for run in runs)
    return verdicts, statistics.median(run.seconds for run in runs)


def describe(verdicts, seconds):
    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    return f"{counts}; median {seconds:.2f} s a run"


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


def against_itself(size):
    for setting, count in (("quiet", 0), ("two bursty neighbours", 2)):
        with neighbours(count):
            for name, flags in (("one thread", ()), ("OpenMP", ("-fopenmp",))):
                verdicts, seconds = run_many(case(size, flags=flags), RUNS // 2)
                label = f"against itself, {setting}, {name}"
                show(label, describe(verdicts, seconds), "never slower", not verdicts["slower"])
            trials = RUNS // 3
            print(f"  the usual script: slower {usual_script_alarms(trials)} times in {trials}")


def planted(size):
    for percent, flags, share in ((5, (), 0.99), (3, ("--max-slowdown", 1), 0.95)):
        verdicts, seconds = run_many(case(size, ROUNDS, ROUNDS + percent), RUNS // 3, *flags)
        met = verdicts["slower"] >= share * verdicts.total() and seconds < 1
        label = " ".join(map(str, (f"planted {percent}% slowdown", *flags)))
        show(label, describe(verdicts, seconds), f"{share:.0%} slower, under 1 s", met)


def show_verdict(against, cases):
    run = gate(cases)
    timing = timing_of(run)
    label = f"a kernel of {timing['candidate']['median_ms']:.3g} ms against {against}"
    figures = f"{timing['verdict']} after {len(timing['samples'])} pairs, {run.seconds:.1f} s"
    show(label, figures, "a verdict", timing["verdict"] != "inconclusive")


def extremes(size):
    round_ms = CALL_MS / ROUNDS
    rounds = round(2000 / round_ms)
    show_verdict("itself", case(max(1, round(size * 1e-4 / round_ms)), rounds=1))
    show_verdict("one 50% slower", case(size, rounds * 3 // 2, rounds))
    show_verdict("itself", case(size, rounds))


def main():
    size = size_lasting(CALL_MS)
    against_itself(size)
    planted(size)
    extremes(size)
