// Computes the medians and quartiles that reports give.
#pragma once

#include <vector>

namespace kg {

// Linear interpolation between order statistics, as NumPy does; NaN when there are no values.
double quantile(std::vector<double> values, double fraction);
double median(std::vector<double> values);

}  // namespace kg
