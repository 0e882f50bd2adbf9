"""The zoo of quantised kernels: for each format, the right ways to work and the faults."""

from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
ZOO = HERE / "zoo.c"
ALONG_K = {"order": [1, 0]}


def quantized(dtype, **keys):
    return {"dtype": dtype, "quantized": keys}


def both(entry):
    return {"a": entry, "b": entry | ALONG_K}


class Family(NamedTuple):
    tensors: dict
    right: list
    wrong: list
    keys: dict = {}  # noqa: RUF012
    dtype: str = "bf16"
    k: int = 160


PROMOTED = {"accumulate": {"type": "fp8_tensor_core", "promote_every": 128}}
MATMULS = {
    "mxfp4": Family(
        both({"quantized": "mxfp4"}),
        ["", "dequantizes"],
        ["nibbles_exchanged", "next_scale", "in_bf16"],
    ),
    "mxfp4_partial": Family(both({"quantized": "mxfp4"}), [""], ["whole_blocks"], k=130),
    "mxfp6": Family(both({"quantized": "mxfp6"}), [""], ["next_scale"], dtype="f32"),
    "mxfp6_e3m2": Family(both({"quantized": "mxfp6", "dtype": "f6e3m2"}), [""], ["in_bf16"]),
    "mxfp8": Family(
        both({"quantized": {"format": "mxfp8", "layout": "swizzled"}}),
        ["", "dequantizes"],
        ["plain_layout", "next_scale"],
    ),
    "nvfp4": Family(
        both({"quantized": "nvfp4"}),
        ["", "dequantizes"],
        ["normal_scales", "next_scale", "nibbles_exchanged"],
        dtype="f16",
    ),
    "nvfp4_global": Family(
        both({"quantized": {"format": "nvfp4", "layout": "swizzled", "global_scale": True}}),
        ["", "dequantizes"],
        ["lost_global", "plain_layout", "normal_scales"],
    ),
    "int4": Family(
        {"b": quantized("i4", block=32, scales="bf16") | ALONG_K},
        ["", "dequantizes"],
        ["unsigned_nibbles", "nibbles_exchanged", "next_scale", "in_bf16"],
    ),
    "uint4_zeros": Family(
        {"b": quantized("u4", block=64, scales="f16", zeros=True)},
        ["", "dequantizes", "dequantizes by_a_bias"],
        ["lost_zero", "whole_blocks"],
        dtype="f16",
    ),
    "int8_channels": Family({"b": quantized("i8", block="row")}, ["", "dequantizes"], ["in_bf16"]),
    "int8": Family(
        {"a": quantized("u8", block="row", zeros=True), "b": quantized("i8", block="row")},
        ["in_i32"],
        ["saturating_pairs", "lost_zero", "sign_trick"],
        {"accumulate": "i32"},
        "f32",
    ),
    "fp8_blocks": Family(
        {"a": quantized("f8e4m3", block=128), "b": quantized("f8e4m3", block=[128, 8])},
        ["", "tensor_core"],
        ["next_scale", "in_bf16", "normal_codes"],
        PROMOTED,
        k=512,
    ),
    "fp8_tensors": Family(
        both(quantized("f8e4m3")), ["tensor_core"], ["in_bf16"], {"accumulate": "fp8_tensor_core"}
    ),
    "fp8_promoted": Family(both(quantized("f8e4m3")), [""], ["tensor_core"], PROMOTED, k=2048),
    "fp8_plain": Family({"b": {"dtype": "f8e4m3"}}, [""], ["normal_codes", "top_lost"]),
    "fp8_in_f32": Family(both(quantized("f8e4m3fnuz")), [""], ["tensor_core"], dtype="f32"),
}

