// Implements `history`, which follows each case's figures through a folder of runs and finds where
// they moved.
#pragma once

#include "compare/results/loader.hpp"

// Runs are named by their indices in History::runs.
namespace kg {

struct HistoryRun {
  std::string file;
  std::string created_at;
  std::string revision;
  std::string runner_change;  // how its hardware differs from the run before
  std::string incomplete;     // why; if it is whole, a case that it lacks has gone
};

// What became of a change for the worse.
enum class Sequel : uint8_t { undone, accepted, case_changed };

std::span<const std::string> sequel_names();

// Where a figure moved to a new level, at once or by a drift.
struct TrendStep {
  size_t run = 0;    // the first that has left the old level
  HistoryRun where;  // that run
  double before = 0;
  double after = 0;
  bool worse = false;
  size_t run_before = 0;  // the last at the old level
  size_t last_run = 0;    // the first at the new
  std::string commits;    // "OLD..NEW"
  std::optional<Sequel> sequel;
  size_t sequel_run = 0;

  bool is_drift() const { return last_run > run; }
  bool is_open() const { return worse && !sequel; }
};

struct Trend {
  std::string name;
  MeasureRules rules;
  std::vector<size_t> runs;
  std::vector<double> values;
  std::vector<size_t> restarts;  // indices of values that cannot be compared with those before
  std::vector<TrendStep> steps;
};

struct StatusChange {
  size_t run = 0;
  CaseStatus status = CaseStatus::passed;
  std::string reason;
  std::string commits;
};

struct CaseChange {
  size_t run = 0;
  std::string what;        // "n: 64 to 128"
  bool is_of_work = true;  // or else of the original
};

struct CaseHistory {
  std::string id;
  std::vector<StatusChange> statuses;  // its first, and each change
  size_t last_run = 0;
  std::vector<Trend> trends;
  std::vector<CaseChange> changes;
  std::vector<size_t> acceptances;  // the runs whose baseline moved for an accepted slowdown
};

struct History {
  std::vector<HistoryRun> runs;  // oldest first
  std::vector<CaseHistory> cases;
  std::vector<std::string> ignored;  // which files were left out, and why
  std::vector<Path> files;           // every result file, left out or not
};

// From every *.json and *.csv below the folder, ordered by the time in each and then by name.
// `only` holds globs on ids, and selects every case when it is empty.
History read_history(const Path& folder, const ResultLoader& loader,
                     const std::vector<std::string>& only);

// "OLD..NEW", or one commit if both runs had it; empty if the later names none.
std::string commits_between(const HistoryRun& earlier, const HistoryRun& later);

std::string to_json(const History& history);

}  // namespace kg
