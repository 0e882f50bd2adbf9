#include "oracle/inner_roundings.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "oracle/spread.hpp"

namespace kg {
namespace {

// As shares of each element's size, or of the typical one if that is larger.
class Movements {
 public:
  explicit Movements(const DirectedValues& values)
      : values_(values), typical_(typical_size(values.nearest)) {}

  double size(size_t i) const { return std::max(typical_, std::abs(values_.nearest[i])); }
  double up(size_t i) const { return share(values_.upward[i], i); }
  double down(size_t i) const { return share(values_.downward[i], i); }

 private:
  double share(double moved, size_t i) const {
    const double share = std::abs(moved - values_.nearest[i]) / size(i);
    return std::isfinite(share) ? share : 0;
  }

  const DirectedValues& values_;
  double typical_;
};

}  // namespace

Tensors with_all_bits(Tensors inputs) {
  for (auto& [name, tensor] : inputs) {
    if (tensor.dtype() != DType::f64) continue;
    std::vector<double> values = tensor.values();
    // Masks and counts are exact in any kernel.
    if (std::ranges::all_of(values, [](double x) { return x == std::round(x); })) continue;
    for (double& value : values) value *= 1 - 0x1p-26 * std::numbers::inv_pi;
    tensor = Tensor::from_values(DType::f64, tensor.shape(), values);
  }
  return inputs;
}

bool differ_by_roundings(const DirectedValues& values) {
  // In f32 this much would be a quarter of the element.
  constexpr double most = 0x1p-31;
  const Movements moved(values);
  size_t beyond = 0;
  for (size_t i = 0; i < values.nearest.size(); ++i)
    beyond += std::max(moved.up(i), moved.down(i)) > most ? 1 : 0;
  return 100 * beyond <= values.nearest.size();
}

std::vector<double> inner_errors(const DirectedValues& values, bool is_probe) {
  constexpr double jump = 0x1p-16;
  const Movements moved(values);
  const size_t count = values.nearest.size();
  double up = 0;
  double down = 0;
  for (size_t i = 0; i < count; ++i) {
    if (std::max(moved.up(i), moved.down(i)) > jump) continue;
    up += moved.up(i);
    down += moved.down(i);
  }
  // A constant that is narrowed to f32, such as an epsilon, changes in one of the two modes only.
  const bool is_one_sided = std::max(up, down) > 64 * std::min(up, down);
  const double unit = roundoff(DType::f64);
  std::vector<double> errors(count);
  for (size_t i = 0; i < count; ++i) {
    double share = std::max(moved.up(i), moved.down(i));
    if (share == 0 || (share > jump && !is_probe)) continue;
    if (is_one_sided && share <= jump) share = up < down ? moved.up(i) : moved.down(i);
    errors[i] = share * moved.size(i) / unit;
  }
  return errors;
}

std::vector<double> undirected_errors(const DirectedValues& values, std::span<const double> inner) {
  std::vector<double> errors(inner.size());
  for (size_t i = 0; i < errors.size(); ++i) {
    const double nearest = values.nearest[i];
    const double middle = ((values.upward[i] - nearest) + (values.downward[i] - nearest)) / 2;
    errors[i] = std::fmin(std::abs(middle) / roundoff(DType::f64), inner[i]);
  }
  return errors;
}

}  // namespace kg
