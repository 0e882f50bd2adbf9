#include "oracle/conditioning.hpp"

#include <algorithm>
#include <cmath>

#include "base/random.hpp"
#include "ops/custom.hpp"

namespace kg {
namespace {

constexpr int rounds = 3;
// Far above fp64's rounding, and so small that a step in the function stands out from any slope.
constexpr double jitter = 0x1p-36;
constexpr double steepest_slope = 1e5;

Tensors jittered(Tensors inputs, Random& random) {
  for (auto& [name, tensor] : inputs) {
    if (tensor.dtype() != DType::f64) continue;
    std::vector<double> values = tensor.values();
    for (double& value : values) value *= random.below(2) == 0 ? 1 - jitter : 1 + jitter;
    tensor = Tensor::from_values(DType::f64, tensor.shape(), values);
  }
  return inputs;
}

// With random signs, the expected square of a sum's movement is the sum of its squared terms.
double mean_squared_slope(const std::vector<double>& before, const std::vector<double>& after) {
  double total = 0;
  for (size_t i = 0; i < before.size(); ++i) {
    const double slope = std::abs(after[i] - before[i]) / jitter;
    if (slope < steepest_slope * std::max(1.0, std::abs(before[i]))) total += slope * slope;
  }
  return total / static_cast<double>(before.size());
}

bool lacks_scale(const Problem& problem, const TensorSpec& spec, const Tensors& results) {
  const std::string scale = spec.name + "_scale";
  return problem.find(scale) == nullptr && results.contains(scale) &&
         results.at(scale).count() > 0 && std::isnan(results.at(scale).at(0));
}

Tensors with_upstream_signs_drawn(const Problem& problem, Tensors inputs) {
  Random random(0);
  for (const TensorSpec& spec : problem.tensors) {
    if (spec.gradient_of.empty() || !spec.is_read()) continue;
    Tensor& upstream = inputs.at(spec.name);
    std::vector<double> values = upstream.values();
    for (double& value : values) value = random.below(2) == 0 ? -value : value;
    upstream = Tensor::from_values(DType::f64, upstream.shape(), values);
  }
  return inputs;
}

// Under an even upstream gradient a softmax's or a norm's gradient cancels, down to nothing. A
// gradient is linear in the upstream one, so random signs there show the size of its terms.
void scale_cancelled_gradients(const Problem& problem, const Tensors& inputs, Tensors& results,
                               const std::function<Tensors(const Tensors&)>& reference) {
  std::optional<Tensors> signed_results;
  for (const TensorSpec& spec : problem.tensors) {
    if (spec.gradient_of.empty() || !lacks_scale(problem, spec, results) ||
        is_a_few_sums(problem, spec))
      continue;
    if (!signed_results) signed_results = reference(with_upstream_signs_drawn(problem, inputs));
    if (signed_results->empty()) return;
    std::vector<double> terms = signed_results->at(spec.name).values();
    const double typical = mean_square(terms);
    if (!(4 * mean_square(results.at(spec.name).values()) < typical)) continue;
    const double per_unit = scale_from_squares(problem, spec, {}, 1);
    for (double& term : terms) term = per_unit * std::sqrt(term * term + typical);
    results[spec.name + "_scale"] =
        Tensor::from_values(DType::f64, results.at(spec.name).shape(), terms);
  }
}

}  // namespace

void estimate_missing_scales(const Problem& problem, const Tensors& inputs, Tensors& results,
                             const std::function<Tensors(const Tensors&)>& reference) {
  scale_cancelled_gradients(problem, inputs, results, reference);
  std::map<std::string, double> squares;
  for (const TensorSpec& spec : problem.tensors) {
    if (lacks_scale(problem, spec, results) && is_a_few_sums(problem, spec)) squares[spec.name] = 0;
  }
  if (squares.empty()) return;
  Random random(0);
  for (int round = 0; round < rounds; ++round) {
    const Tensors moved = reference(jittered(inputs, random));
    if (moved.empty()) return;
    for (auto& [name, total] : squares)
      total += mean_squared_slope(results.at(name).values(), moved.at(name).values()) / rounds;
  }
  for (const auto& [name, total] : squares) {
    const Tensor& values = results.at(name);
    const double scale = scale_from_squares(problem, problem.tensor(name), values.values(), total);
    results[name + "_scale"] =
        Tensor::from_values(DType::f64, values.shape(), std::vector(values.count(), scale));
  }
}

}  // namespace kg
