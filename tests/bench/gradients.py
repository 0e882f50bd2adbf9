"""False alarms on PyTorch's own backward kernels, over many seeded cases."""

from bench import common
from gradients import drawn

DTYPES = ["f32", "bf16", "f16"]


def count_alarms(label, cases):
    results = common.gate(cases, "--no-timing", *drawn.ONE_THREAD).report["cases"]
    alarms = [result["id"] for result in results if result["status"] != "passed"]
    figures = " ".join([f"{len(alarms)} of {len(results)} cases", *alarms[:10]])
    common.show(f"false alarms on PyTorch's backward, {label}", figures, "0", not alarms)


def main():
    count_alarms("eight ops", [drawn.random_case(seed, DTYPES) for seed in range(1500)])
    layers = [drawn.random_lowrank_case(seed, DTYPES) for seed in range(300)]
    count_alarms("lowrank_attention", layers)


if __name__ == "__main__":
    main()
