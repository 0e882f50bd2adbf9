// Declares what attention's forward reference, backward reference and probes share, above all which
// keys each query sees.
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

// What ALiBi and the mask add to the scores; minus infinity hides a key.
class ScoreBias {
 public:
  ScoreBias(const Problem& problem, const Tensors& inputs);
  // For a row of q, over its `length` valid keys.
  std::vector<double> of_query(int64_t row, int64_t length) const;

 private:
  AttentionGeometry geometry_;
  std::optional<Tensor> mask_;  // broadcast to the full shape
  std::vector<double> slopes_;
};

// The squared change in a probability when its score errs by sqrt(variance).
inline double moved_probability(double p, double log_p, double variance) {
  if (variance < 0.01) return p * p * variance;
  return square(std::min(1.0, (std::exp(log_p + 2 * std::sqrt(variance)) - p) / 2));
}

// Whether every visible key has the score `max`. Equal scores are rounded alike, and softmax does
// not see a common shift.
inline bool are_tied(std::span<const double> scores, double max) {
  return std::ranges::all_of(scores, [&](double s) { return s == max || s == -INFINITY; });
}

// The mean of `values` under these probabilities. A hidden key's value may be anything.
inline double expected_value(std::span<const double> probabilities,
                             std::span<const double> values) {
  double mean = 0;
  for (size_t j = 0; j < values.size(); ++j)
    mean += probabilities[j] > 0 ? probabilities[j] * values[j] : 0;
  return mean;
}

std::vector<Expected> attention_reference(const Problem& problem, const Tensors& inputs,
                                          const std::vector<int64_t>& rows);

std::vector<Probe> attention_probes(const Problem& problem, const Tensors& declared);
std::vector<Probe> attention_gradient_probes(const Problem& problem);

const Gradients& attention_gradients();

}  // namespace kg
