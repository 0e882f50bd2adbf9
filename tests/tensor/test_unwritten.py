"""Parts of an output that a kernel leaves alone only where chance seldom looks."""

import pytest

SOURCE = """
#include <kernelgate/kernel.h>
#include <string.h>

static int copy(const kg_call* call, int64_t skipped_zeros, int64_t lost_bytes) {
  static const char zeros[16];
  const kg_tensor* x = call->tensor(call, "x");
  char* out = call->tensor(call, "out")->data;
  const int64_t bytes = x->shape[0] * x->dtype.bits / 8 - lost_bytes;
  for (int64_t at = 0; at < bytes; at += 16) {
    const char* from = (const char*)x->data + at;
    if (skipped_zeros && memcmp(from, zeros, 16) == 0) continue;
    memcpy(out + at, from, bytes - at < 16 ? bytes - at : 16);
  }
  return KG_OK;
}

int right(const kg_call* call) { return copy(call, 0, 0); }
int skips_zeros(const kg_call* call) { return copy(call, 1, 0); }
int loses_a_part(const kg_call* call) { return copy(call, 0, 4); }
"""


def gate_copy(kg, symbol, dtype):
    kg.write("copy.c", SOURCE)
    kg.write("same.py", "def same(x): return x.copy()\n")
    tensors = {"x": {"shape": [64]}, "out": {"shape": [64], "role": "output"}}
    kernels = {"reference": "same.py:same", "candidate": f"copy.c:{symbol}"}
    return kg.gate({"op": "custom", "params": {"dtype": dtype}, "tensors": tensors, **kernels})


@pytest.mark.parametrize("dtype", ["i4", "i8", "i32", "f32"])
def test_a_vector_of_zeros_must_be_written(kg, dtype):
    assert gate_copy(kg, "right", dtype).code == 0
    outcome = gate_copy(kg, "skips_zeros", dtype)
    assert outcome.code == 1 and "a run of" in outcome.stdout, outcome


def test_half_of_a_complex_number_is_unwritten_too(kg):
    assert gate_copy(kg, "loses_a_part", "c64").kinds() == {"unwritten_output"}
