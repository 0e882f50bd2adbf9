"""Tensor files written by NumPy, ml_dtypes and safetensors, read by the real command."""

import hashlib
import io
import json
import struct

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

VALUES = np.arange(24).reshape(2, 3, 4) % 7
ZERO = """#include <kernelgate/kernel.h>
int zero(const kg_call* call) { return *(int32_t*)call->tensor(call, "y")->data = 0; }
"""


def case_with(**tensors):
    output = {"shape": [], "dtype": "i32", "role": "output"}
    sides = dict.fromkeys(("original", "candidate"), "zero.c:zero")
    return {"op": "custom", **sides, "tensors": {**tensors, "y": output}}


def npy(array, version=None):
    content = io.BytesIO()
    np.lib.format.write_array(content, array, version)
    return content.getvalue()


def test_every_form_gives_the_same_elements_as_numpy(kg):
    tensors, expected = {}, {}

    def add(content, elements, key="", **declared):
        name = f"t{len(tensors)}"
        file = f"é {name}.safetensors" if key else f"é {name}.npy"
        (kg.folder / file).write_bytes(content)
        tensors[name] = {"file": file + key, **declared}
        expected[name] = (list(elements.shape), hashlib.sha256(elements.tobytes()).hexdigest())

    for code in ("f8", "f4", "f2", "i8", "i4", "i1", "u1", "b1"):
        for byte_order in "<>":
            for axis_order in "CF":
                add(npy(VALUES.astype(byte_order + code, axis_order)), VALUES.astype(code))
    for version in ((2, 0), (3, 0)):
        add(npy(VALUES, version), VALUES)
    for name in ("bfloat16", "float8_e4m3fn", "float8_e5m2"):
        narrow = VALUES.astype(getattr(ml_dtypes, name))
        add(npy(narrow), narrow, dtype=name)
    thirds = (VALUES / 3).astype("f4")
    rounded = thirds.astype(ml_dtypes.bfloat16)
    add(npy(thirds), rounded, dtype="bf16", order=[2, 0, 1])
    add(npy(rounded.view("u2")), rounded, dtype="bf16")
    for edge in (np.array(2.5), np.zeros((0, 3))):
        add(npy(edge), edge)
    weights = safetensors.numpy.save({"a:b.c": thirds, "odd": np.zeros(3, "u2")})
    add(weights, thirds, key=":a:b.c")

    kg.write("zero.c", ZERO)
    gated = kg.gate(case_with(**tensors))
    assert gated.code == 0, gated
    inputs = gated.case["inputs"]
    assert {name: (inputs[name]["shape"], inputs[name]["sha256"]) for name in tensors} == expected


def npy_claiming(shape, descr="<f4"):
    header = repr({"descr": descr, "fortran_order": False, "shape": shape}).encode()
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + bytes(16)


def safetensors_claiming(**extents):
    entries = {
        key: {"dtype": "F32", "shape": shape, "data_offsets": offsets}
        for key, (shape, offsets) in extents.items()
    }
    header = json.dumps(entries).encode()
    return struct.pack("<Q", len(header)) + header + bytes(16)


REFUSED = {
    "too few bytes": (npy_claiming((2**30,)), {}, "but 16 follow"),
    "too many bytes": (npy_claiming((2,)), {}, "but 16 follow"),
    "wrapping shape": (npy_claiming((2**62 + 1, 4)), {}, "limit"),
    "negative shape": (npy_claiming((-2, -2)), {}, "negative"),
    "rank": (npy_claiming((1,) * 17), {}, "rank"),
    "pickle": (npy_claiming((2,), "|O"), {}, "not supported"),
    "records": (npy(np.zeros(2, "f4,f4")), {}, "records"),
    "long npy header": (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{}", {}, "header claims"),
    "unnamed raw dtype": (npy(VALUES.astype(ml_dtypes.bfloat16)), {}, "bf16"),
    "misnamed raw dtype": (npy(VALUES.astype(ml_dtypes.bfloat16)), {"dtype": "f16"}, "bf16"),
    "other shape": (npy(VALUES), {"shape": [24]}, "[2,3,4]"),
    "other integers": (npy(VALUES), {"dtype": "i32"}, "i64"),
    "zip": (b"PK\x03\x04" + bytes(30), {}, ".npz"),
    "long header": (struct.pack("<Q", 2**63) + b"{}", {}, "header claims"),
    "past the end": (safetensors_claiming(a=([8], [0, 32])), {}, "data_offsets"),
    "size": (safetensors_claiming(a=([2**30], [0, 16])), {}, "but has 16"),
    "overlap": (safetensors_claiming(a=([4], [0, 16]), b=([2], [8, 16])), {}, "overlap"),
    "no key": (safetensors_claiming(a=([2], [0, 8]), b=([2], [8, 16])), {}, "name one"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_a_file_that_lies_or_does_not_fit_is_refused(kg, kind):
    content, declared, cause = REFUSED[kind]
    (kg.folder / "x.data").write_bytes(content)
    refused = kg.run("list", kg.write("cases.json", case_with(x={"file": "x.data", **declared})))
    assert refused.code == 2, refused
    assert "tensors.x.file" in refused.stderr
    assert "x.data" in refused.stderr
    assert cause in refused.stderr
