"""Every dtype, through each framework, file and check."""

import hashlib
from pathlib import Path

import kernelgate
import ml_dtypes
import numpy as np
import pytest
import torch
from api.calls import same_driver  # noqa: F401
from kernelgate.dtypes import DTYPES
from kernelgate.frameworks.numpy_arrays import numpy_dtype

RELEASED_HEADER = Path(__file__).parents[1] / "formats/v1/include"
COPIES = """
#include <kernelgate/kernel.h>
#include <string.h>
static size_t bytes(const kg_tensor* t) {
  return (t->shape[0] * t->shape[1] * t->dtype.bits + 7) / 8;
}
KG_EXPORT int copy(const kg_call* call) {
  const kg_tensor *x = call->tensor(call, "x"), *out = call->tensor(call, "out");
  memcpy(out->data, x->data, bytes(x) + (int)call->number(call, "more", 0));
  return KG_OK;
}
KG_EXPORT int half_a_byte(const kg_call* call) {
  const kg_tensor *x = call->tensor(call, "x"), *out = call->tensor(call, "out");
  uint8_t* last = (uint8_t*)out->data + bytes(x) - 1;
  memcpy(out->data, x->data, bytes(x) - 1);
  *last = (*last & 0xF0) | (((uint8_t*)x->data)[bytes(x) - 1] & 15);
  return KG_OK;
}
"""


def copying(dtype, candidate, shape=(3, 8), **keys):
    x = {"shape": shape, "dtype": dtype}
    return {
        "name": dtype,
        "op": "custom",
        "candidate": candidate,
        "original": "copies.c:copy",
        "tensors": {"x": x, "out": x | {"role": "output"}},
        "bitwise": True,
        **keys,
    }


@pytest.fixture
def gate(kg):
    kg.write("copies.c", COPIES)
    return kg.gate


@pytest.mark.parametrize(
    ("framework", "body"),
    [
        ("numpy", "def k(x, out): out[...] = x"),
        ("numpy", "def k(x): return x.copy()"),
        ("torch", "def k(x): return x.clone()"),
        ("jax", "import jax.numpy as jnp\ndef k(x): return jnp.array(x)"),
        ("mlx", "import mlx.core as mx\ndef k(x): return mx.array(x)"),
    ],
    ids=["numpy_in_place", "numpy", "torch", "jax", "mlx"],
)
def test_each_framework_sees_the_bits_that_c_does(kg, gate, framework, body):
    kg.write("k.py", body)
    lacking = {"mlx": ["c128"], "jax": ["f6e2m3", "f6e3m2"]}.get(framework, [])
    kernel = {"kernel": "k.py:k", "framework": framework}
    outcome = gate([copying(each.name, kernel) for each in DTYPES if each.name not in lacking])
    assert outcome.code == 0, outcome


def test_files_of_every_dtype_are_read_saved_and_verified(kg, gate):
    kg.write(
        "k.py",
        "import numpy as np\ndef k(x, dtype):\n  return np.load(f'{dtype}.npy').view(x.dtype)",
    )
    cases = []
    for each in DTYPES:
        if each.name == "f8e5m2":  # NumPy cannot read the header that it writes for this one
            continue
        values = np.arange(1, 16).reshape(3, 5) % 7 + 1
        np.save(kg.folder / f"{each.name}.npy", np.asfortranarray(values.astype(numpy_dtype(each))))
        case = copying(each.name, "k.py:k", (3, 5), params={"dtype": each.name})
        case["tensors"]["x"]["file"] = f"{each.name}.npy"
        cases.append(case)
    outcome = gate(cases, "--save", "saved")
    assert outcome.code == 0, outcome
    assert kg.run("verify", "report.json").code == 0
    nibbles = next(case for case in outcome.report["cases"] if case["id"] == "u4")
    packed = bytes.fromhex("32 54 76 21 43 65 17 02")
    assert nibbles["inputs"]["x"]["sha256"] == hashlib.sha256(packed).hexdigest()


@pytest.mark.parametrize("dtype", ["i4", "f4e2m1", "f6e3m2", "f8e4m3fnuz", "c64"])
def test_poison_and_canaries(gate, dtype):
    def with_more(more):
        kernel = {"kernel": "copies.c:copy", "params": {"more": more}}
        return copying(dtype, kernel, name=str(more), bitwise=False)

    cases = [with_more(1), with_more(-8), copying(dtype, "copies.c:half_a_byte", bitwise=False)]
    past, short, half = gate(cases).report["cases"]
    assert [finding["kind"] for finding in past["findings"]] == ["out_of_bounds"]
    assert "unwritten_output" in [finding["kind"] for finding in short["findings"]]
    assert half["status"] == "failed"


def test_a_numpy_kernel_cannot_hide_behind_its_unpacked_copy(kg, gate):
    kg.write("k.py", "import numpy\ndef k(x, out):\n  out[...] = x\n  x[0] = 0")
    assert gate(copying("i4", "k.py:k")).kinds() == {"input_modified"}


def test_a_kernel_built_on_the_released_header_runs(kg, gate):
    kg.write(
        "old.c", COPIES.replace("<kernelgate/kernel.h>", f'"{RELEASED_HEADER}/kernelgate/kernel.h"')
    )
    outcome = gate([copying(dtype, "old.c:copy") for dtype in ("f32", "f8e4m3", "u4")])
    assert outcome.code == 0, outcome


