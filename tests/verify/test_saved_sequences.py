"""A sequence is judged again step by step, from what --save kept."""

import json
from pathlib import Path

from sequence.recurrences import DECAY_CASE
from verify.checks import check_agrees, edited, named, saved_file, verify

KERNELS = Path(__file__).parents[1] / "sequence"
DECODER = {
    "op": "decoder",
    "params": {
        **{"layers": 4, "hidden": 48, "heads": 4, "kv_heads": 2, "head_dim": 16, "vocab": 96},
        **{"prompt_len": 24, "chunk_size": 10, "new_tokens": 6},
    },
    "original": "builtin:decoder_simple",
    "candidate": "builtin:decoder_chunked",
}


def decay(fault=""):
    return {"kernel": f"{KERNELS}/recurrences.py:decay", "params": {"fault": fault, "at": 6}}


def test_decoders_right_and_wrong(kg):
    variants = {dtype: {"params": {"dtype": dtype}} for dtype in ("f64", "f32", "bf16")}
    for fault in "drops_last_of_chunk", "old_slot":
        kernel = {"kernel": f"{KERNELS}/faulty_decoder.py:decoder", "params": {"fault": fault}}
        variants[fault] = {"candidate": kernel}
        variants[f"original_{fault}"] = {"original": kernel}
    gated = kg.gate({**DECODER, "variants": variants}, "--save", "kept")
    assert [one["status"] for one in gated.report["cases"]].count("failed") == 2, gated
    check_agrees(kg, gated)


def test_custom_sequences_right_and_wrong(kg):
    case = {
        **DECAY_CASE,
        "variants": {
            "right": {"reference": decay(), "original": decay(), "candidate": decay()},
            "wrong": {"reference": decay(), "candidate": decay("forgets")},
            "wrong_beside_original": {"original": decay(), "candidate": decay("forgets")},
            "stops": {"reference": decay(), "candidate": decay("refuses")},
            "wrong_original": {
                "reference": decay(),
                "original": decay("forgets"),
                "candidate": decay(),
            },
        },
    }
    gated = kg.gate(case, "--save", "kept")
    assert [one["status"] for one in gated.report["cases"]].count("failed") == 3, gated
    check_agrees(kg, gated)
    gated = kg.gate(kg.root / "cases/examples/kv_cache/cases.json", "--save", "kept")
    assert gated.code == 0, gated
    check_agrees(kg, gated)


def test_edits_are_named(kg):
    gated = kg.gate(DECODER, "--save", "kept", "--max-slowdown", "1000", timing=True)
    check_agrees(kg, gated)
    phase = next(iter(gated.case["timing"]["phases"]))
    for path in (
        ("sequence", "tokens", 2),
        ("outputs", "logits", "candidate_vs_fp64_sample", "max_abs"),
        ("timing", "phases", phase, "speedup"),
    ):
        outcome = verify(kg, edited(gated.report, ("cases", 0, *path), 1000))
        assert named(outcome) == {".".join(map(str, path))}

    file = saved_file(kg, gated.case)
    content = bytearray(file.read_bytes())
    start = 8 + int.from_bytes(content[:8], "little")
    key = "step.candidate_4.logits"
    content[start + json.loads(content[8:start])[key]["data_offsets"][0]] ^= 1
    file.write_bytes(content)
    outcome = verify(kg, gated.report)
    assert outcome.code == 1 and key in outcome.stdout, outcome
