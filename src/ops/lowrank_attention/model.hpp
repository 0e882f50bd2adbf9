// Declares the sizes and the reference of `lowrank_attention`, a self-attention layer whose heads
// share one matrix u.
#pragma once

#include "ops/authoring.hpp"

namespace kg {

// The params of lowrank_attention, typed.
struct LowrankGeometry {
  explicit LowrankGeometry(const Params& params);

  // What the mask adds to a score; minus infinity hides the key.
  double bias(int64_t head, int64_t query, int64_t key) const;
  double flops() const;

  int64_t batch, seq_len, d, heads, dk, rank;
  int64_t block;   // 0 where every key is visible
  int64_t append;  // 0 without a cache
  bool alibi;
};

// Any of the op's outputs and gradients, each as one row.
ExpectedByOutput lowrank_reference(const Problem& problem, const Tensors& inputs,
                                   const RowsByOutput& rows);

}  // namespace kg
