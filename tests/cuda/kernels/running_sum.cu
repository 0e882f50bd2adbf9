// A sequence whose state stays on the device: total += x, and out = 2 * total.
#include <cuda_runtime.h>
#include <kernelgate/kernel.h>

namespace {

__global__ void add(float* x, float* total, float* out, bool forgets, bool clears_input) {
  const unsigned i = threadIdx.x;
  total[i] = forgets ? x[i] : total[i] + x[i];
  out[i] = 2 * total[i];
  if (clears_input) x[i] = 0;
}

}  // namespace

KG_EXPORT int running_sum(const kg_call* call) {
  const auto floats = [&](const char* name) {
    return static_cast<float*>(call->tensor(call, name)->data);
  };
  const auto is_now = [&](const char* fault) {
    return call->number(call, fault, -1) == call->number(call, "step", 0);
  };
  const auto width = static_cast<unsigned>(call->tensor(call, "x")->shape[0]);
  add<<<1, width, 0, static_cast<cudaStream_t>(call->stream)>>>(
      floats("x"), floats("total"), floats("out"), is_now("forgets_at"), is_now("clears_at"));
  return KG_OK;
}
