#include "commands/runner.hpp"

#include <malloc.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/memory.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "commands/environment.hpp"
#include "commands/preflight.hpp"
#include "exec/saved_case.hpp"
#include "oracle/footprint.hpp"
#include "oracle/inputs.hpp"
#include "oracle/shown_outputs.hpp"
#include "report/env_values.hpp"
#include "report/figures_digest.hpp"
#include "report/summary.hpp"
#include "suite/suite.hpp"

namespace kg {
namespace {

// The chance that any case in a run gets a wrong interval.
constexpr double run_alpha = 0.01;

// The next case's tensors then reuse pages, where faulting them in takes a sixth of a case's time.
void keep_freed_memory() {
  ::mallopt(M_MMAP_THRESHOLD, 32 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 128 << 20);
}

void in_case(const Case& one, const auto& step) {
  try {
    step();
  } catch (const Error& error) {
    throw Error("{}: case {}: {}", one.file.string(), one.id, error.what());
  }
}

std::string definition_of(const Case& one) {
  // Relative paths keep the digest the same in another checkout.
  return to_case_file(one, std::filesystem::absolute(one.file).parent_path());
}

bool is_timed(const Case& one) {
  // Reading a saved result says nothing of the kernel that made it.
  const bool is_saved = language_of(one.candidate) == "stored" ||
                        (one.original && language_of(*one.original) == "stored");
  return one.timing.enabled && !one.expect_error && one.skip.empty() && !is_saved;
}

// Of time or memory, which other jobs may have taken.
bool ran_short(const CaseResult& result) {
  return std::ranges::count(result.waived, "original_too_costly") > 0 ||
         std::ranges::any_of(result.findings, [](const Finding& finding) {
           return is_exhaustion(finding.kind) || finding.kind == FindingKind::reference_unavailable;
         });
}

std::string repro_line(const Case& one, const RunOptions& options) {
  const std::string file = one.file.string();
  std::vector<std::string> words{
      "kernelgate gate", shell_quote(file.starts_with('-') ? "./" + file : file),
      (one.id.starts_with('-') ? "--only=" : "--only ") + shell_quote(glob_for(one.id)),
      fmt::format("--seed {}", one.seed)};
  for (const std::string& setting : one.overrides) words.push_back("--set " + shell_quote(setting));
  if (one.night) words.push_back("--base " + one.night->baseline);
  words.insert(words.end(), options.repro_flags.begin(), options.repro_flags.end());
  return join(words, " ");
}

// A kernel, or a case file, may supply megabytes of text.
void abridge_messages(CaseResult& result) {
  for (Finding& finding : result.findings) finding.message = abridged(finding.message);
  result.skip_reason = abridged(result.skip_reason);
  result.candidate.refusal = abridged(result.candidate.refusal);
  if (result.original) result.original->refusal = abridged(result.original->refusal);
}

// A model that goes wrong on one prompt has no speed on another. A timing that fails its own case
// stays, as the evidence.
void withdraw_timings_of_wrong_sequences(Report& report) {
  std::set<std::string> wrong;
  for (const CaseResult& result : report.cases) {
    if (result.sequence && !result.timing && any_failure(result.findings))
      wrong.insert(result.candidate.kernel);
  }
  for (CaseResult& result : report.cases) {
    const bool is_evidence =
        result.status == CaseStatus::failed || has_finding(result.findings, FindingKind::slower);
    if (result.sequence && !is_evidence && wrong.contains(result.candidate.kernel))
      result.timing.reset();
  }
}

Params describe_policy(const RunOptions& options) {
  std::vector<std::string> fail_on;
  fail_on.reserve(options.fail_on.size());
  for (const FindingKind kind : options.fail_on) fail_on.emplace_back(name_of(kind));
  Params policy{
      {"threads", int64_t{options.threads}},
      {"timeout_s", options.timeout_s},
      {"compile_timeout_s", options.compile_timeout_s},
      {"timing", options.timing},
      {"time_budget_s", options.time_budget_s.value_or(default_time_budget_s)},
      {"max_slowdown", options.max_slowdown.value_or(default_max_slowdown)},
      {"alpha", run_alpha},
      {"explore", options.explore},
      {"fail_on", join(fail_on, ",")},
      {"timing_includes", std::string("the kernel's call, its own allocations and its callbacks, "
                                      "until its result is complete")},
      {"timing_excludes", std::string("compiling, prepare, the first call, warm-up, and the "
                                      "filling, restoring and checking of tensors")},
      {"scope", std::string("Every output element was compared between the two kernels, and the "
                            "rows counted under rows_checked with "
                            "an fp64 reference. Shapes and layouts other than the cases' are not "
                            "covered unless explored.")},
  };
  if (options.sanitize) policy["sanitize"] = true;
  if (!options.neighbours.empty()) policy["neighbours"] = join(options.neighbours, "; ");
  if (options.memory_limit) policy["memory_limit_bytes"] = *options.memory_limit;
  if (options.max_memory_growth) policy["max_memory_growth"] = *options.max_memory_growth;
  return policy;
}

}  // namespace

Runner::Runner(RunOptions options, std::span<const Case> cases)
    : options_(std::move(options)),
      cases_(cases),
      kernels_(jobs_.emplace_back(Kernels(options_)).kernels),
      job_share_bytes_(static_cast<double>(available_memory()) / 2 / options_.jobs),
      alpha_(run_alpha / std::max<double>(1, std::ranges::count_if(cases, is_timed))) {
  while (std::ssize(jobs_) < options_.jobs) jobs_.emplace_back(kernels_.for_another_job());
  keep_freed_memory();
}

void Runner::prepare() {
  if (!options_.save.empty()) create_save_folder(options_.save);
  for (const Case& one : cases_) in_case(one, [&] { check_declared_indices(one); });
  for (const Case& one : cases_) {
    if (!options_.ignores_accepted) accepted_.read_beside(one.file);
  }
  for (const Case& one : cases_) in_case(one, [&] { kernels_of(one); });
  kernels_.note_library_folders();
}

std::vector<Path> Runner::input_files() const {
  std::set<Path> files;
  const auto add = [&](const std::vector<Path>& more) { files.insert(more.begin(), more.end()); };
  std::vector<KernelSpec> specs;
  for (const Case& one : cases_) {
    add(data_files(one));
    files.insert(acceptance_file(one.file));
    for_each_kernel(one, [&](const char*, const KernelSpec& given) {
      KernelSpec spec = without_params(given);
      if (std::ranges::count(specs, spec) == 0)
        add(named_files(specs.emplace_back(std::move(spec))));
    });
  }
  for (const Kernel& kernel : kernels_.all()) add(source_files(kernel));
  return {files.begin(), files.end()};
}

std::vector<const Kernel*> Runner::kernels_of(const Case& one, int job) {
  const CaseContext context = context_for(one, job);
  Kernels& kernels = context.kernels;
  const std::string& device = context.device;
  if (!one.skip.empty() || !kernels.unavailable(device).empty()) return {};
  // The candidate comes first, so that its own faults are not taken for the base's.
  std::vector<const Kernel*> used{&kernels.get("candidate", one.candidate, device)};
  for_each_kernel(one, [&](const std::string& role, const KernelSpec& spec) {
    if (role == "original") {
      const bool is_former = options_.base || one.night;
      used.push_back(&kernels.get_original(spec, is_former ? one.candidate : spec, device));
    } else if (role != "candidate") {
      used.push_back(&context.helper(role, spec));
    }
  });
  if (one.lacks_outputs) output_shower(context);
  if (one.own_original && is_judged_by_original(one))
    used.push_back(&kernels.get_original(*one.own_original, *one.own_original, device));
  return used;
}

void Runner::load_candidate(const Case& one) {
  const std::string device = kernels_.device_for(one);
  if (one.skip.empty() && kernels_.unavailable(device).empty())
    kernels_.get("candidate", one.candidate, device);
}

Slowdowns Runner::accepted_for(const Case& one, int job) {
  if (!options_.timing || !is_timed(one) || !one.original || !accepted_.mentions(one)) return {};
  for (const Kernel* kernel : kernels_of(one, job)) {
    if (kernel->role == "original") return accepted_.allowed(one, kernel->record);
  }
  return {};
}

std::map<std::string, KernelRecord> Runner::kernel_records() const {
  std::vector<const Kernel*> all;
  for (const Kernel& kernel : kernels_.all()) {
    // These are loaded only when a verdict needs them.
    if (kernel.role != "witness" && !kernel.is_sanitized()) all.push_back(&kernel);
  }
  return records_of(all);
}

std::string Runner::digest_of_work(const Case& one, const Params& params) {
  const CaseContext context = context_for(one);
  return obstacle(context).empty() ? kg::digest_of_work(context, params) : "";
}

const std::string& Runner::file_digest(const Path& path) {
  const std::lock_guard lock(digests_mutex_);
  const auto known = file_digests_.find(path);
  return known != file_digests_.end() ? known->second : file_digests_[path] = sha256_of_file(path);
}

std::string Runner::digest_with_data(const Case& one, std::string definition) {
  for (const Path& file : data_files(one)) definition += file_digest(file);
  return sha256(definition);
}

std::string Runner::digest_of_case(const Case& one) {
  return digest_with_data(one, definition_of(one));
}

CaseResult Runner::describe(const Case& one, int job) {
  const Problem& problem = one.problem;
  CaseResult result{.id = one.id,
                    .name = one.name,
                    .matrix_point = one.matrix_point,
                    .op = std::string(problem.op->name()),
                    .params = problem.params,
                    .seed = one.seed,
                    .device = context_for(one, job).device};
  result.definition = definition_of(one);
  if (!problem.op->files(problem).empty())
    result.params = parse_single_case(result.definition, {}).problem.params;
  result.case_sha256 = digest_with_data(one, result.definition);
  result.file = one.file.string();
  result.problem_sha256 = problem_digest(one);
  result.repro = repro_line(one, options_);
  return result;
}

bool Runner::needs_the_machine(const CaseContext& context) const {
  // Nothing tells how much of a device's memory a case will take.
  return !traits_of(context.device).is_host || memory_needed(context.definition) > job_share_bytes_;
}

CaseResult Runner::run(const Case& one, int job,
                       const std::function<void(const CaseResult&)>& on_done) {
  const CaseContext context = context_for(one, job);
  context.kernels.start_case(one.id);
  const bool has_company = options_.jobs > 1 && !needs_the_machine(context);
  const Kernels::Turn turn(context.kernels, !has_company);
  const Stopwatch watch;
  const double waited_before = context.kernels.waited_s();
  CaseResult result;
  const auto attempt = [&] {
    bool values_are_judged = false;
    if (const std::optional<Case> written = with_own_original(one)) {
      result = run_case(context_for(*written, job), describe(*written, job), std::nullopt,
                        jobs_[job].transcripts);
      if (result.status != CaseStatus::passed) return;
      values_are_judged = result.waived.empty();
    }
    const bool timed = options_.timing && is_timed(one);
    CaseResult described = describe(one, job);
    described.accepted = accepted_for(one, job);
    result = run_case(context, std::move(described), timed ? std::optional(alpha_) : std::nullopt,
                      jobs_[job].transcripts, values_are_judged);
  };
  in_case(one, [&] {
    attempt();
    if (has_company && ran_short(result)) {
      const Kernels::Turn alone(context.kernels, true);
      CaseResult crowded = std::move(result);
      const Stopwatch again;
      attempt();
      // Company can make a call some times slower, but it does not make a quick one hang.
      const double limit_s = std::min(options_.timeout_s, options_.compile_timeout_s);
      if (has_finding(crowded.findings, FindingKind::timeout) &&
          4 * options_.jobs * again.seconds() < limit_s)
        result = std::move(crowded);
    }
    for (const Kernel* kernel : kernels_of(one, job)) refuse_work_tree_libraries(*kernel);
  });
  for (const Path& file : one.problem.op->model_files(one.problem)) {
    if (result.sequence) result.sequence->checkpoint_sha256[file.filename()] = file_digest(file);
  }
  for_each_kernel(one, [&](const char*, const KernelSpec& spec) { hide_values(result, spec.env); });
  abridge_messages(result);
  result.repro += flags_to_failures(result);
  if (!options_.probe.empty() && result.status == CaseStatus::passed &&
      std::ranges::count(result.probes, options_.probe) == 0)
    spdlog::warn(R"(--probe: {} has judged none named "{}")", one.id, options_.probe);
  result.wall_ms = watch.milliseconds() - 1e3 * (context.kernels.waited_s() - waited_before);
  if (on_done) on_done(result);
  return result;
}

void Runner::end_workers(int job) {
  // A dying worker still holds a card that admits one process, so no case may start on it yet.
  const Kernels::Turn turn(jobs_[job].kernels, false);
  jobs_[job].kernels.retire_all();
}

bool Runner::lacks_saved_tensors(const CaseResult& result) const {
  if (options_.save.empty() || (result.inputs.empty() && result.outputs.empty())) return false;
  if (!result.saved) return true;
  const Path file = saved_file_in(options_.save, *result.saved);
  return !std::filesystem::is_regular_file(file) || sha256_of_file(file) != result.saved->sha256;
}

Report Runner::start_report(const std::string& command) {
  Report report{.method_version = current_method_version,
                .created_at = utc_now(),
                .command = command,
                .policy = describe_policy(options_),
                .base = options_.base};
  report.environment =
      describe_environment(cases_.empty() ? Path() : cases_.front().file.parent_path());
  for (const Case& one : cases_) add_files(one, report);
  return report;
}

void Runner::add_files(const Case& one, Report& report) {
  if (std::filesystem::is_regular_file(one.file))
    report.case_files[one.file.string()] = file_digest(one.file);
  for (const Path& file : data_files(one)) report.tensor_files[file.string()] = file_digest(file);
}

std::string flags_to_failures(const CaseResult& result) {
  std::string flags;
  bool has_probe = false;
  for (const Finding& finding : result.findings) {
    if (finding.severity != Severity::failure && result.status == CaseStatus::failed) continue;
    if (!finding.neighbour.empty()) flags += " --neighbour " + shell_quote(finding.neighbour);
    if (!finding.probe.empty() && !std::exchange(has_probe, true))
      flags += " --probe " + shell_quote(finding.probe);
  }
  return flags;
}

void finish_report(Report& report) {
  if (!report.tuning) withdraw_timings_of_wrong_sequences(report);
  for (CaseResult& result : report.cases) result.figures_sha256 = figures_digest(result);
  conclude(report);
}

}  // namespace kg
