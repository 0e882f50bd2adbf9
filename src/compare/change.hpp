// Decides whether one figure has moved between two runs by more than noise, and whether that is a
// regression.
#pragma once

#include "compare/results/results.hpp"

namespace kg {

// Roughly from the gravest to the most welcome.
enum class ChangeKind : uint8_t {
  newly_failing,
  verdict_failed,
  error_grew,
  speedup_dropped,
  time_worse,
  memory_grew,
  score_worse,
  removed,
  newly_skipped,
  measure_removed,
  param_changed,
  source_changed,
  digest_changed,
  value_changed,
  metric_changed,
  added,
  newly_passing,
  verdict_passed,
  error_shrank,
  speedup_rose,
  time_better,
  memory_shrank,
  score_better,
};

std::span<const std::string> change_kind_names();
const std::string& name_of(ChangeKind kind);
inline bool is_improvement(ChangeKind kind) { return kind >= ChangeKind::newly_passing; }

// A param, a file or a fact of the environment.
struct FactChange {
  std::string name;
  std::optional<Value> before;
  std::optional<Value> after;
};

// In one measure or fact, or else in the whole case. It points into the two result sets.
struct Change {
  ChangeKind kind = ChangeKind::added;
  bool regression = false;
  const Measure* before = nullptr;
  const Measure* after = nullptr;
  double factor = 1;  // how many times worse or better, to rank changes of one kind
  std::optional<FactChange> fact;

  const Measure* measure() const { return after != nullptr ? after : before; }
};

struct DiffOptions {
  bool unpaired_timing = false;
  std::optional<double> max_slowdown;  // percent
  double max_error_growth = 2;         // a factor
  std::vector<ChangeKind> fail_on;
  std::vector<std::string> only;         // globs on ids
  std::vector<std::string> repro_flags;  // those with values, as they were given
};

// What is known to differ between two rows, apart from the code.
struct Circumstances {
  bool other_work = false;
  bool other_hardware = false;
};

// None when they are the same, or within noise of each other.
std::optional<Change> compare_measures(const Measure& before, const Measure& after,
                                       const DiffOptions& options, Circumstances known);

}  // namespace kg
