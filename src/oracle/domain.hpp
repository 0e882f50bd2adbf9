// Keeps generic probes to the values that a kernel is meant for, as far as each input's fill tells.
#pragma once

#include <cmath>

#include "model/problem.hpp"

namespace kg {

// The values that a generic probe may give an input, going by its fill.
struct Domain {
  explicit Domain(const TensorSpec& spec);

  // A value inside. One of the wrong sign is mirrored, so that its size is kept.
  double fitted(double value) const;
  bool holds(double value) const { return value >= low && value <= high; }
  bool is_bounded() const { return std::isfinite(high - low); }

  double low = -INFINITY;
  double high = INFINITY;  // included
  double near_zero = 0;    // the size that a zero gets, where it is just outside
};

}  // namespace kg
