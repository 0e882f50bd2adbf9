// Tells a gradual change from a series of steps, for change_points.hpp.
#pragma once

#include "stats/change_points.hpp"

namespace kg {

// Replaces each run of steps that a steady slope explains better by one change, which spans the
// slope. `cleaned` is `values` without their outliers.
std::vector<ChangePoint> with_drifts(std::span<const ChangePoint> steps,
                                     std::span<const double> values,
                                     std::span<const double> cleaned);

}  // namespace kg
