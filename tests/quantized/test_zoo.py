"""Right and faulty kernels for each quantised format, judged with no tolerance."""

import pytest
from quantized.specimens import (
    HERE,
    MATMULS,
    QUANTIZERS,
    ZOO,
    kernel,
    matmul_case,
    misjudged,
    quantized,
    quantizer_case,
)


def test_matmuls(kg):
    assert misjudged(kg, MATMULS, matmul_case) == {}


def test_custom_matmuls_with_a_reference_in_c(kg):
    keys = {"reference": f"{ZOO}:product", "original": f"{ZOO}:matmul"}
    assert misjudged(kg, MATMULS, matmul_case, reference=keys) == {}


def test_custom_matmuls_with_a_reference_in_pytorch(kg):
    families = {name: MATMULS[name] for name in ("int4", "fp8_blocks", "fp8_promoted")}
    keys = {"reference": f"{HERE}/in_torch.py:product"}
    assert misjudged(kg, families, matmul_case, reference=keys) == {}


@pytest.mark.parametrize(
    "keys",
    [
        {"reference": f"{HERE}/in_torch.py:product"},
        {"reference": f"{ZOO}:product", "original": f"{ZOO}:matmul"},
    ],
    ids=["traced", "black_box"],
)
def test_exact_dequantising_leaves_no_room_for_a_narrow_accumulator(kg, keys):
    narrow = matmul_case("mxfp4", "in_bf16", keys, seed=1)
    declared = narrow | {"name": "declared", "accumulate": "bf16"}
    right = matmul_case("mxfp4", "dequantizes", keys, seed=1)
    cases = kg.gate([narrow, declared, right]).report["cases"]
    assert [case["status"] for case in cases] == ["failed", "passed", "passed"]
    assert {finding["kind"] for finding in cases[0]["findings"]} == {"precision_loss"}


def test_quantisers(kg):
    keys = {"reference": f"{HERE}/in_torch.py:identity"}
    assert misjudged(kg, QUANTIZERS, quantizer_case, reference=keys) == {}


QUANTIZED_PRODUCT = """
import numpy as np

def matmul(a, b, first, last):
    out = a @ b
    scales = np.maximum(np.abs(out[:, first:last]).max(1, keepdims=True) / 127, 1e-30)
    return np.clip(np.rint(out / scales), -127, 127).astype(np.int8), scales
"""


@pytest.mark.parametrize(("first", "last", "code"), [(0, 4096, 0), (1, 4096, 1), (0, 4095, 1)])
def test_the_scale_of_a_product_must_follow_the_ends_of_its_block(kg, first, last, code):
    kg.write("k.py", QUANTIZED_PRODUCT)
    case = {
        "op": "matmul",
        "params": {"m": 8, "n": 4096, "k": 16},
        "candidate": {"kernel": "k.py:matmul", "params": {"first": first, "last": last}},
        "tensors": {"out": quantized("i8", block="row")},
    }
    outcome = kg.gate(case)
    assert outcome.code == code, outcome
    assert ("element of each block dominant" in outcome.stdout) == bool(code)


def test_a_fault_that_only_some_codes_show_needs_no_witness(kg):
    outcome = kg.gate(matmul_case("nvfp4", "normal_scales", {"reference": f"{ZOO}:product"}))
    assert outcome.kinds() == {"mismatch"}
    assert "with subnormal scales" in outcome.stdout


@pytest.mark.parametrize(("traits", "code"), [("ties_away", 0), ("forgets_sign", 1)])
def test_an_original_can_stand_in_for_the_truth_of_a_quantiser(kg, traits, code):
    outcome = kg.gate(quantizer_case("int8", traits, {"original": kernel("quantize", "")}))
    assert outcome.code == code, outcome


def test_plain_integers_get_their_whole_range(kg):
    def case(traits, **a):
        return {
            "name": f"{traits} {len(a)}",
            "op": "matmul",
            "params": {"m": 4, "n": 4, "k": 64},
            "candidate": kernel("matmul", traits),
            "tensors": {"a": {"dtype": "u8", **a}, "b": {"dtype": "i8"}, "out": {"dtype": "i32"}},
        }

    seven_bits = case("saturating_pairs", fill={"integers": [0, 128]})
    report = kg.gate([case("in_i32"), case("saturating_pairs"), seven_bits]).report
    assert [one["status"] for one in report["cases"]] == ["passed", "failed", "passed"]


def test_a_failure_names_the_accumulator_that_would_allow_it(kg):
    assert (
        '"accumulate": "fp8_tensor_core"'
        in kg.gate(matmul_case("fp8_in_f32", "tensor_core")).stdout
    )


ATTENTION = """
import numpy as np

def values(codes, scales, zeros, dtype, fault):
    if fault == "next_token":
        scales = np.roll(scales, 1, axis=2)
    zeros = 0 if zeros is None or fault == "lost_zero" else zeros.astype(np.float32)
    exact = (codes.astype(np.float32) - zeros) * scales.astype(np.float32)
    return exact.astype(dtype).astype(np.float32)

def attention(q, k, k_scales, v, v_scales, scale, kv_lens, fault, k_zeros=None, v_zeros=None):
    keys = values(k, k_scales, k_zeros, q.dtype, fault)
    rows = values(v, k_scales if fault == "scales_of_k" else v_scales, v_zeros, q.dtype, "")
    out = np.empty(q.shape, np.float32)
    for batch, length in enumerate(kv_lens):
        scores = q[batch].astype(np.float32) @ keys[batch, :, :length].swapaxes(1, 2) * scale
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        out[batch] = weights @ rows[batch, :, :length] / weights.sum(-1, keepdims=True)
    return out.astype(q.dtype)
"""


def test_attention_with_a_quantised_cache(kg):
    kg.write("cache.py", ATTENTION)
    caches = {
        "fp8": (quantized("f8e4m3"), ["scales_of_k"]),
        "int8": (quantized("i8", block="row", scales="f16"), ["next_token", "scales_of_k"]),
        "uint4": (quantized("u4", block="row", zeros=True), ["lost_zero"]),
        "mxfp4": ({"quantized": "mxfp4"}, ["next_token"]),
    }
    sizes = {"batch": 2, "heads": 2, "q_len": 3, "kv_len": 70, "head_dim": 32, "ragged": True}
    cases = [
        {
            "name": f"{name} {dtype} {fault}",
            "op": "attention",
            "params": sizes | {"dtype": dtype},
            "original": "builtin:attention_flash",
            "candidate": {"kernel": "cache.py:attention", "params": {"fault": fault}},
            "tensors": {"k": entry, "v": entry},
        }
        for name, (entry, faults) in caches.items()
        for dtype in ("bf16", "f32")
        for fault in ["right", *faults]
    ]
    for case in kg.gate(cases).report["cases"]:
        assert (case["findings"] == []) == case["id"].endswith("right"), case["findings"]
        assert (case["status"] == "passed") == case["id"].endswith("right"), case["id"]
