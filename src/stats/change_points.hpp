#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace kg {

struct ChangePoint {
  size_t index = 0;   // of the first value at the new level
  double before = 0;  // the mean level on either side
  double after = 0;
};

// Where a noisy series of finite values steps by at least `least_step` and stays there for three
// values or more, in order. Lone outliers are not steps.
std::vector<ChangePoint> find_change_points(std::span<const double> values, double least_step);

}  // namespace kg
