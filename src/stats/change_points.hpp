// Finds steps in a noisy series, such as a kernel's time from night to night.
#pragma once

#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

namespace kg {

struct ChangePoint {
  size_t index = 0;   // of the first value that has left the old level
  double before = 0;  // the level on either side
  double after = 0;
  size_t last = 0;  // of the first value at the new level, which for a drift is above `index`
};

// Where a noisy series of finite values moves by at least `least_step` and stays there for three
// values or more, in order. Lone outliers do not count, unless they are `gross_step` away.
std::vector<ChangePoint> find_change_points(std::span<const double> values, double least_step,
                                            double gross_step = INFINITY);

}  // namespace kg
