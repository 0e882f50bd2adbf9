// Holds the params, probes and error model that the two norms have in common.
#pragma once

#include "ops/authoring.hpp"

namespace kg {

// The part of the rounding of a row's scale, from 0 to 1, that all rows have in common.
double common_scale_rounding(const Problem& problem, const Tensors& inputs);

// What RMSNorm and LayerNorm share: a row "x" divided by a root mean square, times "weight".
class Norm : public Op {
 public:
  std::vector<ParamSpec> params() const override;
  std::vector<TensorSpec> tensors(const Params& params) const override;
  void check(const Problem& problem) const override;
  std::vector<Probe> probes(const Problem& problem, const Tensors& declared) const override;
  Params other_scalars(const Problem& problem) const override;
  // One pass serves both norms: it subtracts the mean where the op has a bias.
  const Gradients* gradients() const override;

 protected:
  // Sets out to x / sqrt(mean(x^2) + eps) * weight, and returns the reciprocal of that root.
  static double normalize(std::span<const double> x, std::span<const double> weight, double eps,
                          const Precision& precision, double common_rounding,
                          std::span<Expected> out);
};

}  // namespace kg
