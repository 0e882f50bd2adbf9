"""Reports with only the fields of the public interface, for tests that run no kernel."""

import hashlib
import json
import random

HOSTILE = '=1+1 <img src=x onerror="document.title=1"> `|` \x1b[31m</script>&amp;\n::error::x'


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


def comparison(error=2e-3):
    return {
        "allclose": True,
        "relative_l2": error,
        "max_abs": error,
        "finite": True,
        "passed": True,
    }


def side(milliseconds, peak_bytes=8 << 20):
    return {
        "median_ms": milliseconds,
        "q1_ms": milliseconds * 0.99,
        "q3_ms": milliseconds * 1.01,
        "peak_bytes": peak_bytes,
    }


def timing(candidate_ms=4.0, original_ms=5.0, pairs=11):
    speedup = original_ms / candidate_ms
    return {
        "verdict": "faster" if speedup > 1 else "slower",
        "speedup": speedup,
        "speedup_interval": [speedup * 0.99, speedup * 1.01],
        "inner": 4,
        "candidate": side(candidate_ms),
        "original": side(original_ms),
        "samples": [
            {
                "order": ["original", "candidate"][:: 1 if pair % 2 else -1],
                "original_ms": original_ms * (1 + (pair % 3 - 1) / 101),
                "candidate_ms": candidate_ms * (1 + (pair % 5 - 2) / 203),
            }
            for pair in range(pairs)
        ],
    }


def case(name, /, **fields):
    tensor = {"shape": [4, 8], "strides": [8, 1], "dtype": "bf16"}
    return {
        "id": name,
        "op": "attention",
        "params": {"heads": 4, "scale": 1.0, "dtype": "bf16", "alibi": False},
        "seed": 0,
        "status": "passed",
        "findings": [],
        "inputs": {key: {**tensor, "sha256": digest(key)} for key in "qkv"},
        "outputs": {
            "out": {
                "sha256": {"candidate": digest(name), "original": digest(name + "'")},
                "bitwise_equal": False,
                "candidate_vs_original": comparison(3e-4),
                "candidate_vs_fp64_sample": comparison(),
                "original_vs_fp64_sample": comparison(),
            }
        },
        "timing": timing(),
        "repro": f"kernelgate gate suite.json --only {name} --seed 0",
        **fields,
    }


def failed_case(name, message="out[3] is 2 but should be 1", **finding):
    found = {"kind": "mismatch", "kernel": "candidate", "severity": "failure", "message": message}
    result = case(name, status="failed", findings=[{**found, **finding}])
    result["outputs"]["out"]["candidate_vs_fp64_sample"]["passed"] = False
    del result["timing"]
    return result


def sized_case(n):
    """The original takes n^2 and the candidate 100 n, so they cross at 100."""
    times = timing(candidate_ms=100.0 * n, original_ms=float(n * n))
    times["original"]["peak_bytes"] = n * n << 20
    return case(f"lse[d=8,n={n}]", name="lse", matrix_point={"d": 8, "n": n}, timing=times)


def report(*cases, **fields):
    failed = any(one["status"] == "failed" for one in cases)
    return {
        "schema": "kernelgate.report",
        "schema_version": 1,
        "created_at": "2026-01-31T02:00:00Z",
        "status": "failed" if failed else "passed",
        "environment": {},
        "kernels": {},
        "policy": {},
        "pass_counts": {},
        "manifest_sha256": digest(""),
        "cases": list(cases),
        **fields,
    }


def write_nights(kg):
    """A month in nights/, named against the order of time; one case slows and one breaks."""
    noise = random.Random(1)
    for night in range(1, 31):
        level = 4.24 if night >= 21 else 4.0
        content = report(
            case("flat", timing=timing(4.0 * noise.gauss(1, 0.01))),
            case("steps", timing=timing(level * noise.gauss(1, 0.01))),
            failed_case("breaks") if night >= 29 else case("breaks"),
            created_at=f"2026-01-{night:02}T02:00:00Z",
            environment={"git_revision": f"rev{night}"},
        )
        kg.write(f"nights/{99 - night}.json", content)


def edited(document, path, change):
    """A copy with the value at a dotted path replaced, or passed through a function."""
    copy = parent = json.loads(json.dumps(document))
    *above, last = [int(key) if key.isdigit() else key for key in path.split(".")]
    for key in above:
        parent = parent[key]
    parent[last] = change(parent[last]) if callable(change) else change
    return copy


def diff(kg, old, new, *flags):
    """Gives the outcome, and {id: {kind: whether it is a regression}}."""
    files = kg.write("old.json", old), kg.write("new.json", new)
    outcome = kg.run("diff", *files, "-o", "diff.json", *flags)
    assert outcome.code != 2, outcome
    outcome.report = json.loads((kg.folder / "diff.json").read_text())
    return outcome, {
        one["id"]: {change["kind"]: change["regression"] for change in reversed(one["changes"])}
        for one in outcome.report["cases"]
    }