QUANTIZERS = {
    "mxfp4": Family(
        {"y": {"quantized": "mxfp4"}},
        ["", "power_above", "power_above epsilon"],
        ["truncates", "scale_doubled", "scale_halved", "nibbles_exchanged", "half_the_block"],
    ),
    "mxfp8": Family(
        {"y": {"quantized": {"format": "mxfp8", "layout": "swizzled"}}},
        ["", "power_above"],
        ["truncates", "scale_halved", "no_clamp", "forgets_sign"],
        dtype="f32",
    ),
    "nvfp4": Family(
        {"y": {"quantized": "nvfp4"}}, ["", "reciprocal"], ["scale_doubled", "unrounded_scale"]
    ),
    "int8": Family(
        {"y": quantized("i8", block=32, scales="f16")},
        ["", "unrounded_scale ties_away", "half_step_more"],
        ["truncates", "scale_doubled", "forgets_sign"],
        dtype="f32",
    ),
    "int8_rows": Family(
        {"y": quantized("i8", block="row")}, [""], ["misses_the_first", "misses_the_last"]
    ),
    "fp8_tensor": Family({"y": quantized("f8e4m3")}, [""], ["misses_the_first", "misses_the_last"]),
    "uint4_zeros": Family(
        {"y": quantized("u4", block=64, zeros=True)},
        ["", "ties_away"],
        ["truncates", "scale_doubled"],
    ),
    "fp8_blocks": Family(
        {"y": quantized("f8e4m3", block=[4, 64])},
        ["", "epsilon reciprocal", "power_above"],
        ["zero_over_zero", "truncates", "half_the_block"],
    ),
    "fp8_static": Family(
        {"y": quantized("f8e4m3"), "y_scales": {"fill": {"constant": 0.005}}},
        ["given_scale"],
        ["given_scale no_clamp", "given_scale truncates"],
    ),
}


def kernel(symbol, traits, **params):
    return {"kernel": f"{ZOO}:{symbol}", "params": {"traits": traits, **params}}


def matmul_case(name, traits, reference=None, seed=0):
    """With the keys that give it a truth, it is a custom case."""
    family = MATMULS[name]
    case = family.keys | {
        "name": f"{name} {traits}".strip(),
        "op": "matmul",
        "seed": seed,
        "params": {"m": 6, "n": 16, "k": family.k, "dtype": family.dtype},
        "candidate": kernel("matmul", traits),
        "tensors": family.tensors,
    }
    if reference is None:
        return case | {"original": "builtin:matmul_simple"}
    shapes = {"a": ["m", "k"], "b": ["k", "n"], "out": ["m", "n"]}
    tensors = {key: family.tensors.get(key, {}) | {"shape": shapes[key]} for key in shapes}
    tensors["out"]["role"] = "output"
    if (format_of_b := tensors["b"].get("quantized")) is not None:
        keys = {"format": format_of_b} if isinstance(format_of_b, str) else format_of_b
        tensors["b"]["quantized"] = keys | {"axis": 0}
    return case | {"op": "custom", "tensors": tensors} | reference


def quantizer_case(name, traits, reference=None, seed=0):
    family, shape = QUANTIZERS[name], {"shape": [10, 136]}
    output = family.tensors["y"] | shape | {"role": "output"}
    return (reference or {}) | {
        "name": f"{name} {traits}".strip(),
        "op": "custom",
        "seed": seed,
        "params": {"dtype": family.dtype},
        "candidate": kernel("quantize", traits),
        "tensors": {"x": shape} | family.tensors | {"y": output},
    }


def misjudged(kg, families, make_case, **options):
    """Gates each specimen, and gives those whose status is not the right one."""
    wanted = {}
    for name, family in families.items():
        for status, all_traits in (("passed", family.right), ("failed", family.wrong)):
            for traits in all_traits:
                wanted[make_case(name, traits)["name"]] = status, make_case(name, traits, **options)
    outcome = kg.gate([case for _, case in wanted.values()])
    assert len(outcome.report["cases"]) == len(wanted), outcome
    return {
        case["id"]: [case["status"], *(finding["message"] for finding in case["findings"])]
        for case in outcome.report["cases"]
        if case["status"] != wanted[case["id"]][0]
        or (case["status"] == "passed" and case["findings"])
    }
