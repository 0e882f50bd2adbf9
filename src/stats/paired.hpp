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

// The fewest pairs that give a finite interval.
int64_t minimum_pairs(double alpha);

// Holds the true median with probability 1 - alpha at every sample size at once, so it may be
// looked at after each pair. It is (0, inf) below minimum_pairs.
Interval median_interval(std::vector<double> ratios, double alpha);

// From an interval on original time / candidate time; `max_slowdown` is in percent.
TimingVerdict timing_verdict(const Interval& speedup, double max_slowdown);

// Whether more pairs could no longer change the verdict.
bool is_settled(const Interval& speedup, double max_slowdown);

// About how many pairs like these would decide for or against `slower`; 0 when no number would.
int64_t pairs_to_settle(const std::vector<double>& ratios, double alpha, double max_slowdown);

}  // namespace kg
