"""The harness's quantiser, held to torchao's bits; and what a case may say of a format."""

import numpy as np
import pytest
import torch
from quantized.specimens import HERE, ZOO, kernel, matmul_case, quantized, quantizer_case
from safetensors import deserialize
from safetensors.torch import save_file

NOTHING = "def nothing(out): out[...] = 0\n"


def stored_inputs(kg, values, entries):
    """The bytes that a kernel gets for these values in each format."""
    np.save(kg.folder / "x.npy", values.numpy())
    kg.write("k.py", NOTHING)
    tensors = {name: entry | {"file": "x.npy"} for name, entry in entries.items()}
    tensors["out"] = {"shape": [1], "role": "output"}
    kernels = dict.fromkeys(["candidate", "original"], "k.py:nothing")
    outcome = kg.gate({"op": "custom", "tensors": tensors, **kernels}, "--save", "saved")
    assert outcome.code == 0, outcome
    (file,) = (kg.folder / "saved").iterdir()
    return {key[6:]: bytes(entry["data"]) for key, entry in deserialize(file.read_bytes())}


def bytes_of(tensor):
    return tensor.contiguous().flatten().view(torch.uint8).numpy().tobytes()


def packed(codes, bits):
    planes = np.unpackbits(codes.numpy().astype(np.uint8).reshape(-1, 1), 1, bits, "little")
    return np.packbits(planes, bitorder="little").tobytes()


def test_codes_and_scales_are_those_of_torchao(kg):
    from torchao.prototype.mx_formats import mx_tensor, nvfp4_tensor, utils
    from torchao.quantization import quant_primitives as affine

    torch.manual_seed(0)
    x = torch.randn(130, 160) * 2.0 ** torch.randint(-8, 6, (130, 1))
    blocked = {
        "f4e2m1": ("mxfp4", torch.float4_e2m1fn_x2),
        "f6e2m3": ("mxfp6", "fp6_e2m3"),
        "f6e3m2": ("mxfp6", "fp6_e3m2"),
        "f8e4m3": ("mxfp8", torch.float8_e4m3fn),
        "f8e5m2": ("mxfp8", torch.float8_e5m2),
    }
    entries = {name: quantized(name, format=named) for name, (named, _) in blocked.items()} | {
        "swizzled": {"quantized": {"format": "mxfp4", "layout": "swizzled"}},
        "nvfp4": {"quantized": "nvfp4"},
        "two_level": {"quantized": {"format": "nvfp4", "global_scale": True}},
        "uint4": quantized("u4", block=32, zeros="u8"),
        "int4": quantized("i4", block=32),
    }
    ours = stored_inputs(kg, x, entries)

    theirs = {}
    for name, (_, elements) in blocked.items():
        scales, codes = mx_tensor.to_mx(x, elements, 32)
        theirs[name] = packed(codes, 6) if "f6" in name else bytes_of(codes)
        theirs[f"{name}_scales"] = bytes_of(scales)
    scales = mx_tensor.to_mx(x, torch.float4_e2m1fn_x2, 32)[0]
    theirs["swizzled_scales"] = bytes_of(utils.to_blocked(scales.view(torch.uint8)))
    whole = nvfp4_tensor.per_tensor_amax_to_scale(x.abs().max())
    for name, global_scale in (("nvfp4", None), ("two_level", whole)):
        scales, codes = nvfp4_tensor.nvfp4_quantize(x, 16, global_scale)
        theirs[name], theirs[f"{name}_scales"] = bytes_of(codes), bytes_of(scales)
    theirs["two_level_global_scale"] = bytes_of(whole)
    for name, mapping, dtype, ends in (
        ("uint4", affine.MappingType.ASYMMETRIC, torch.uint8, (0, 15)),
        ("int4", affine.MappingType.SYMMETRIC, torch.int8, (-8, 7)),
    ):
        scales, zeros = affine.choose_qparams_affine(x, mapping, (1, 32), dtype, *ends)
        codes = affine.quantize_affine(x, (1, 32), scales, zeros, dtype, *ends)
        theirs[name], theirs[f"{name}_scales"] = packed(codes, 4), bytes_of(scales)
        if name == "uint4":
            theirs["uint4_zeros"] = bytes_of(zeros.to(torch.uint8))
    assert [key for key in theirs if ours[key] != theirs[key]] == []


def test_a_checkpoints_codes_are_taken_as_they_are(kg):
    codes = torch.arange(6 * 80).reshape(6, 80).to(torch.uint8)
    scales = torch.arange(120, 150).reshape(6, 5).to(torch.uint8)
    save_file({"blocks": codes, "scales": scales}, kg.folder / "w.safetensors")
    case = matmul_case("mxfp4", "")
    case["tensors"] = case["tensors"] | {
        "a": {"quantized": "mxfp4", "file": "w.safetensors:blocks"},
        "a_scales": {"file": "w.safetensors:scales"},
    }
    outcome = kg.gate(case, "--save", "saved")
    assert outcome.code == 0, outcome
    saved = dict(deserialize(next((kg.folder / "saved").iterdir()).read_bytes()))
    assert bytes(saved["input.a"]["data"]) == bytes_of(codes)
    assert bytes(saved["input.a_scales"]["data"]) == bytes_of(scales)
    assert kg.run("verify", "report.json").code == 0


