// Implements `diff`, which matches the cases of two result files by id and lists what has changed,
// worst first.
#pragma once

#include "compare/change.hpp"

namespace kg {

struct CaseDiff {
  const ResultRow* before = nullptr;  // null for a case that was added
  const ResultRow* after = nullptr;   // null for one that was removed
  std::vector<Change> changes;        // worst first

  const ResultRow& row() const { return after != nullptr ? *after : *before; }
  bool regressed() const { return !changes.empty() && changes.front().regression; }
};

// It points into the two result sets, which must outlive it.
struct Diff {
  const ResultSet* before = nullptr;
  const ResultSet* after = nullptr;
  DiffOptions options;
  RunStatus status = RunStatus::passed;
  std::vector<std::string> incomplete_reasons;
  std::vector<CaseDiff> changed;  // worst first
  std::vector<const ResultRow*> unchanged;
  std::vector<FactChange> environment;
  std::vector<std::string> other_hardware;  // the facts that show it
};

Diff diff_results(const ResultSet& before, const ResultSet& after, const DiffOptions& options);

// Times and rates that got worse, and are no regression.
std::vector<const Change*> unproved_slowdowns(const Diff& diff);

std::string to_json(const Diff& diff);

}  // namespace kg
