"""Triton kernels in the interpreter: its gaps, and guards around what they allocate."""

import pickle

import pytest
import torch
import triton
import triton.language as tl
from api.calls import case_of, failures, same_driver  # noqa: F401
from kernelgate import assert_correct, check
from kernelgate.api.pickling import pickled
from triton.language.extra.libdevice import j1, tanh


@triton.autotune([triton.Config({"BLOCK": 128}), triton.Config({"BLOCK": 256})], ["count"])
@triton.jit
def pointwise(x, out, count, stored, scale, KIND: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    v = tl.load(x + at, mask=at < count, other=0)
    if KIND == "tanh":
        v = tanh(v.to(tl.float32)) * scale.to(tl.float32)
    elif KIND == "narrow":
        v = tl.where(v < 0, -v * v, v + 1.5)
    elif KIND == "running":
        v = tl.maximum(v, tl.min(v)) + tl.sum(tl.where(at == 0, v, 0))
    elif KIND == "bessel":
        v = j1(v)
    elif KIND == "assembly":
        v = tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [v], tl.float32, True, 1)
    elif KIND == "tuned":
        v = v + (BLOCK - 128)
    elif KIND == "slip":
        v = v.no_such_method()
    elif KIND == "adding":
        tl.atomic_add(out + at, 0.25, mask=at == count)
    tl.store(out + at, v, mask=at < stored)


def launcher(kind, beyond=0, dtype=None):
    def launch(x):
        out = torch.empty_like(x, dtype=dtype)
        pointwise[(1,)](x, out, x.numel(), x.numel() + beyond, 0.5, kind)
        return out

    return launch


@pytest.mark.parametrize(
    ("kind", "reference"),
    [
        ("tanh", lambda x: x.tanh() / 2),
        ("narrow", lambda x: torch.where(x < 0, -x * x, x + 1.5)),
        ("running", lambda x: x + x[0]),
    ],
)
def test_bf16_and_libdevice_are_computed_as_on_a_card(kind, reference):
    result = assert_correct(launcher(kind), reference, torch.randn(100).bfloat16(), nan="ignore")
    assert case_of(result)["sides"]["candidate"]["ran_on"] == "triton_interpreter"


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2])
def test_conversions_round_to_nearest(dtype):
    x = torch.cat([torch.randn(96), torch.tensor([1.99999, -0.0, 2**-9, 255.9])])
    narrow = launcher("copy", dtype=dtype)
    assert_correct(narrow, lambda x: x.to(dtype), x, bitwise=True, probes=False)


@triton.jit
def product(a, b, out):
    at = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    tl.atomic_add(out + at, tl.dot(tl.load(a + at), tl.load(b + at)).to(tl.bfloat16))


def test_products_and_atomic_additions_take_bf16():
    def matmul(a, b):
        out = torch.zeros_like(a)
        product[(1,)](a, b, out)
        return out

    assert_correct(matmul, torch.mm, *torch.randn(2, 16, 16).bfloat16(), probes=False)


@pytest.mark.parametrize(("kind", "reason"), [("bessel", "libdevice.j1"), ("assembly", "asm")])
def test_what_the_interpreter_lacks_is_not_judged(kind, reason):
    result = check(launcher(kind), torch.clone, torch.randn(100))
    assert result.report["status"] == "incomplete" and reason in case_of(result)["skip_reason"]


@pytest.mark.parametrize(
    ("kind", "beyond", "fault"),
    [
        ("copy", 1, "out_of_bounds"),
        ("copy", -1, "unwritten_output"),
        ("slip", 0, "kernel_error"),
        ("tuned", 0, "mismatch"),
        ("adding", 0, "out_of_bounds"),
    ],
)
def test_its_own_faults_fail(kind, beyond, fault):
    assert fault in failures(check(launcher(kind, beyond), torch.clone, torch.randn(100)))


def test_a_stray_write_in_a_backward_pass_or_on_a_probe_fails():
    class Copy(torch.autograd.Function):
        forward = staticmethod(lambda _, x: x.clone())
        backward = staticmethod(lambda _, grad: launcher("copy", 1)(grad))

    x = torch.randn(100)
    assert "out_of_bounds" in failures(check(Copy.apply, torch.clone, x, backward=True))
    when_large = check(lambda x: launcher("copy", int(x.max() > 20))(x), torch.clone, x)
    assert [(each.kind, each["stage"]) for each in when_large.findings] == [
        ("out_of_bounds", "probe")
    ]


def test_a_worker_on_a_card_would_get_the_kernels_source(tmp_path):
    file = tmp_path / "kernel.pkl"
    file.write_bytes(pickled("kernel", product, "torch", imports_modules=False))
    with file.open("rb") as stream:
        _, objects = pickle.load(stream), pickle.load(stream)
    assert objects["kernel"] is not product and objects["kernel"].src == product.src
