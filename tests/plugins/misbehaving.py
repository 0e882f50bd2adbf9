"""Cases for the kernel in misbehaving.c."""

from pathlib import Path

SOURCE = Path(__file__).with_name("misbehaving.c")


def case(name="case", original=None, symbol="kernel", **candidate):
    """Keyword arguments are the candidate's params; `original` holds the other side's."""
    return {
        "name": name,
        "op": "custom",
        "tensors": {"x": {"shape": [256]}, "y": {"shape": [256], "role": "output"}},
        "original": {"kernel": f"{SOURCE}:{symbol}", "params": original or {}},
        "candidate": {"kernel": f"{SOURCE}:{symbol}", "params": candidate},
    }
