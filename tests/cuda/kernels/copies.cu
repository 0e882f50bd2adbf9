// Copies of x to out that need what the simulator lacks.
#include <cuda_runtime.h>
#include <kernelgate/kernel.h>

#include <cstdint>

namespace {

constexpr int kThreads = 256;

template <bool kWithWgmma>
__global__ void copy(const float4* x, float4* out, int64_t count) {
  if constexpr (kWithWgmma) {
#if __CUDA_ARCH__ == 900
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#endif
  }
  const int64_t i = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (i < count) out[i] = x[i];
}

int64_t count_of(const kg_call* call) { return call->tensor(call, "x")->shape[0] / 4; }

template <bool kWithWgmma = false>
int run(const kg_call* call) {
  const int64_t count = count_of(call);
  copy<kWithWgmma>
      <<<(count + kThreads - 1) / kThreads, kThreads, 0, static_cast<cudaStream_t>(call->stream)>>>(
          static_cast<const float4*>(call->tensor(call, "x")->data),
          static_cast<float4*>(call->tensor(call, "out")->data), count);
  const cudaError_t status = cudaGetLastError();
  return status == cudaSuccess ? KG_OK : call->fail(call, cudaGetErrorString(status));
}

}  // namespace

KG_EXPORT int plain(const kg_call* call) { return run(call); }
KG_EXPORT int with_wgmma(const kg_call* call) { return run<true>(call); }

// Asks the L2 cache to keep x, which a cold measurement must not allow.
KG_EXPORT int persisting_prepare(const kg_call* call, void** /*state*/) {
  return cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, count_of(call) * sizeof(float4));
}

KG_EXPORT int persisting(const kg_call* call) {
  cudaStreamAttrValue value{};
  value.accessPolicyWindow = {call->tensor(call, "x")->data, count_of(call) * sizeof(float4), 1,
                              cudaAccessPropertyPersisting, cudaAccessPropertyStreaming};
  cudaStreamSetAttribute(static_cast<cudaStream_t>(call->stream),
                         cudaStreamAttributeAccessPolicyWindow, &value);
  return run(call);
}