def test_large_unsigned_integers_keep_their_last_bits(kg):
    np.save(kg.folder / "x.npy", np.array([2**64 - 3, 2**63 + 1], np.uint64))
    kg.write("k.py", "import numpy\ndef same(x): return x.copy()\ndef near(x): return x + 1")
    case = {"op": "custom", "tensors": {"x": {"file": "x.npy"}}, "reference": "k.py:same"}
    assert [kg.gate(case | {"candidate": f"k.py:{k}"}).code for k in ("same", "near")] == [0, 1]


@pytest.mark.parametrize("dtype", ["f4e2m1", "f6e2m3", "f8e8m0"])
def test_a_cast_to_a_few_bits_must_give_the_nearest(kg, dtype):
    kg.write(
        "k.py",
        "import numpy\ndef exact(x): return x\ndef cast(x, out, factor): out[...] = x * factor",
    )
    x = {"shape": [8, 32], "fill": {"uniform": [0.3, 5]}}
    out = {"shape": [8, 32], "dtype": dtype, "role": "output"}
    case = {"op": "custom", "tensors": {"x": x, "out": out}, "reference": "k.py:exact"}
    outcome = kg.gate(case | {"candidate": "k.py:cast", "matrix": {"factor": [1, 0.99]}})
    assert [one["status"] for one in outcome.report["cases"]] == ["passed", "failed"]
    assert outcome.kinds("warning") == set()


@pytest.mark.parametrize("keys", [{"dtype": "float8_e4m3"}, {}])
def test_the_other_e4m3_is_never_read_as_ours(kg, gate, keys):
    values = np.full((3, 8), np.inf, ml_dtypes.float8_e4m3)
    np.save(kg.folder / "x.npy", values)
    case = copying("f8e4m3", "copies.c:copy", params={"dtype": "ml_dtypes.float8_e4m3"})
    case["tensors"]["x"] = {"file": "x.npy", **keys}
    outcome = gate(case)
    assert outcome.code == 2 and "which has infinities" in outcome.stderr
    with pytest.raises(kernelgate.Error, match="float8_e4m3"):
        kernelgate.check(np.copy, np.copy, values)


COMPLEX = """
import numpy as np, torch
def product(a, b): return a * b
def three_multiplications(a, b):
    shared = b.real * (a.real + a.imag)
    return torch.complex(shared - a.imag * (b.real + b.imag), shared + a.real * (b.imag - b.real))
def conjugated(a, b): return a * b.conj()
def real_alone(a, b): return torch.complex((a * b).real, (a * b).imag * 1.0001)
def wrong_gradient(a, b):
    return (a * b).detach() + (a - a.detach()) * b.conj() + a * (b - b.detach())
"""


def test_complex_kernels_and_their_gradients(kg):
    kg.write("k.py", COMPLEX)
    x = {"shape": [4, 50], "dtype": "c64"}
    case = {"op": "custom", "tensors": {"a": x, "b": x}, "mode": "forward_backward"}
    names = ["three_multiplications", "conjugated", "real_alone", "wrong_gradient"]
    kernels = {
        name: {"kernel": f"k.py:{name}", "framework": "torch"} for name in [*names, "product"]
    }
    report = kg.gate(
        [
            case | {"name": n, "candidate": kernels[n], "reference": kernels["product"]}
            for n in names
        ]
    ).report
    assert [one["status"] for one in report["cases"]] == ["passed", "failed", "failed", "failed"]


def test_jax_and_pytorch_agree_on_complex_gradients(kg):
    kg.write("k.py", "def product(a, b): return a * b")
    x = {"shape": [8], "dtype": "c64"}
    sides = {"candidate": "jax", "reference": "torch"}
    kernels = {side: {"kernel": "k.py:product", "framework": name} for side, name in sides.items()}
    case = {"op": "custom", "tensors": {"a": x, "b": x}, "mode": "forward_backward"}
    outcome = kg.gate(case | kernels | {"probes": False})
    assert outcome.code == 0, outcome


def test_check_takes_codes_and_scales_only_as_its_arguments():
    with pytest.raises(kernelgate.Error, match="quantized"):
        kernelgate.check(np.copy, np.copy, np.ones(32), tensors={"a": {"quantized": "mxfp4"}})


def test_check_and_capture_take_pytorchs_pairs_and_exponents(kg):
    def decode(x, scales, first=0):
        table = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6])
        pairs = x.view(torch.uint8).long()
        codes = torch.stack([pairs >> first & 15, pairs >> 4 - first & 15], -1).flatten(1)
        return table[codes] * torch.exp2(scales.view(torch.uint8) - 127.0)

    x = torch.arange(64, dtype=torch.uint8).mul(5).reshape(4, 16).view(torch.float4_e2m1fn_x2)
    scales = torch.tensor([[1], [2], [0.5], [8]]).to(torch.float8_e8m0fnu)
    assert kernelgate.check(decode, decode, x, scales).passed
    assert not kernelgate.check(lambda x, scales: decode(x, scales, 4), decode, x, scales).passed

    def copied(x):
        return x.view(torch.uint8).clone().view(x.dtype)

    with kernelgate.capture(kg.folder / "calls", copied, candidate=copied) as recorded:
        recorded(x.t())
    outcome = kg.gate(kg.folder / "calls/saved.json")
    assert outcome.case["inputs"]["x"]["dtype"] == "f4e2m1"
    assert (outcome.case["inputs"]["x"]["shape"], outcome.code) == ([32, 4], 0)
