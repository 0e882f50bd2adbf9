// out_i = log sum_j exp(log_weights_j - |x_i - y_j|^2 / epsilon), with no n by m matrix in memory.
// Distances are sums of squared differences: |x|^2 + |y|^2 - 2 x.y cancels, and a small epsilon
// magnifies what is left.
#include "cooperate.cuh"

namespace kg::gpu {
namespace {

struct Pairwise {
  explicit Pairwise(const kg_call* call)
      : x(view_of(call, "x", 2)),
        y(view_of(call, "y", 2)),
        log_weights(view_of(call, "log_weights", 1)),
        out(view_of(call, "out", 1)),
        n(x.shape[0]),
        m(y.shape[0]),
        d(x.shape[1]),
        sharpness(static_cast<float>(1 / call->number(call, "epsilon", 0))) {}

  __device__ float log_weight(int64_t j) const {
    return j < m ? log_weights.load(log_weights.offset(j, 0)) : -INFINITY;
  }

  View x, y, log_weights, out;
  int64_t n, m, d;
  float sharpness;
};

__device__ float pair_score(const Pairwise& p, int64_t i, int64_t j) {
  float distance = 0;
  for (int64_t k = 0; k < p.d; ++k) {
    const float gap = p.x.load(p.x.offset(i, k)) - p.y.load(p.y.offset(j, k));
    distance += gap * gap;
  }
  return p.log_weight(j) - distance * p.sharpness;
}

__global__ void lse_by_thread(Pairwise p) {
  for (int64_t i = thread_in_grid(); i < p.n; i += threads_in_grid()) {
    float maximum = -INFINITY;
    for (int64_t j = 0; j < p.m; ++j) maximum = fmaxf(maximum, pair_score(p, i, j));
    const float shift = shift_for(maximum);
    double sum = 0;
    for (int64_t j = 0; j < p.m; ++j) sum += expf(pair_score(p, i, j) - shift);
    p.out.store(p.out.offset(i, 0), shift + logf(static_cast<float>(sum)));
  }
}

constexpr int kOwnPoints = 4;  // a thread's share of a tile's x, and of its y
constexpr int kPoints = kOwnPoints * kSide;
constexpr int kCoordinates = 8;

using Distances = float[kOwnPoints][kOwnPoints];

__device__ void add_distances(Distances& distances, const Pairwise& p, int64_t row,
                              int64_t column) {
  __shared__ float x[kPoints][kCoordinates + 1];
  __shared__ float y[kPoints][kCoordinates + 1];
  for (int64_t k = 0; k < p.d; k += kCoordinates) {
    if (column == 0 || p.d > kCoordinates) {  // otherwise the tile of x is still there
      load_tile(x, p.x, {p.x.offset(row, k), p.x.strides[0], p.x.strides[1], p.n - row, p.d - k});
    }
    load_tile(y, p.y,
              {p.y.offset(column, k), p.y.strides[0], p.y.strides[1], p.m - column, p.d - k});
    __syncthreads();
#pragma unroll
    for (int c = 0; c < kCoordinates; ++c) {
#pragma unroll
      for (int i = 0; i < kOwnPoints; ++i) {
#pragma unroll
        for (int j = 0; j < kOwnPoints; ++j) {
          const float gap = x[own_row(i)][c] - y[own_column(j)][c];
          distances[i][j] += gap * gap;
        }
      }
    }
    __syncthreads();
  }
}

// A thread's share of one row's sum, which is `total` times exp(maximum).
struct RunningSum {
  float maximum = -INFINITY;
  float total = 0;

  __device__ void raise_to(float least_maximum) {
    if (least_maximum <= maximum) return;
    total *= expf(maximum - least_maximum);
    maximum = least_maximum;
  }

  __device__ void add(const float (&scores)[kOwnPoints]) {
    float highest = maximum;
#pragma unroll
    for (const float score : scores) highest = fmaxf(highest, score);
    raise_to(highest);
    float terms = 0;
#pragma unroll
    for (const float score : scores) terms += expf(score - shift_for(maximum));
    total += terms;
  }

  // Over the kSide threads that share the row.
  __device__ float log_of_whole() {
    raise_to(reduce_lanes<kSide>(maximum, Max{}));
    return shift_for(maximum) + logf(reduce_lanes<kSide>(total, Sum{}));
  }
};

// A block takes a tile of x through y, a tile at a time.
__global__ void __launch_bounds__(kTileThreads) lse_by_tile(Pairwise p) {
  for (int64_t row = int64_t{blockIdx.x} * kPoints; row < p.n;
       row += int64_t{gridDim.x} * kPoints) {
    RunningSum sums[kOwnPoints];
    for (int64_t column = 0; column < p.m; column += kPoints) {
      Distances scores = {};
      add_distances(scores, p, row, column);
#pragma unroll
      for (int j = 0; j < kOwnPoints; ++j) {
        const float log_weight = p.log_weight(column + own_column(j));
#pragma unroll
        for (auto& of_row : scores) of_row[j] = log_weight - of_row[j] * p.sharpness;
      }
#pragma unroll
      for (int i = 0; i < kOwnPoints; ++i) sums[i].add(scores[i]);
    }
#pragma unroll
    for (int i = 0; i < kOwnPoints; ++i) {
      const float result = sums[i].log_of_whole();
      const int64_t at = row + own_row(i);
      if (own_column(0) == 0 && at < p.n) p.out.store(p.out.offset(at, 0), result);
    }
  }
}

int launch_pairwise(const kg_call* call, void (*kernel)(Pairwise), int rows_a_block, int threads) {
  const Pairwise p(call);
  if (!supported(call, p.x, p.y, p.log_weights, p.out)) return KG_UNSUPPORTED;
  if (!(p.sharpness > 0 && std::isfinite(p.sharpness)))
    return call->fail(call, "epsilon must be positive");
  return launch(call, kernel, cdiv(p.n, rows_a_block), threads, p);
}

}  // namespace

KG_EXPORT int pairwise_lse_simple(const kg_call* call) {
  return launch_pairwise(call, lse_by_thread, kPlainThreads, kPlainThreads);
}

KG_EXPORT int pairwise_lse_streaming(const kg_call* call) {
  return launch_pairwise(call, lse_by_tile, kPoints, kTileThreads);
}

}  // namespace kg::gpu
