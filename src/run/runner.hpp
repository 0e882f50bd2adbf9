#pragma once

#include "run/validation.hpp"

namespace kg {

// Takes cases from definition to result. `gate` and `sweep` differ only in what they do with those.
class Runner {
 public:
  // Compiles and loads every kernel, so that a broken one throws Error before anything is judged.
  // The cases must outlive the runner.
  Runner(RunOptions options, std::span<const Case> cases);

  // What a result says before the case has run: its id, definition, digest and repro line.
  CaseResult describe(const Case& one);
  CaseResult run(const Case& one);

  // A report with everything but its cases and its status.
  Report start_report(const std::string& command);

 private:
  std::string device_for(const Case& one) const;
  void load_kernels(const Case& one);
  std::string obstacle(const Case& one, const std::string& device);
  void judge_and_time(const CaseContext& context, CaseResult& result);
  const std::string& file_digest(const Path& path);

  RunOptions options_;
  std::span<const Case> cases_;
  Kernels kernels_;
  double alpha_;
  std::map<Path, std::string> file_digests_;
};

// Says why the report's cases fall short of a full verdict, and sets its status and manifest.
void finish_report(Report& report);

}  // namespace kg
