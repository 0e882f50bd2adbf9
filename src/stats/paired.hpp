// Puts a confidence interval on a speed-up, and gives the timing verdict. The interval stays valid
// however often it is looked at, so timing may stop as soon as it settles.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace kg {

enum class TimingVerdict : uint8_t { faster, same, slower, inconclusive };

std::string_view name_of(TimingVerdict verdict);

struct Interval {
  double low = 0;
  double high = 0;
};

// The fewest independent ratios for which median_interval is finite.
int64_t ample_count(double alpha);

// Holds the true median with probability 1 - alpha at every sample size at once, so it may be
// looked at after each ratio. It assumes no distribution, and is (0, inf) below ample_count.
Interval median_interval(std::vector<double> ratios, double alpha);

// The fewest for which ratio_interval is finite: three, unless alpha is shared by many cases.
int64_t least_count(double alpha);

// median_interval where that is finite. For fewer ratios, a wide one that takes their logarithms to
// be normal. It too may be looked at after each.
Interval ratio_interval(const std::vector<double>& ratios, double alpha);

// From an interval on original time / candidate time; `max_slowdown` is in percent.
TimingVerdict timing_verdict(const Interval& speedup, double max_slowdown);

// One slowdown on top of another, all in percent and to a tenth.
double compounded(double first, double second);

// Whether more ratios could no longer change the verdict.
bool is_settled(const Interval& speedup, double max_slowdown);

// About how many ratios like these would decide for or against `slower`; 0 when no number would.
int64_t count_to_settle(const std::vector<double>& ratios, double alpha, double max_slowdown);

}  // namespace kg
