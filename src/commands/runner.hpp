// Owns what lasts for a whole run, such as kernels, workers and the digests of files, and hands
// each case to run_case.
#pragma once

#include <deque>
#include <functional>

#include "commands/accepted.hpp"
#include "commands/run_case.hpp"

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
  CaseResult describe(const Case& one, int job = 0);
  // That digest alone, for which no kernel is loaded.
  std::string digest_of_case(const Case& one);
  // Each job, below `options.jobs`, may be called from a thread of its own. `on_done` is still
  // within its turn at the machine.
  CaseResult run(const Case& one, int job = 0,
                 const std::function<void(const CaseResult&)>& on_done = {});
  void end_workers(int job);
  int job_count() const { return options_.jobs; }
  // Whether this run keeps tensors, and those of an earlier result are not in its folder.
  bool lacks_saved_tensors(const CaseResult& result) const;

  // Every kernel that a case uses; none when its device is absent.
  std::vector<const Kernel*> kernels_of(const Case& one, int job = 0);
  // Throws Error if it does not build or load.
  void load_candidate(const Case& one);
  Slowdowns accepted_for(const Case& one, int job = 0);
  std::map<std::string, KernelRecord> kernel_records() const;
  Params device_facts() const { return kernels_.device_facts(); }
  // As in oracle/inputs.hpp; empty when the case cannot run here.
  std::string digest_of_work(const Case& one, const Params& params);

  // A report with all that is known before a kernel is loaded.
  Report start_report(const std::string& command);
  // Lists the digests of the case's files in the report.
  void add_files(const Case& one, Report& report);

 private:
  struct Job {
    Kernels kernels;
    Transcripts transcripts;
  };

  CaseContext context_for(const Case& one, int job = 0) {
    return {jobs_[job].kernels, one, jobs_[job].kernels.device_for(one)};
  }
  bool needs_the_machine(const CaseContext& context) const;
  std::string digest_with_data(const Case& one, std::string definition);
  const std::string& file_digest(const Path& path);

  RunOptions options_;
  std::span<const Case> cases_;
  std::deque<Job> jobs_;
  Kernels& kernels_;  // the first job's
  double job_share_bytes_;
  double alpha_;
  AcceptedSlowdowns accepted_;
  std::mutex digests_mutex_;
  std::map<Path, std::string> file_digests_;
};

// What ends a repro line, so that it goes straight to the probe and the neighbours that have
// failed.
std::string flags_to_failures(const CaseResult& result);

// Sets its status and digests.
void finish_report(Report& report);

}  // namespace kg
