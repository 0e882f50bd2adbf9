// Launches a kernel over any amount of work: the grid is capped, and each kernel strides over the
// rest.
#pragma once

#include "view.cuh"

namespace kg::gpu {

constexpr int kWarp = 32;
constexpr int kPlainThreads = 128;  // in a block of a kernel whose threads work alone
constexpr unsigned kWholeWarp = 0xffffffffU;

__host__ __device__ inline int64_t cdiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
__host__ __device__ inline int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
__host__ __device__ inline int64_t most(int64_t a, int64_t b) { return a > b ? a : b; }

__device__ inline int64_t thread_in_grid() {
  return int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}
__device__ inline int64_t threads_in_grid() { return int64_t{gridDim.x} * blockDim.x; }

template <typename Problem>
int launch(const kg_call* call, void (*kernel)(Problem), int64_t blocks, int threads,
           const Problem& problem) {
  if (blocks == 0) return KG_OK;
  const auto grid = static_cast<unsigned>(least(blocks, int64_t{1} << 20));
  kernel<<<grid, threads, 0, static_cast<cudaStream_t>(call->stream)>>>(problem);
  const cudaError_t status = cudaGetLastError();
  return status == cudaSuccess ? KG_OK : call->fail(call, cudaGetErrorString(status));
}

// A thread for each of `items`.
template <typename Problem>
int launch_plain(const kg_call* call, void (*kernel)(Problem), int64_t items,
                 const Problem& problem) {
  return launch(call, kernel, cdiv(items, kPlainThreads), kPlainThreads, problem);
}

}  // namespace kg::gpu
