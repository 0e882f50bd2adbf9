#pragma once

#include "ops/authoring.hpp"

namespace kg {

// Attention's params, typed.
struct AttentionGeometry {
  explicit AttentionGeometry(const Params& params);

  // Where query `i` sits among `length` keys.
  int64_t position(int64_t i, int64_t length) const { return top_left ? i : i + length - q_len; }
  // The keys [first, second) that a query at `position` may see, before its mask.
  std::pair<int64_t, int64_t> visible(int64_t position, int64_t length) const;
  // The number of valid keys in each batch entry.
  std::vector<int64_t> key_lengths(const Tensors& inputs) const;

  int64_t batch, heads, kv_heads, q_len, kv_len, head_dim, window, block;
  double scale;
  bool causal, top_left;
};

std::vector<Expected> attention_reference(const Problem& problem, const Tensors& inputs,
                                          const std::vector<int64_t>& rows);

std::vector<Probe> attention_probes(const Problem& problem, const Tensors& declared);

}  // namespace kg
