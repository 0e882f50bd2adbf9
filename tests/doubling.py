"""The smallest kernel worth gating, out = 2 x, for tests of how kernels are found and loaded."""


def c_source(factor="2", preamble="", name="twice"):
    return f"""#include <kernelgate/kernel.h>
{preamble}
KG_EXPORT int {name}(const kg_call* call) {{
  const kg_tensor* x = call->tensor(call, "x");
  float* out = (float*)call->tensor(call, "out")->data;
  for (int64_t i = 0; i < x->shape[0]; ++i) out[i] = ((const float*)x->data)[i] * ({factor});
  return KG_OK;
}}
"""


def case(candidate, **others):
    tensors = {"x": {"shape": [64]}, "out": {"shape": [64], "role": "output"}}
    return {"op": "custom", "tensors": tensors, "candidate": candidate, **others}


def record(outcome, side="candidate"):
    """What the report says of that side's kernel."""
    return outcome.report["kernels"][outcome.case["sides"][side]["kernel"]]
