#include "oracle/spread.hpp"

#include <algorithm>
#include <cmath>

namespace kg {
namespace {

// Odd, so that a sample does not keep to one column.
size_t sampling_step(size_t count) { return count / 2048 | 1; }

double median_of(std::vector<double>& values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

struct Fit {
  explicit Fit(std::vector<double> logarithms) {
    const double centre = median_of(logarithms);
    typical = logarithms.empty() ? 0 : std::exp(centre);
    for (const double logarithm : logarithms) scatter += std::abs(logarithm - centre);
  }

  double typical = 0;
  double scatter = 0;
};

}  // namespace

double largest_size(std::span<const double> values) {
  double largest = 0;
  for (const double value : values) largest = std::fmax(largest, std::abs(value));
  return largest;
}

double typical_size(std::span<const double> values) {
  std::vector<double> sizes;
  for (size_t i = 0; i < values.size(); i += sampling_step(values.size())) {
    if (std::isfinite(values[i]) && values[i] != 0) sizes.push_back(std::abs(values[i]));
  }
  return median_of(sizes);
}

void Spread::add(std::vector<double> errors) {
  squares_.resize(errors.size());
  samples_.resize(errors.size());
  previous_.resize(errors.size());
  double along_truth = 0;
  double truth_squares = 0;
  double products = 0;
  double own_squares = 0;
  double previous_squares = 0;
  for (size_t i = 0; i < errors.size(); ++i) {
    const double error = errors[i];
    const double truth = truth_[i];
    if (!std::isfinite(error + truth)) {
      errors[i] = 0;
      continue;
    }
    squares_[i] += error * error;
    // Each element weighs as it does in a score.
    const double weight =
        1 / (9 * squares_[i] / ++samples_[i] + roundoff_ * roundoff_ * truth * truth);
    if (!std::isnormal(weight)) continue;
    along_truth += error * weight * truth;
    truth_squares += truth * weight * truth;
    products += error * weight * previous_[i];
    own_squares += error * weight * error;
    previous_squares += previous_[i] * weight * previous_[i];
  }
  ++runs_;
  if (truth_squares > 0) squared_leans_ += std::pow(along_truth / truth_squares, 2);
  if (own_squares * previous_squares > 0)
    squared_correlations_ += products * products / (own_squares * previous_squares);
  previous_ = std::move(errors);
}

std::vector<double> Spread::deviations() const {
  std::vector<double> deviations(truth_.size());
  if (runs_ == 0) return deviations;
  for (size_t i = 0; i < deviations.size(); ++i)
    deviations[i] = std::sqrt(squares_[i] / std::max<int>(samples_[i], 1));

  // Sums err alike, and products by a like share of themselves.
  std::vector<double> absolute;
  std::vector<double> relative;
  for (size_t i = 0; i < deviations.size(); i += sampling_step(deviations.size())) {
    if (!std::isnormal(deviations[i]) || !std::isnormal(truth_[i])) continue;
    absolute.push_back(std::log(deviations[i]));
    relative.push_back(absolute.back() - std::log(std::abs(truth_[i])));
  }
  const Fit alike(std::move(absolute));
  const Fit by_share(std::move(relative));
  for (size_t i = 0; i < deviations.size(); ++i) {
    const double usual =
        alike.scatter < by_share.scatter ? alike.typical : by_share.typical * std::abs(truth_[i]);
    if (!std::isfinite(usual)) continue;
    const double most = samples_[i] > 0 ? (1 + 12.0 / samples_[i]) * deviations[i] : usual;
    deviations[i] = std::max(deviations[i], std::min(usual, most));
  }
  return deviations;
}

double Spread::lean() const { return runs_ > 0 ? std::sqrt(squared_leans_ / runs_) : 0; }

double Spread::coherence() const {
  if (runs_ < 2 || truth_.empty()) return 0;
  const double by_chance = 1 / static_cast<double>(truth_.size());
  return std::sqrt(std::max(0.0, squared_correlations_ / (runs_ - 1) - by_chance));
}

}  // namespace kg
