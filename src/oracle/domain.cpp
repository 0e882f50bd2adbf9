#include "oracle/domain.hpp"

#include <algorithm>
#include <limits>

namespace kg {

Domain::Domain(const TensorSpec& spec) {
  const DType dtype = spec.layout.dtype;
  const Fill& fill = spec.fill;
  if (!is_floating(dtype) && !spec.has_declared_fill) {
    low = std::max(lowest(dtype), -0x1p53);
    high = std::min(info(dtype).largest, 0x1p53);
    return;
  }
  if (is_floating(dtype) && spec.probes == true) {
    // A range at least says that the values are numbers.
    if (fill.kind == Fill::Kind::uniform) low = -(high = std::numeric_limits<double>::max());
    return;
  }
  const double first = fill.numbers.at(0);
  const double second = fill.numbers.at(1);
  const double least = std::ldexp(1.0, info(dtype).min_exponent);
  // At the least normal number, the product of two sizes would underflow.
  near_zero = 0x1p-24 * std::min(std::abs(first), std::abs(second));
  if (fill.kind == Fill::Kind::normal) {
    if (std::abs(first) >= 4 * second) (first > 0 ? low : high) = std::copysign(least, first);
    return;
  }
  low = first;
  high =
      fill.kind == Fill::Kind::every || is_floating(dtype) ? second : std::max(first, second - 1);
  if (fill.kind != Fill::Kind::uniform || !is_floating(dtype)) return;
  // A range that starts near zero is there for the sign, unless it could hold probabilities.
  if (low >= 0 && 16 * low <= high) {
    low = std::min(low, least);
    high = high <= 1 ? high : INFINITY;
  } else if (high <= 0 && 16 * high >= low) {
    high = std::max(high, -least);
    low = -INFINITY;
  }
}

double Domain::fitted(double value) const {
  if (std::isnan(value)) return value;
  if (value == 0 && !holds(0)) value = near_zero;
  if ((low >= 0 && value < 0) || (high <= 0 && value > 0)) value = -value;
  return std::clamp(value, low, high);
}

}  // namespace kg
