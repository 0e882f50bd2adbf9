// Finds how time and memory grow with a size across a sweep's cases, and where the faster kernel
// changes.
#pragma once

#include "model/report.hpp"

namespace kg {

struct SizedValue {
  double size = 0;
  double value = 0;
};

struct SideScaling {
  std::vector<SizedValue> median_ms;
  std::vector<SizedValue> peak_bytes;
  // p in cost ~ size^p, by least squares on the logarithms.
  std::optional<double> time_exponent;
  std::optional<double> memory_exponent;
  // The size from which it never runs, having run below it: out of memory or of time, say.
  std::optional<int64_t> unavailable_from;
};

// Where the faster kernel changes.
struct Crossover {
  Interval between;  // two sizes at which the timing shows opposite winners
  double estimate = 0;
  std::string faster_above;  // "candidate" or "original"
};

// The cases of one name whose matrix values differ in one size alone.
struct Scaling {
  std::string name;
  std::string axis;
  Params fixed;
  std::vector<int64_t> sizes;  // rising
  SideScaling candidate;
  SideScaling original;
  std::vector<Crossover> crossovers;
};

// One for each such series with at least two timed cases. A size is a positive whole number.
std::vector<Scaling> find_scaling(const Report& report);

// What a side allocated beyond its tensors, from the timing or else from validation.
std::optional<int64_t> candidate_peak_bytes(const CaseResult& result);
std::optional<int64_t> original_peak_bytes(const CaseResult& result);

}  // namespace kg
