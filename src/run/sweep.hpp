#pragma once

#include "report/journal.hpp"
#include "run/runner.hpp"

namespace kg {

struct SweepOptions {
  Path report_file;  // empty keeps nothing on disk
  bool resume = false;
  std::optional<Shard> shard;
};

// A run that writes each finished case to a journal, and can go on from there.
class Sweep {
 public:
  // The cases, of all shards, must outlive it.
  Sweep(const RunOptions& run, std::span<const Case> cases, SweepOptions options);

  Report run(const OnProgress& on_progress);
  bool has_journal() const { return journal_ && !journal_->is_empty(); }
  // Call once the report is safely written.
  void drop_journal();

 private:
  std::string suite_digest();
  std::map<std::string, CaseResult> reusable_results(std::span<const Case* const> cases,
                                                     Report& report);
  std::string why_outdated(const CaseResult& result, const Report& earlier, const Case& one,
                           const Report& report);

  std::span<const Case> cases_;
  SweepOptions options_;
  Runner runner_;
  std::optional<Journal> journal_;
};

}  // namespace kg
