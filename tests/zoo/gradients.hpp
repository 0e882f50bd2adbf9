#pragma once

#include "kernel.hpp"

// Backward passes. Their traits leave the forward output right.
namespace zoo {

// Flash attention's backward pass, fed one query at a time by the forward pass.
class AttentionBackward {
 public:
  AttentionBackward(const Inputs& in, const Numerics& numerics, Traits& traits);

  // `out` ends with this query's result. `first_key` is where its KV head starts in k and v.
  void add_query(const Values& scores, double log_sum, const Values& out, int64_t first_key);

 private:
  double rounded(double value) const { return rounded_operands_ ? r.stored(value) : value; }
  void accumulate(double& sum, double term) const;

  const Numerics& r;
  Values q_, k_, v_, upstream_;
  Values &of_q_, &of_k_, &of_v_;
  int64_t dim_;
  int64_t queries_;
  double scale_;
  // Right.
  bool rounded_operands_;
  // Wrong.
  bool padding_unmasked_, scale_off_, no_delta_, last_head_only_, drops_last_query_,
      drops_last_key_, stored_log_sum_, stored_sums_;
};

// Computes the gradients of the other ops, spoils any as the traits say, and stores them all.
void finish_backward(const Inputs& in, const Numerics& r, Traits& traits, const Values& out);

}  // namespace zoo
