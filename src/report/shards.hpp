// Splits a sweep among machines, and merges reports into one again.
#pragma once

#include "base/files.hpp"
#include "model/report.hpp"

namespace kg {

constexpr int max_shards = 100000;

// Which shard, from 1, runs the case at that position in the suite.
int shard_of(size_t position, int count);

struct ReportFile {
  Path path;
  Report report;
};

// One report with the cases in the suite's order; it is incomplete when a shard is missing. Throws
// Error when the parts are not of the same kernels, cases and policy, or overlap.
Report merge_reports(std::vector<ReportFile> parts);

// One report of runs that have nothing in common. A repeated id gets a number.
Report join_runs(std::vector<ReportFile> parts);

}  // namespace kg
