"""Cases for placed.c."""

from pathlib import Path

KERNEL = f"{Path(__file__).with_name('placed.c')}:copy"
TENSORS = {"x": {"shape": [64]}, "y": {"shape": [64], "role": "output"}}


def case(candidate, original, kernel=KERNEL, **keys):
    return {
        "op": "custom",
        "probes": False,
        "tensors": TENSORS,
        "candidate": {"kernel": kernel, "params": candidate},
        "original": {"kernel": kernel, "params": original},
        **keys,
    }
