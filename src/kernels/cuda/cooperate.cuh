// Holds what the threads of a block do together: reductions, and loading and multiplying tiles.
#pragma once

#include <cmath>

#include "launch.cuh"

namespace kg::gpu {

struct Sum {
  __device__ float operator()(float a, float b) const { return a + b; }
};

struct Max {
  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

// Over each aligned group of `Lanes` threads; all of them get the result.
template <int Lanes, typename Combine>
__device__ float reduce_lanes(float value, Combine combine) {
  for (int distance = Lanes / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(kWholeWarp, value, distance));
  }
  return value;
}

// Over a block of whole warps; all of its threads get the result.
template <typename Combine>
__device__ float reduce_block(float value, Combine combine) {
  __shared__ float of_warp[kWarp];
  value = reduce_lanes<kWarp>(value, combine);
  if (threadIdx.x % kWarp == 0) of_warp[threadIdx.x / kWarp] = value;
  __syncthreads();
  value = of_warp[0];
  for (unsigned warp = 1; warp < blockDim.x / kWarp; ++warp) value = combine(value, of_warp[warp]);
  __syncthreads();  // before the next reduction overwrites them
  return value;
}

// A corner of a matrix: where it starts, and how much of the matrix is left from there.
struct Corner {
  int64_t offset;
  int64_t row_stride, column_stride;
  int64_t rows, columns;
};

// Copies a corner into shared memory, with zeros beyond the matrix. The spare column keeps a
// tile's rows in different banks.
template <int Rows, int PaddedColumns>
__device__ void load_tile(float (&tile)[Rows][PaddedColumns], const View& from, const Corner& at) {
  constexpr int kColumns = PaddedColumns - 1;
  // Neighbouring threads take neighbouring addresses, whichever axis those lie along.
  const bool by_rows = at.row_stride != 1;
#pragma unroll 4
  for (int i = static_cast<int>(threadIdx.x); i < Rows * kColumns; i += blockDim.x) {
    const int row = by_rows ? i / kColumns : i % Rows;
    const int column = by_rows ? i % kColumns : i / Rows;
    const bool inside = row < at.rows && column < at.columns;
    tile[row][column] =
        inside ? from.load(at.offset + row * at.row_stride + column * at.column_stride) : 0.0F;
  }
}

// Tiled kernels arrange a block as a square. A thread owns every kSide-th row and column of a tile.
constexpr int kSide = 16;
constexpr int kTileThreads = kSide * kSide;

__device__ inline int own_row(int i) { return static_cast<int>(threadIdx.x) / kSide + i * kSide; }
__device__ inline int own_column(int j) {
  return static_cast<int>(threadIdx.x) % kSide + j * kSide;
}

// sums += left * right^T, for this thread's share.
template <int M, int N, int PaddedDepth>
__device__ void multiply_tiles(float (&sums)[M][N], const float (&left)[M * kSide][PaddedDepth],
                               const float (&right)[N * kSide][PaddedDepth]) {
#pragma unroll 4
  for (int k = 0; k < PaddedDepth - 1; ++k) {
#pragma unroll
    for (int i = 0; i < M; ++i) {
#pragma unroll
      for (int j = 0; j < N; ++j) sums[i][j] += left[own_row(i)][k] * right[own_column(j)][k];
    }
  }
}

// What to subtract before exp: the maximum, unless everything so far is minus infinity.
__device__ inline float shift_for(float maximum) { return maximum == -INFINITY ? 0.0F : maximum; }

// A row that is all minus infinity has no weight at all, and its result is zero.
__device__ inline float normalise(float value, float weight) {
  return weight == 0.0F ? 0.0F : value / weight;
}

}  // namespace kg::gpu
