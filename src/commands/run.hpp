// Keeps the report of a run in progress, and the journal from which --resume takes finished cases.
// `gate`, `sweep` and `tune` share it.
#pragma once

#include "base/error.hpp"
#include "commands/runner.hpp"
#include "report/journal.hpp"

namespace kg {

// What a run needs of the command that makes it.
struct RunHooks {
  OnProgress on_progress;
  // Gets the files that the cases read, before any is run. Its Error passes through as it is.
  std::function<void(std::span<const Path>)> check_inputs;
  Journal* journal = nullptr;
  bool resume = false;
};

// An Error ended the run. The report holds what was finished, and the reason.
class RunStopped : public Error {
 public:
  RunStopped(const Error& cause, Report report)
      : Error(cause), report_(std::make_shared<Report>(std::move(report))) {}
  const Report& report() const { return *report_; }

 private:
  std::shared_ptr<const Report> report_;
};

struct Planned {
  const Case* definition;
  std::optional<CaseResult> result;
};

// Fills one report. Each finished case goes to the journal, if there is one, and a resumed run
// takes from there whatever still holds.
class Run {
 public:
  // The cases must outlive it.
  Run(const std::string& command, const RunOptions& options, std::span<const Case> cases,
      RunHooks hooks);

  Runner& runner() { return runner_; }
  Report& report() { return report_; }

  // Loads every kernel, lets `add_cases` fill the report, and finishes it. Throws RunStopped.
  Report complete(const std::function<void()>& add_cases);

  // Runs those that have no result yet, as many at once as there are jobs. After an Error, the
  // results that were finished are set.
  void run(std::span<Planned> planned, const std::function<void(const Case&)>& on_start);
  // An earlier run's result, if running the case now could not give another.
  std::optional<CaseResult> finished(const Case& one);
  // Says how many results are kept, and why the others run again.
  void explain_resuming(size_t kept, size_t total) const;

 private:
  void read_earlier_results();
  std::string why_outdated(const Report& entry, const Case& one, const CaseResult& now);
  Report finish();

  RunHooks hooks_;
  Runner runner_;
  Report report_;
  Report heading_;                              // of this process alone, whatever it resumes
  std::multimap<std::string, Report> earlier_;  // journal entries by id, oldest first
  std::vector<const Params*> environments_;
  std::map<std::string, size_t> outdated_;
};

}  // namespace kg
