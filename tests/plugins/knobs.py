"""Cases for the kernel in knobs.c."""

from pathlib import Path

SOURCE = Path(__file__).with_name("knobs.c")


def case(name="case", n=64, candidate=None, original=None, source=SOURCE, **keys):
    """`candidate` and `original` hold each side's params."""
    return {
        "name": name,
        "op": "custom",
        "params": {"n": n},
        "tensors": {"x": {"shape": ["n"]}, "y": {"shape": ["n"], "role": "output"}},
        "original": {"kernel": f"{source}:kernel", "params": {"side": 0, **(original or {})}},
        "candidate": {"kernel": f"{source}:kernel", "params": candidate or {}},
        **keys,
    }


def over_sizes(name, sizes, **keys):
    return {**case(name, **keys), "params": {}, "matrix": {"n": list(sizes)}}


def prepared(kg):
    """Takes the (tile, size) of each prepare so far from the file named `log`."""
    log = kg.folder / "log"
    lines = log.read_text().splitlines() if log.exists() else []
    log.unlink(missing_ok=True)
    return [tuple(map(int, line.split())) for line in lines]


def verdicts(report):
    """What must not depend on how a run was split or interrupted."""
    cases = [
        (one["id"], one["status"], [finding["kind"] for finding in one["findings"]])
        for one in report["cases"]
    ]
    return report["status"], report["manifest_sha256"], report["pass_counts"], cases