def test_saved_cases_are_verified_and_written_out_again(kg):
    keys = {"reference": f"{HERE}/in_torch.py:identity"}
    cases = [
        matmul_case("uint4_zeros", "lost_zero"),
        matmul_case("fp8_blocks", "tensor_core"),
        matmul_case("nvfp4_global", "", {"reference": f"{ZOO}:product"}),
        *(quantizer_case("mxfp8", traits, keys) for traits in ("", "truncates")),
        quantizer_case("fp8_static", "given_scale", keys),
    ]
    first = kg.gate(cases, "--save", "saved").report
    verified = kg.run("verify", "report.json")
    assert verified.code == 0, verified
    again = kg.gate([case["definition"] for case in first["cases"]]).report
    for before, after in zip(first["cases"], again["cases"], strict=True):
        assert (after["status"], after["inputs"]) == (before["status"], before["inputs"])


def test_timed_calls_may_leave_the_padding_of_swizzled_scales(kg):
    keys = {"reference": f"{ZOO}:identity", "original": kernel("quantize", "reciprocal")}
    outcome = kg.gate(quantizer_case("mxfp8", "", keys), "--time-budget=0.1", timing=True)
    assert outcome.case["timing"]["candidate"]["median_ms"] > 0
    assert outcome.kinds() <= {"slower"} and outcome.kinds("warning") <= {"noisy"}, outcome


def test_exploring_finds_the_partial_block(kg):
    case = matmul_case("mxfp4", "whole_blocks")
    assert kg.gate(case).code == 0
    assert kg.gate(case, "--explore").kinds() == {"mismatch"}


def test_a_large_case_has_its_probes_at_a_smaller_shape(kg):
    keys = {"reference": f"{ZOO}:identity"}
    case = quantizer_case("fp8_blocks", "zero_over_zero", keys)
    for entry in case["tensors"].values():
        entry["shape"] = [1024, 320]
    outcome = kg.gate(case | {"original": kernel("quantize", "")})
    assert outcome.kinds() == {"non_finite"}
    assert "for 1024, with blocks of zeros" in outcome.stdout


CACHE = """
import numpy as np

def append(x, cache, cache_scales, position, fault):
    scale = max(np.abs(x).max() / 127, 1e-8)
    cache_scales[:position] *= 1.001 if fault == "drifts" else 1
    cache_scales[position - (fault == "earlier_slot" and position > 2)] = scale
    cache[position] = np.rint(x / scale)

def reference(x, cache, position):
    cache[position] = x
"""


@pytest.mark.parametrize(("fault", "code"), [("", 0), ("earlier_slot", 1), ("drifts", 1)])
def test_a_sequence_may_keep_a_quantised_cache(kg, fault, code):
    kg.write("cache.py", CACHE)
    state = {"shape": [6, 32], "role": "inout", "axes": ["position", "column"]}
    case = {
        "op": "custom",
        "candidate": {"kernel": "cache.py:append", "params": {"fault": fault}},
        "reference": "cache.py:reference",
        "sequence": {"steps": 6, "fresh": ["x"]},
        "tensors": {"x": {"shape": [32]}, "cache": state | quantized("i8", block="row")},
    }
    outcome = kg.gate(case)
    assert outcome.code == code, outcome


@pytest.mark.parametrize(
    ("tensors", "message"),
    [
        ({"a": {"quantized": "mxfp5"}}, 'a.quantized: unknown format "mxfp5"; did you mean'),
        ({"a": {"quantized": "int8"}}, 'that is the tensor\'s "dtype"'),
        ({"a": {"quantized": {"block": 32}}}, 'give the tensor the "dtype" of its codes'),
        ({"a": {"quantized": "mxfp4", "dtype": "bf16"}}, "a.dtype: a quantized tensor has the"),
        ({"a": quantized("i8", blocks=4)}, 'did you mean "block"?'),
        ({"a": quantized("i8", block=0)}, "[1,0] is no shape of a block"),
        ({"a": quantized("i8", block=[1, 1, 1])}, "at most 2 lengths"),
        ({"a": quantized("i8", scales="i8")}, "a floating dtype"),
        ({"a": quantized("f8e4m3", zeros=True)}, "only integer codes have zero points"),
        ({"a": quantized("i8", zeros="u8")}, "u8 cannot hold every code of i8"),
        ({"a": quantized("i8", block=[2, 2], layout="swizzled")}, "swizzled scales need a matrix"),
        ({"a": quantized("i8") | {"strides": [0, 1]}}, "is quantized, so its axes may not"),
        ({"a": quantized("i8"), "a_zeros": {"offset": 1}}, "does not ask for this"),
        ({"a": quantized("i8"), "a_scales": {"shape": [3]}}, "makes a_scales f32 [1,1]"),
        ({"a": quantized("i8") | {"file": "codes.npy"}}, "a_scales needs a file or a fill too"),
        ({"a": {"dtype": "i4", "offset": 1}}, "starts within a byte"),
        ({"a": {"dtype": "c64"}}, "a is complex, which only a custom op takes"),
    ],
)
def test_mistakes_are_named(kg, tensors, message):
    np.save(kg.folder / "codes.npy", np.zeros((6, 160), np.int8))
    outcome = kg.gate(matmul_case("mxfp4", "") | {"tensors": tensors})
    assert outcome.code == 2
    assert "cases.json:" in outcome.stderr and message in outcome.stderr
