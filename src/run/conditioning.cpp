#include "run/conditioning.hpp"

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

}  // namespace

void estimate_missing_scales(const Problem& problem, const Tensors& inputs, Tensors& results,
                             const std::function<Tensors(const Tensors&)>& reference) {
  std::map<std::string, double> squares;
  for (const TensorSpec& spec : problem.tensors) {
    const std::string scale = spec.name + "_scale";
    if (problem.find(scale) == nullptr && results.contains(scale) && is_a_few_sums(problem, spec) &&
        std::isnan(results.at(scale).at(0))) {
      squares[spec.name] = 0;
    }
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
