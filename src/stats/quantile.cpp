#include "stats/quantile.hpp"

#include <algorithm>
#include <cmath>

namespace kg {

double quantile(std::vector<double> values, double fraction) {
  if (values.empty()) return NAN;
  const double rank = fraction * static_cast<double>(values.size() - 1);
  const auto below = values.begin() + static_cast<std::ptrdiff_t>(rank);
  std::nth_element(values.begin(), below, values.end());
  const double weight = rank - std::floor(rank);
  if (weight == 0) return *below;
  return std::lerp(*below, *std::min_element(below + 1, values.end()), weight);
}

double median(std::vector<double> values) { return quantile(std::move(values), 0.5); }

}  // namespace kg
