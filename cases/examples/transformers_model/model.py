"""A transformers model as a `decoder` kernel."""

from types import SimpleNamespace

import torch
from transformers import AutoConfig, AutoModelForCausalLM, DynamicCache

LAYER_WEIGHTS = {
    "attention_norm": "input_layernorm",
    "wq": "self_attn.q_proj",
    "wk": "self_attn.k_proj",
    "wv": "self_attn.v_proj",
    "q_norm": "self_attn.q_norm",
    "k_norm": "self_attn.k_norm",
    "wo": "self_attn.o_proj",
    "mlp_norm": "post_attention_layernorm",
    "w_gate": "mlp.gate_proj",
    "w_up": "mlp.up_proj",
    "w_down": "mlp.down_proj",
}


def from_tensors(case, **options):
    """A model with the case's geometry and seeded weights."""
    config = AutoConfig.for_model(
        case["architecture"],
        num_hidden_layers=case["layers"],
        hidden_size=case["hidden"],
        num_attention_heads=case["heads"],
        num_key_value_heads=case["kv_heads"],
        head_dim=case["head_dim"],
        intermediate_size=case["intermediate"],
        vocab_size=case["vocab"],
        rms_norm_eps=case["eps"],
        rope_parameters={"rope_type": "default", "rope_theta": case["theta"]},
        tie_word_embeddings=False,
    )
    weights = {
        f"model.layers.{layer}.{theirs}.weight": weight
        for ours, theirs in LAYER_WEIGHTS.items()
        for layer, weight in enumerate(case.get(ours, ()))
    }
    weights["model.embed_tokens.weight"] = case["embedding"]
    weights["model.norm.weight"] = case["final_norm"]
    weights["lm_head.weight"] = case.get("lm_head", case["embedding"])
    model = AutoModelForCausalLM.from_config(config, **options)
    model.load_state_dict(weights)
    return model


def step_prepare(embedding, checkpoint=None, attention="sdpa", **case):
    options = {"dtype": embedding.dtype, "attn_implementation": attention}
    if checkpoint:
        model = AutoModelForCausalLM.from_pretrained(checkpoint, **options)
    else:
        model = from_tensors({**case, "embedding": embedding}, **options)
    return SimpleNamespace(model=model.to(embedding.device).eval(), cache=None)


@torch.no_grad()
def step(state, tokens, k_cache, v_cache, position, count):
    if position == 0:
        state.cache = DynamicCache()
    new = slice(position, position + count)
    result = state.model(tokens[None, new], past_key_values=state.cache, logits_to_keep=1)
    # The model keeps a cache of its own; the copies let each new slot be checked.
    for index, layer in enumerate(state.cache.layers):
        k_cache[index, :, new] = layer.keys[0, :, new]
        v_cache[index, :, new] = layer.values[0, :, new]
    logits = result.logits[0, -1].float()
    return {"logits": logits, "next_token": logits.argmax()}
