// Flash attention on the ordinary cores. A block takes a tile of queries through the keys, a tile
// at a time, with a running softmax; the scores never leave the chip.
#include "attention.cuh"
#include "cooperate.cuh"

namespace kg::gpu {
namespace {

// A thread's share of a tile's queries, keys and output columns.
constexpr int kOwnQueries = 4;
constexpr int kOwnKeys = 2;
constexpr int kOwnColumns = 8;
constexpr int kQueries = kOwnQueries * kSide;
constexpr int kKeys = kOwnKeys * kSide;
constexpr int kColumns = kOwnColumns * kSide;  // wider heads are split between blocks
constexpr int kDepthStep = 32;

using Scores = float[kOwnQueries][kOwnKeys];

struct Tile {
  Head head;
  int64_t query, column;  // the first of each
};

// A thread's share of the running softmax. Each row's total is still spread over kSide threads.
struct Running {
  float maximum[kOwnQueries];
  float total[kOwnQueries];
  float sums[kOwnQueries][kOwnColumns];
};

__device__ void multiply_queries_by_keys(Scores& products, const Attention& p, const Tile& tile,
                                         int64_t key) {
  __shared__ float q[kQueries][kDepthStep + 1];
  __shared__ float k[kKeys][kDepthStep + 1];
  const Head& h = tile.head;
  for (int64_t d = 0; d < p.depth; d += kDepthStep) {
    load_tile(q, p.q,
              {p.q.offset(h.batch, h.index, tile.query, d), p.q.strides[2], p.q.strides[3],
               p.queries - tile.query, p.depth - d});
    load_tile(k, p.k,
              {p.k.offset(h.batch, h.kv_index, key, d), p.k.strides[2], p.k.strides[3],
               h.length - key, p.depth - d});
    __syncthreads();
    multiply_tiles(products, q, k);
    __syncthreads();
  }
}

__device__ void turn_into_scores(Scores& products, const Attention& p, const Tile& tile,
                                 const KeyRange (&visible)[kQueries], int64_t first_key) {
#pragma unroll
  for (int i = 0; i < kOwnQueries; ++i) {
    const KeyRange keys = visible[own_row(i)];
#pragma unroll
    for (int j = 0; j < kOwnKeys; ++j) {
      const int64_t key = first_key + own_column(j);
      products[i][j] = key >= keys.begin && key < keys.end
                           ? p.score(tile.head, tile.query + own_row(i), key, products[i][j])
                           : -INFINITY;
    }
  }
}

__device__ void add_values(Running& running, const Scores& scores, const Attention& p,
                           const Tile& tile, int64_t key) {
  __shared__ float weights[kQueries][kKeys + 1];
  __shared__ float v_transposed[kColumns][kKeys + 1];
#pragma unroll
  for (int i = 0; i < kOwnQueries; ++i) {
    float maximum = running.maximum[i];
#pragma unroll
    for (int j = 0; j < kOwnKeys; ++j) maximum = fmaxf(maximum, scores[i][j]);
    maximum = reduce_lanes<kSide>(maximum, Max{});
    const float shift = shift_for(maximum);
    const float rescale = expf(running.maximum[i] - shift);
    running.maximum[i] = maximum;
    running.total[i] *= rescale;
#pragma unroll
    for (int j = 0; j < kOwnColumns; ++j) running.sums[i][j] *= rescale;
#pragma unroll
    for (int j = 0; j < kOwnKeys; ++j) {
      const float weight = expf(scores[i][j] - shift);
      weights[own_row(i)][own_column(j)] = weight;
      running.total[i] += weight;
    }
  }
  const Head& h = tile.head;
  // Slots past the length may hold NaN, which a weight of zero would not cancel; they load as 0.
  load_tile(v_transposed, p.v,
            {p.v.offset(h.batch, h.kv_index, key, tile.column), p.v.strides[3], p.v.strides[2],
             p.depth - tile.column, h.length - key});
  __syncthreads();
  multiply_tiles(running.sums, weights, v_transposed);
  __syncthreads();
}

__device__ void store_results(const Running& running, const Attention& p, const Tile& tile) {
#pragma unroll
  for (int i = 0; i < kOwnQueries; ++i) {
    const float total = reduce_lanes<kSide>(running.total[i], Sum{});
    const int64_t query = tile.query + own_row(i);
#pragma unroll
    for (int j = 0; j < kOwnColumns; ++j) {
      const int64_t column = tile.column + own_column(j);
      if (query >= p.queries || column >= p.depth) continue;
      p.out.store(p.out.offset(tile.head.batch, tile.head.index, query, column),
                  normalise(running.sums[i][j], total));
    }
  }
}

__device__ void attend_one_tile(const Attention& p, const Tile& tile) {
  __shared__ KeyRange visible[kQueries];
  const int64_t queries = least(kQueries, p.queries - tile.query);
  if (threadIdx.x < kQueries) {
    visible[threadIdx.x] =
        threadIdx.x < queries ? p.visible(tile.head, tile.query + threadIdx.x) : KeyRange{0, 0};
  }
  __syncthreads();
  Running running{};
#pragma unroll
  for (float& maximum : running.maximum) maximum = -INFINITY;
  for (int64_t key = visible[0].begin; key < visible[queries - 1].end; key += kKeys) {
    Scores scores = {};
    multiply_queries_by_keys(scores, p, tile, key);
    turn_into_scores(scores, p, tile, visible, key);
    add_values(running, scores, p, tile, key);
  }
  store_results(running, p, tile);
  __syncthreads();  // before the next tile overwrites the ranges
}

__host__ __device__ int64_t tiles_in_head(const Attention& p) {
  return cdiv(p.queries, kQueries) * cdiv(p.depth, kColumns);
}

__global__ void __launch_bounds__(kTileThreads) attend_by_tile(Attention p) {
  const int64_t per_head = tiles_in_head(p);
  const int64_t across = cdiv(p.depth, kColumns);
  for (int64_t number = blockIdx.x; number < p.heads * per_head; number += gridDim.x) {
    const int64_t in_head = number % per_head;
    attend_one_tile(
        p, {p.head(number / per_head), in_head / across * kQueries, in_head % across * kColumns});
  }
}

}  // namespace

KG_EXPORT int attention_flash(const kg_call* call) {
  const Attention p(call);
  if (!p.runnable(call)) return KG_UNSUPPORTED;
  return launch(call, attend_by_tile, p.heads * tiles_in_head(p), kTileThreads, p);
}

}  // namespace kg::gpu
