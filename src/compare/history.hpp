#pragma once

#include "compare/results/loader.hpp"

namespace kg {

struct HistoryRun {
  std::string file;
  std::string created_at;
  std::string revision;
};

// Where a figure moved to a new level and stayed there. Runs are indices into History::runs.
struct TrendStep {
  size_t run = 0;    // the first at the new level
  HistoryRun where;  // that run
  double before = 0;
  double after = 0;
  bool worse = false;
};

struct Trend {
  std::string name;
  MeasureRules rules;
  std::vector<size_t> runs;
  std::vector<double> values;
  std::vector<TrendStep> steps;
};

struct StatusChange {
  size_t run = 0;
  CaseStatus status = CaseStatus::passed;
};

struct CaseHistory {
  std::string id;
  std::vector<StatusChange> statuses;  // its first, and each change
  size_t last_run = 0;
  std::vector<Trend> trends;
};

struct History {
  std::vector<HistoryRun> runs;  // oldest first
  std::vector<CaseHistory> cases;
  std::vector<std::string> ignored;  // which files were left out, and why
  std::vector<Path> files;           // every result file, left out or not
};

// From every *.json below the folder, ordered by the time in each and then by name. `only` holds
// globs on ids, and selects every case when it is empty.
History read_history(const Path& folder, const ResultLoader& loader,
                     const std::vector<std::string>& only);

std::string to_json(const History& history);

}  // namespace kg
