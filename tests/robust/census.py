"""Long runs of a kernel that notes what its worker and the driver hold."""

from pathlib import Path

KERNEL = f"{Path(__file__).with_suffix('.c')}:copy"


def run_many(kg, count, *flags, crash_every=0, timing=False):
    """Gives the outcome, and what the run left in its folder and in TMPDIR."""
    cases = [
        {
            "name": f"c{i}",
            "params": {"n": 100 + i % 997, "crash": crash_every > 0 and i % crash_every == 1},
        }
        for i in range(count)
    ]
    defaults = {
        "op": "custom",
        "candidate": KERNEL,
        "original": {"kernel": KERNEL, "params": {"crash": False}},
        "tensors": {"x": {"shape": ["n"]}, "y": {"shape": ["n"], "role": "output"}},
    }
    scratch = kg.folder / "tmp"
    scratch.mkdir()
    content = {"defaults": defaults, "cases": cases}
    outcome = kg.gate(content, *flags, timing=timing, env={"TMPDIR": str(scratch)})
    left = {str(path.relative_to(kg.folder)) for path in kg.folder.rglob("*")}
    return outcome, left - {"tmp", "cases.json", "report.json"}


def growth(report, process, figure):
    """From the end of the first quarter, when pools have filled, to the last case."""
    cases = report["cases"]
    early, late = (cases[at]["sides"]["original"]["notes"][process] for at in (len(cases) // 4, -1))
    return late[figure] - early[figure]
