#include "matmul.cuh"

#include "cooperate.cuh"

namespace kg::gpu {
namespace {

__global__ void matmul_by_thread(Matmul p) {
  for (int64_t at = thread_in_grid(); at < p.m * p.n; at += threads_in_grid()) {
    const int64_t row = at / p.n;
    const int64_t column = at % p.n;
    float sum = 0;
    for (int64_t k = 0; k < p.k; ++k) {
      sum += p.a.load(p.a.offset(row, k)) * p.b.load(p.b.offset(k, column));
    }
    p.out.store(p.out.offset(row, column), sum);
  }
}

constexpr int kShare = 4;  // rows, and columns, of the result that a thread keeps in registers
constexpr int kTile = kShare * kSide;
constexpr int kTileDepth = 32;

__device__ void multiply_one_tile(const Matmul& p, int64_t top, int64_t left) {
  __shared__ float a[kTile][kTileDepth + 1];
  __shared__ float b_transposed[kTile][kTileDepth + 1];
  float sums[kShare][kShare] = {};
  for (int64_t k = 0; k < p.k; k += kTileDepth) {
    load_tile(a, p.a, {p.a.offset(top, k), p.a.strides[0], p.a.strides[1], p.m - top, p.k - k});
    load_tile(b_transposed, p.b,
              {p.b.offset(k, left), p.b.strides[1], p.b.strides[0], p.n - left, p.k - k});
    __syncthreads();
    multiply_tiles(sums, a, b_transposed);
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < kShare; ++i) {
#pragma unroll
    for (int j = 0; j < kShare; ++j) {
      const int64_t row = top + own_row(i);
      const int64_t column = left + own_column(j);
      if (row < p.m && column < p.n) p.out.store(p.out.offset(row, column), sums[i][j]);
    }
  }
}

__global__ void __launch_bounds__(kTileThreads) matmul_by_tile(Matmul p) {
  const int64_t across = cdiv(p.n, kTile);
  for (int64_t tile = blockIdx.x; tile < cdiv(p.m, kTile) * across; tile += gridDim.x) {
    multiply_one_tile(p, tile / across * kTile, tile % across * kTile);
  }
}

}  // namespace

KG_EXPORT int matmul_simple(const kg_call* call) {
  const Matmul p(call);
  if (!supported(call, p.a, p.b, p.out)) return KG_UNSUPPORTED;
  return launch_plain(call, matmul_by_thread, p.m * p.n, p);
}

KG_EXPORT int matmul_tiled(const kg_call* call) {
  const Matmul p(call);
  if (!supported(call, p.a, p.b, p.out)) return KG_UNSUPPORTED;
  return launch(call, matmul_by_tile, cdiv(p.m, kTile) * cdiv(p.n, kTile), kTileThreads, p);
}

}  // namespace kg::gpu
