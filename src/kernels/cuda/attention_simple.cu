// Attention with a thread for each query: one pass for the largest score, another for the sums.
#include "attention.cuh"
#include "cooperate.cuh"

namespace kg::gpu {
namespace {

struct AttentionWithSums : Attention {
  using Attention::Attention;

  float* sums = nullptr;  // workspace, [depth][all queries]
};

__device__ float score_of(const Attention& p, const Head& h, int64_t query, int64_t key) {
  float product = 0;
  for (int64_t d = 0; d < p.depth; ++d) {
    product += p.q.load(p.q.offset(h.batch, h.index, query, d)) *
               p.k.load(p.k.offset(h.batch, h.kv_index, key, d));
  }
  return p.score(h, query, key, product);
}

__global__ void attend_by_thread(AttentionWithSums p) {
  const int64_t rows = p.heads * p.queries;
  for (int64_t row = thread_in_grid(); row < rows; row += threads_in_grid()) {
    const Head h = p.head(row / p.queries);
    const int64_t query = row % p.queries;
    const KeyRange keys = p.visible(h, query);
    float maximum = -INFINITY;
    for (int64_t key = keys.begin; key < keys.end; ++key) {
      maximum = fmaxf(maximum, score_of(p, h, query, key));
    }
    float* sums = p.sums + row;
    for (int64_t d = 0; d < p.depth; ++d) sums[d * rows] = 0;
    double total = 0;
    for (int64_t key = keys.begin; key < keys.end; ++key) {
      const float weight = expf(score_of(p, h, query, key) - shift_for(maximum));
      total += weight;
      for (int64_t d = 0; d < p.depth; ++d) {
        sums[d * rows] += weight * p.v.load(p.v.offset(h.batch, h.kv_index, key, d));
      }
    }
    for (int64_t d = 0; d < p.depth; ++d) {
      p.out.store(p.out.offset(h.batch, h.index, query, d),
                  normalise(sums[d * rows], static_cast<float>(total)));
    }
  }
}

}  // namespace

KG_EXPORT int attention_simple(const kg_call* call) {
  AttentionWithSums p(call);
  if (!p.runnable(call)) return KG_UNSUPPORTED;
  const int64_t rows = p.heads * p.queries;
  if (rows * p.depth == 0) return KG_OK;
  p.sums = static_cast<float*>(call->workspace(call, rows * p.depth * sizeof(float)));
  if (p.sums == nullptr) return call->fail(call, "no memory for the sums");
  return launch_plain(call, attend_by_thread, rows, p);
}

}  // namespace kg::gpu
