// Computes the truth and the error model for the gradients of both transport ops.
#pragma once

#include "ops/gradients.hpp"
#include "ops/transport/pairs.hpp"

// The gradients of both ops are sums over pairs with the weight
//   p * (x's factor) * (y's factor),   p = exp(x's bias + y's bias - |x - y|^2 / epsilon) <= 1.
namespace kg {

struct WeightedCloud {
  const Cloud& cloud;
  std::vector<double> bias;
  std::vector<Deviation> bias_error;  // beyond its rounding as a part of a score
  std::vector<double> factor;
};

// The points of x, whose biases make each one's p add up to 1.
WeightedCloud normalizing(const Scoring& scoring, const Cloud& x, std::span<const LogSum> sums,
                          std::vector<double> factor);

// "grad_x" and "grad_y" are sums of weight * (other point - own point) * 2 / epsilon, and
// "grad_log_weights" of the weights on a point of y. A row is a point.
ExpectedByOutput gradients_of(const Scoring& scoring, const WeightedCloud& x,
                              const WeightedCloud& y, const RowsByOutput& rows);

// The rough fp64 operations of gradients_of for one pair.
inline double pull_cost(const Problem& problem) { return 8 * problem.params.number("d") + 80; }

// The backward pass of a PairwiseOp.
class PairwiseGradients : public Gradients {
 public:
  // Each side's pass works the scores out again.
  double flops(const Problem& problem) const override;
};

}  // namespace kg
