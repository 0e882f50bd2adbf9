"""What the harness itself costs, against the same work in a PyTorch script."""

import hashlib
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import ml_dtypes
import torch
from bench.common import BUILD, ROOT, gate, median_seconds, seconds_of, show
from tensor.exports import compare

SMALL_CASE = {
    "op": "matmul",
    "params": {"m": 16, "n": 16, "k": 16},
    "original": "builtin:matmul_simple",
    "candidate": "builtin:matmul_tiled",
}


def torch_compare(a, b):
    a, b = a.float(), b.float()
    gap = a - b
    return (
        torch.allclose(a, b, rtol=1e-2, atol=1e-2),
        float(gap.norm() / b.norm()),
        float(gap.abs().max()),
        bool(a.isfinite().all()),
    )


def show_ratio(label, ours, baseline, theirs, target):
    figures = f"{1e3 * ours:.1f} ms; {baseline} {1e3 * theirs:.1f} ms; {theirs / ours:.1f}x"
    show(label, figures, f"{target}x", theirs / ours >= target)


def comparison():
    exact = torch.randn(6_000_000)
    tensors = exact.bfloat16(), (exact + 1e-3 * torch.randn_like(exact)).bfloat16()
    arrays = [tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16) for tensor in tensors]
    ours = median_seconds(lambda: compare(*arrays, 1e-2, 1e-2), 51)
    theirs = median_seconds(lambda: torch_compare(*tensors), 21)
    show_ratio("comparing 6M bf16 elements", ours, "PyTorch", theirs, 20)


def torch_harness(params, outputs, rows):
    """Fills, digests, the three comparisons and the fp64 sample, with the outputs given."""
    lengths = params["q_len"], params["kv_len"], params["kv_len"]
    q, k, v = (
        torch.randn(1, length, params["heads"], params["head_dim"]).bfloat16().transpose(1, 2)
        for length in lengths
    )
    for tensor in (q, k, v, *outputs):
        hashlib.sha256(tensor.contiguous().view(torch.int16).numpy()).hexdigest()
    torch_compare(*outputs)
    picked = torch.randperm(params["q_len"])[: rows // params["heads"]]
    scores = q[:, :, picked].double() @ k.double().mT * params["head_dim"] ** -0.5
    reference = scores.softmax(-1) @ v.double()
    for output in outputs:
        torch_compare(output[:, :, picked], reference)


def show_digest_limit(count):
    data = bytes(count)
    seconds = median_seconds(lambda: hashlib.sha256(data), 11)
    rate = count / seconds / 1e9
    print(f"  its digests alone: {1e3 * seconds:.1f} ms of one core, at {rate:.1f} GB/s")


def cross_case():
    cross = json.loads((ROOT / "cases/attention_cross.json").read_text())
    del cross["$schema"], cross["description"]
    # The kernels' time is left out anyway, and the simple one takes seconds.
    cross.update(original=cross["candidate"], probes=False)
    run = gate([{**cross, "name": f"cross{i}", "seed": i} for i in range(11)], "--no-timing")
    assert run.code == 0
    cases = run.report["cases"]
    ours = statistics.median(case["wall_ms"] - case["kernel_ms"] for case in cases) / 1e3
    params = cross["params"]
    shape = 1, params["q_len"], params["heads"], params["head_dim"]
    outputs = [torch.randn(shape).bfloat16().transpose(1, 2)] * 2
    rows = len(cases[0]["outputs"]["out"]["rows_sampled"])
    theirs = median_seconds(lambda: torch_harness(params, outputs, rows), 11)
    show_ratio("harness time on the cross case", ours, "PyTorch", theirs, 6)
    show_digest_limit(
        2 * outputs[0].nbytes + 4 * params["kv_len"] * params["heads"] * params["head_dim"]
    )


def start_up():
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "case.json")
        file.write_text(json.dumps(SMALL_CASE))

        def seconds(*command):
            return seconds_of(lambda: subprocess.run(command, check=True, capture_output=True))

        ours = [seconds(BUILD / "kernelgate", "gate", file, "--no-timing") for _ in range(51)]
        theirs = [seconds(sys.executable, "-c", "import torch") for _ in range(7)]
    medians = statistics.median(ours), "import torch", statistics.median(theirs)
    show_ratio("process start to verdict", *medians, 30)


def main():
    torch.manual_seed(0)
    comparison()
    cross_case()
    start_up()
