"""Calls captured from a running program, and replayed by the gate."""

import hashlib
import json
import os

import kernelgate
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch.nn.functional import scaled_dot_product_attention as imported_early

MODEL = "distilbert/distilgpt2"


def manifest(capture):
    return json.loads(capture.case_file.with_name("manifest.json").read_text())


def check_replay(capture, outcome):
    """The gate ran on the very bytes and strides that the program had."""
    assert outcome.code == 0, outcome
    calls = manifest(capture)["calls"]
    assert len(calls) == len(outcome.report["cases"]) == capture.count
    for call, result in zip(calls, outcome.report["cases"], strict=True):
        assert result["status"] == "passed"
        for name, replayed in result["inputs"].items():
            for key in "shape", "strides", "dtype", "sha256":
                assert replayed[key] == call["tensors"][name][key]


def test_sdpa_in_all_its_forms(kg):
    torch.manual_seed(0)
    q, k, v = torch.randn(2, 9, 3, 4, 16).permute(2, 0, 3, 1, 4)  # a fused projection
    before = F.scaled_dot_product_attention
    with (
        pytest.warns(UserWarning, match="1 skipped, as dropout"),
        kernelgate.capture(kg.folder / "calls", limit=9, save_outputs=True) as capture,
    ):
        F.scaled_dot_product_attention(q, k, v, dropout_p=0.5)
        imported_early(q[:, :, :4], k, v, is_causal=True)
        imported_early(query=q, key=k[:, :2], value=v[:, :2], scale=0.3, enable_gqa=True)
        imported_early(q, k, v, torch.rand(9, 9) < 0.7)
        imported_early(q, k[:1], v[:1], torch.randn(2, 1, 1, 9).expand(2, 4, 9, 9))
        imported_early(q[0], k[0], v[0], torch.randn(4, 9, 9))
        imported_early(q[0, 0], k[0, 0], v[0, 0])
        imported_early(*(torch.stack([t, -t]) for t in (q, k, v)), torch.randn(2, 1, 9, 9))
        with torch.autocast("cpu"):
            imported_early(q, k, v)
        for _ in range(2):  # the second is past the limit
            torch.nn.MultiheadAttention(32, 2)(*torch.randn(3, 5, 1, 32), need_weights=False)
    assert F.scaled_dot_product_attention is before is imported_early
    assert capture.count == 9
    first = manifest(capture)["calls"][0]
    file = kg.folder / "calls" / first["file"]
    assert first["sha256"] == hashlib.sha256(file.read_bytes()).hexdigest()
    assert first["tensors"]["k"]["strides"] == list(k.stride())
    assert torch.equal(load_file(file)["k"], k)
    check_replay(capture, kg.gate(capture.case_file))
    check_replay(capture, kg.gate(capture.case_file.with_name("saved.json")))


def test_a_kernel_is_judged_from_its_saved_outputs(kg):
    def drops_a_key_of_long_rows(q, k, v):
        keys = min(k.shape[2], 40)
        return F.scaled_dot_product_attention(q, k[:, :, :keys], v[:, :, :keys])

    torch.manual_seed(0)
    with kernelgate.capture(kg.folder, candidate=drops_a_key_of_long_rows):
        for keys in 40, 41:
            F.scaled_dot_product_attention(*torch.randn(3, 1, 2, keys, 16).bfloat16())
    outcome = kg.gate(kg.folder / "saved.json", timing=True, env={"VIRTUAL_ENV": "", "PATH": "/"})
    assert [result["status"] for result in outcome.report["cases"]] == ["passed", "failed"]
    assert outcome.kinds() == {"mismatch"}
    assert not any("timing" in result for result in outcome.report["cases"])


def test_any_function_becomes_a_custom_case(kg, monkeypatch):
    source = "def step(total, x, gain, bias=None):\n total += x * gain\n return total, x[::2] {}\n"
    kg.write("captured_step.py", source.format("+ 1"))
    kg.write("broken.py", source.format("+ 2"))
    monkeypatch.syspath_prepend(kg.folder)
    capture = kernelgate.capture(
        kg.folder / "calls", "captured_step:step", limit=1, when=lambda total, x, gain: gain > 1
    )
    total, x = np.random.default_rng(0).normal(size=(2, 6, 8))
    for gain in 1, 2.5:
        assert capture(total, x.T.copy().T, gain)[0] is total
    outcome = kg.gate(capture.case_file)
    check_replay(capture, outcome)
    assert outcome.case["params"]["gain"] == 2.5
    assert outcome.case["outputs"]["total"]["sha256"]["candidate"] == (
        hashlib.sha256(total.tobytes()).hexdigest()
    )
    assert kg.gate(capture.case_file, "--candidate", "broken.py:step").code == 1


def test_160_calls_of_a_pretrained_model(kg):
    os.environ.setdefault("HF_HOME", kg.env["HF_HOME"])
    import transformers

    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
        model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.bfloat16)
    except OSError as error:
        pytest.skip(f"cannot download {MODEL}: {error}")
    prompt = tokenizer("A kernel that is fast but wrong is worth nothing, so", return_tensors="pt")
    with kernelgate.capture(kg.folder, limit=160) as capture:
        model.generate(**prompt, min_new_tokens=27, max_new_tokens=27, do_sample=False)
    outcome = kg.gate(capture.case_file, "--save", "kept")
    check_replay(capture, outcome)
    assert set(outcome.report["pass_counts"].values()) == {160}
    verified = json.loads(kg.run("verify", "report.json", "-o", "-").stdout)
    assert verified["status"] == "passed"
    assert sum(result["tensors_checked"] for result in verified["cases"]) == 160
    for key in "pass_counts", "manifest_sha256":
        assert verified[key] == outcome.report[key]
    for result in outcome.report["cases"]:
        assert 1e-4 < result["outputs"]["out"]["original_vs_fp64_sample"]["relative_l2"] < 4e-3
