#pragma once

#include <functional>

#include "run/sequence/sequence.hpp"
#include "run/validation.hpp"

namespace kg {

// Called before each step of a run, with the id of the case that comes next.
using OnProgress = std::function<void(size_t done, size_t total, const std::string& id)>;

// Takes cases from definition to result.
class Runner {
 public:
  // The cases must outlive the runner.
  Runner(RunOptions options, std::span<const Case> cases);

  // Checks every case and loads every kernel, so that a bad one throws Error before anything is
  // judged.
  void prepare();
  // All that the cases read, as far as `prepare` has got.
  std::vector<Path> input_files() const;

  // What a result says before the case has run: its id, definition, digest and repro line.
  CaseResult describe(const Case& one);
  CaseResult run(const Case& one);
  // Whether this run keeps tensors, and those of an earlier result are not in its folder.
  bool lacks_saved_tensors(const CaseResult& result) const;

  // Every kernel that a case uses; none when its device is absent.
  std::vector<const Kernel*> kernels_of(const Case& one);
  std::map<std::string, KernelRecord> kernel_records() const;
  Params device_facts() const { return kernels_.device_facts(); }
  // The values of the inputs that are not `constant`; none when the case cannot run here.
  Tensors varying_inputs(const Case& one);

  // A report with all that is known before a kernel is loaded.
  Report start_report(const std::string& command);
  // Lists the digests of the case's files in the report.
  void add_files(const Case& one, Report& report);

 private:
  std::string device_for(const Case& one) const;
  std::string obstacle(const Case& one, const std::string& device);
  void judge_and_time(const CaseContext& context, CaseResult& result);
  const std::string& file_digest(const Path& path);

  RunOptions options_;
  std::span<const Case> cases_;
  Kernels kernels_;
  Sequences sequences_;
  double alpha_;
  std::map<Path, std::string> file_digests_;
};

// Why the report's cases fall short of a full verdict.
std::vector<std::string> why_incomplete(const Report& report);
// Sets its status and digests.
void finish_report(Report& report);

}  // namespace kg
