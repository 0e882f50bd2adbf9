// Finds the numbers among a kernel's notes, and averages them over cases that differ only in their
// seed.
#pragma once

#include "model/report.hpp"

namespace kg {

enum class Better : uint8_t { lower, higher };

struct Metric {
  double value = 0;
  bool is_count = false;         // written as a whole number
  std::optional<Better> better;  // from a note like {"value": 0.3, "better": "lower"}
};

// Members of a note that is an object are named KEY.MEMBER.
struct NotedValues {
  std::map<std::string, Metric> metrics;
  std::map<std::string, std::string> others;  // as text
};

NotedValues noted_values(const SideRecord& side);
std::map<std::string, double> metric_values(const SideRecord& side);

struct MetricSummary {
  std::vector<double> values;  // one for each seed that noted it
  double mean = 0;
  std::optional<double> deviation;  // the sample's standard deviation
  std::optional<Better> better;
};

using MetricSummaries = std::map<std::string, MetricSummary>;

// Cases with metrics that differ only in their seed, or in a param named `seed`.
struct SeedGroup {
  std::string id;  // theirs, with `*` for what varies
  std::vector<std::string> cases;
  MetricSummaries candidate;
  MetricSummaries original;
};

// A case that runs with one seed is a group of its own.
std::vector<SeedGroup> group_by_seed(const Report& report);
// Only the groups of several seeds.
std::vector<SeedGroup> metrics_across_seeds(const Report& report);

}  // namespace kg
