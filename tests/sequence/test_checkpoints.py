"""Hugging Face folders, and the fp64 reference against the transformers library."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest

MODEL = Path(__file__).parents[2] / "cases/examples/transformers_model/model.py"
PROMPT = [(7 * at * at + 3) % 96 for at in range(40)]
LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
MODELS = {
    "qwen3": ("qwen3", True, {"rope_type": "default"}),
    "llama3": ("llama", False, LLAMA3),
    "linear": ("llama", True, {"rope_type": "linear", "factor": 4.0}),
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """For each model: its folder, and what transformers generates from PROMPT."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    models = {}
    for name, (architecture, tied, rope) in MODELS.items():
        torch.manual_seed(0)
        config = AutoConfig.for_model(
            architecture,
            num_hidden_layers=3,
            hidden_size=48,
            num_attention_heads=4,
            num_key_value_heads=2,
            head_dim=16,
            intermediate_size=80,
            vocab_size=96,
            initializer_range=0.15,
            tie_word_embeddings=tied,
            rope_parameters={"rope_theta": 500.0, **rope},
            eos_token_id=None,
        )
        model = AutoModelForCausalLM.from_config(config).eval()
        for weight in model.parameters():
            if weight.ndim == 1:
                torch.nn.init.uniform_(weight, 0.5, 1.5)
        folder = tmp_path_factory.mktemp(name)
        model.save_pretrained(folder, max_shard_size="1GB" if name == "linear" else "60KB")
        tokens = model.generate(torch.tensor([PROMPT]), max_new_tokens=6, do_sample=False)
        models[name] = folder, tokens[0, len(PROMPT) :].tolist()
    return models


def case(checkpoint, **params):
    params = {"prompt": PROMPT, "new_tokens": 6, "chunk_size": 16, **params}
    params["checkpoint"] = str(checkpoint)
    return {"op": "decoder", "params": params, "candidate": "builtin:decoder_chunked"}


def test_the_reference_agrees_with_transformers(kg, saved):
    cases = [
        {**case(folder, dtype=dtype), "name": f"{name} {dtype}", "original": f"{MODEL}:step"}
        for name, (folder, _) in saved.items()
        for dtype in ("f32", "bf16")
    ]
    outcome = kg.gate(cases)
    assert outcome.code == 0, outcome
    assert outcome.kinds("warning") == set(), outcome
    for result, (folder, tokens) in zip(outcome.report["cases"][::2], saved.values(), strict=True):
        assert result["sequence"]["tokens"] == tokens
        for output in ("k_cache", "v_cache", "logits"):
            assert 0 < result["outputs"][output]["original_vs_fp64_sample"]["relative_l2"] < 1e-5
        files = [folder / "config.json", *folder.glob("model*")]
        assert result["sequence"]["checkpoint_sha256"] == {
            file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in files
        }
    assert len(outcome.report["cases"][0]["sequence"]["checkpoint_sha256"]) > 3  # it has shards


def edited(kg, folder, **changes):
    shutil.copytree(folder, kg.folder / "model")
    kg.write("model/config.json", {**json.loads((folder / "config.json").read_text()), **changes})
    return "model"


def test_the_older_spelling_of_rope_reads_alike(kg, saved):
    folder, tokens = saved["llama3"]
    older = edited(kg, folder, rope_parameters=None, rope_theta=500, rope_scaling=LLAMA3)
    assert kg.gate(case(older)).case["sequence"]["tokens"] == tokens


def test_paths_on_the_command_line_start_from_the_working_folder(kg, saved):
    edited(kg, saved["qwen3"][0])
    file = kg.write("elsewhere/cases.json", case("absent", layers=2))
    outcome = kg.gate(file, "--set", "checkpoint=model")
    assert outcome.code == 0, outcome
    assert outcome.case["inputs"]["wq"]["shape"] == [2, 64, 48]
    assert outcome.case["definition"]["params"]["checkpoint"] == "../model"


def test_verify_needs_no_checkpoint(kg, saved):
    assert kg.gate(case(edited(kg, saved["qwen3"][0])), timing=True).code == 0
    shutil.rmtree(kg.folder / "model")
    outcome = kg.run("verify", "report.json")
    assert outcome.code == 0, outcome


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model_type": "gemma2"}, 'the architecture "gemma2" is not supported'),
        ({"rope_scaling": {"type": "yarn", "factor": 4}}, 'RoPE scaling "yarn" is not supported'),
        ({"rope_parameters": {"rope_type": "dynamic"}}, 'RoPE scaling "dynamic" is not supported'),
        ({"attention_bias": True}, "attention_bias is not supported"),
        ({"use_sliding_window": True}, "use_sliding_window is not supported"),
        ({"hidden_act": "gelu"}, '"gelu" is not supported'),
        ({"quantization_config": {}}, "quantization_config is not supported"),
        ({"hidden_size": "48"}, '"hidden_size" to be a size'),
        ({"num_hidden_layers": 4}, "has no tensor layers.3."),
        ({"intermediate_size": 81}, "shape [81,48] but got f32 [80,48]"),
        ({"tie_word_embeddings": False}, "has no tensor lm_head.weight"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(kg, saved, changes, cause):
    outcome = kg.gate(case(edited(kg, saved["qwen3"][0], **changes)))
    assert outcome.code == 2, outcome
    assert cause in outcome.stderr


def test_a_missing_shard_and_a_contrary_param_are_named(kg, saved):
    folder = edited(kg, saved["qwen3"][0])
    assert "heads is 8 but the checkpoint has 4" in kg.gate(case(folder, heads=8)).stderr
    shard = next((kg.folder / folder).glob("model-00002*"))
    shard.unlink()
    assert shard.name in kg.gate(case(folder)).stderr


def test_a_pretrained_model(kg):
    if not (folder := os.environ.get("KERNELGATE_CHECKPOINT")):
        pytest.skip("no pretrained model: set KERNELGATE_CHECKPOINT to a Llama or Qwen3 folder")
    outcome = kg.gate({**case(folder), "original": f"{MODEL}:step", "probes": False})
    assert outcome.code == 0, outcome
    assert outcome.kinds("warning") == set(), outcome
