#include "commands/runner.hpp"

#include <malloc.h>

#include <algorithm>
#include <set>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/memory.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "check/explore.hpp"
#include "commands/environment.hpp"
#include "commands/preflight.hpp"
#include "exec/saved_case.hpp"
#include "ops/decoder.hpp"
#include "oracle/footprint.hpp"
#include "oracle/inputs.hpp"
#include "oracle/records.hpp"
#include "report/env_values.hpp"
#include "report/figures_digest.hpp"
#include "report/summary.hpp"
#include "run/assistants.hpp"
#include "run/findings.hpp"
#include "run/sequence/board.hpp"
#include "suite/sequence.hpp"
#include "suite/suite.hpp"
#include "timing/rounds.hpp"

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

bool is_timed(const Case& one) { return one.timing.enabled && !one.expect_error; }

std::string repro_line(const Case& one, const RunOptions& options) {
  const std::string file = one.file.string();
  std::vector<std::string> words{
      "kernelgate gate", shell_quote(file.starts_with('-') ? "./" + file : file),
      (one.id.starts_with('-') ? "--only=" : "--only ") + shell_quote(glob_for(one.id)),
      fmt::format("--seed {}", one.seed)};
  for (const std::string& setting : one.overrides) words.push_back("--set " + shell_quote(setting));
  words.insert(words.end(), options.repro_flags.begin(), options.repro_flags.end());
  return join(words, " ");
}

bool runs_same_code(const Case& one, const Validation& validation) {
  if (!validation.original || !one.original) return false;
  const Kernel& ours = *validation.candidate.kernel;
  const Kernel& theirs = *validation.original->kernel;
  return ours.record.sha256 == theirs.record.sha256 &&
         ours.loaded->own_late_code() == theirs.loaded->own_late_code() &&
         ours.resolved->loadable.symbol == theirs.resolved->loadable.symbol &&
         validation.candidate.params == validation.original->params &&
         one.candidate.env == one.original->env &&
         one.candidate.framework == one.original->framework;
}

void forget_kernel_times(CaseResult& result) {
  result.kernel_ms = 0;
  result.candidate.prepare_ms = result.candidate.first_call_ms = std::nullopt;
  if (result.original) result.original->prepare_ms = result.original->first_call_ms = std::nullopt;
}

SavedCase to_save(const CaseResult& result, const Validation& validation) {
  const Trial& declared = validation.trials.front();
  SavedCase saved = start_saved_case(result, declared.problem(), declared.inputs());
  saved.candidate = declared.candidate;
  saved.original = declared.original;
  saved.judged = !validation.metrics.empty();
  saved.reference_calls = declared.reference_calls();
  return saved;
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
  if (options.memory_limit) policy["memory_limit_bytes"] = *options.memory_limit;
  return policy;
}

}  // namespace

Runner::Runner(RunOptions options, std::span<const Case> cases)
    : options_(std::move(options)),
      cases_(cases),
      kernels_(options_),
      alpha_(run_alpha / std::max<double>(1, std::ranges::count_if(cases, is_timed))) {
  keep_freed_memory();
}

void Runner::prepare() {
  if (!options_.save.empty()) create_save_folder(options_.save);
  for (const Case& one : cases_) in_case(one, [&] { check_declared_indices(one); });
  for (const Case& one : cases_) in_case(one, [&] { kernels_of(one); });
  kernels_.note_library_folders();
}

std::vector<Path> Runner::input_files() const {
  std::set<Path> files;
  const auto add = [&](const std::vector<Path>& more) { files.insert(more.begin(), more.end()); };
  std::vector<KernelSpec> specs;
  for (const Case& one : cases_) {
    add(data_files(one));
    for_each_kernel(one, [&](const char*, const KernelSpec& given) {
      KernelSpec spec = without_params(given);
      if (std::ranges::count(specs, spec) == 0)
        add(named_files(specs.emplace_back(std::move(spec))));
    });
  }
  for (const Kernel& kernel : kernels_.all()) add(source_files(kernel));
  return {files.begin(), files.end()};
}

std::string Runner::device_for(const Case& one) const {
  if (!options_.device.empty()) return options_.device;
  return needs_cuda(one.candidate) || (one.original && needs_cuda(*one.original)) ? "cuda" : "cpu";
}

std::vector<const Kernel*> Runner::kernels_of(const Case& one) {
  const std::string device = device_for(one);
  if (!kernels_.unavailable(device).empty()) return {};
  // The candidate comes first, so that its own faults are not taken for the base's.
  std::vector<const Kernel*> used{&kernels_.get("candidate", one.candidate, device)};
  for_each_kernel(one, [&](const std::string& role, const KernelSpec& spec) {
    if (role == "original") {
      used.push_back(&kernels_.get_original(spec, options_.base ? one.candidate : spec, device));
    } else if (role != "candidate") {
      used.push_back(&assistant_kernel(kernels_, role, spec, device));
    }
  });
  return used;
}

std::map<std::string, KernelRecord> Runner::kernel_records() const {
  std::vector<const Kernel*> all;
  for (const Kernel& kernel : kernels_.all()) all.push_back(&kernel);
  return records_of(all);
}

Tensors Runner::varying_inputs(const Case& one) {
  const std::string device = device_for(one);
  if (!obstacle(one, device).empty()) return {};
  Problem problem = one.problem;
  // Whatever else differs, a decoder would be tuned and confirmed on the same work.
  if (is_decoder(*problem.op) && one.unbuildable.empty())
    return {{"prompt", prompt_of(problem, one.seed)}};
  if (!one.generate) std::erase_if(problem.tensors, std::mem_fn(&TensorSpec::constant));
  Tensors inputs = declared_inputs(problem, one.seed);
  try {
    if (one.generate) generate_inputs(kernels_, one, device, problem, inputs);
  } catch (const AssistantFailed&) {
    return {};
  }
  std::erase_if(inputs, [&](const auto& input) { return problem.tensor(input.first).constant; });
  return inputs;
}

const std::string& Runner::file_digest(const Path& path) {
  const auto known = file_digests_.find(path);
  return known != file_digests_.end() ? known->second : file_digests_[path] = sha256_of_file(path);
}

CaseResult Runner::describe(const Case& one) {
  const Problem& problem = one.problem;
  CaseResult result{.id = one.id,
                    .name = one.name,
                    .matrix_point = one.matrix_point,
                    .op = std::string(problem.op->name()),
                    .params = problem.params,
                    .seed = one.seed,
                    .device = device_for(one)};
  // Relative paths keep the digest the same in another checkout.
  result.definition = to_case_file(one, std::filesystem::absolute(one.file).parent_path());
  std::string digested = result.definition;
  for (const Path& file : data_files(one)) digested += file_digest(file);
  if (!decoder_files(problem).empty())
    result.params = parse_single_case(result.definition, {}).problem.params;
  result.case_sha256 = sha256(digested);
  result.repro = repro_line(one, options_);
  return result;
}

std::string Runner::obstacle(const Case& one, const std::string& device) {
  if (const std::string& why = kernels_.unavailable(device); !why.empty()) return why;
  return why_too_large(one);
}

void Runner::judge_and_time(const CaseContext& context, CaseResult& result) {
  const Case& one = context.definition;
  const bool timed = options_.timing && is_timed(one);
  Validation validation =
      is_sequence(one)
          ? sequences_.run(context, timed ? std::optional(alpha_) : std::nullopt, result)
          : validate(context);
  if (result.sequence) {
    for (const Path& file : checkpoint_files(one.problem))
      result.sequence->checkpoint_sha256[file.filename()] = file_digest(file);
  }
  std::vector<Finding>& findings = validation.findings;
  const bool judged = validation.skip_reason.empty() && !one.expect_error;
  if (judged && options_.explore) result.neighbours_explored = explore(context, findings);
  const auto fails_explored = [](const Finding& finding) {
    return finding.stage == "explore" && finding.severity == Severity::failure;
  };
  // A sequence has been timed already, while its weights were loaded.
  if (std::ranges::any_of(findings, fails_explored)) result.timing.reset();
  if (judged && timed && !is_sequence(one) && !any_failure(findings))
    result.timing = time_case(context, validation, alpha_);
  excuse_slowdown(findings);
  // An original that has failed may not have loaded all of its code.
  const bool ran_both = !has_finding(findings, FindingKind::original_unavailable);
  if (ran_both && runs_same_code(one, validation)) {
    findings.push_back({.kind = FindingKind::same_kernel,
                        .severity = Severity::warning,
                        .message = "both sides run the same code with the same params"});
  }
  // A known slowdown cannot show in a run that times nothing.
  const bool out_of_sight =
      one.known_failure && one.known_failure->kind == FindingKind::slower && !result.timing;
  if (validation.skip_reason.empty() && !out_of_sight) apply_known_failure(one, findings);

  if (!validation.trials.empty()) {
    const Trial& declared = validation.trials.front();
    record_tensors(result, declared.problem(), declared.inputs(),
                   declared.candidate ? &*declared.candidate : nullptr,
                   declared.original ? &*declared.original : nullptr, validation.metrics);
    if (!options_.save.empty())
      result.saved = save_case(options_.save, one.id, to_save(result, validation));
  }
  result.findings = std::move(findings);
  result.skip_reason = std::move(validation.skip_reason);
  result.probes = std::move(validation.probes);
  result.candidate = std::move(validation.candidate.record);
  if (validation.original) result.original = std::move(validation.original->record);
  if (!one.unbuildable.empty()) result.candidate.refusal = "not called: " + one.unbuildable;
  if (validation.unsupported && !one.expect_error) result.candidate.refusal = unsupported_refusal;
  result.kernel_ms = validation.kernel_seconds * 1e3;
  if (kernels_.is_simulated(context.device)) forget_kernel_times(result);
}

CaseResult Runner::run(const Case& one) {
  const Stopwatch watch;
  CaseResult result = describe(one);
  result.skip_reason = obstacle(one, result.device);
  try {
    in_case(one, [&] {
      if (!result.skip_reason.empty()) return;
      judge_and_time({kernels_, one, result.device}, result);
      for (const Kernel* kernel : kernels_of(one)) refuse_work_tree_libraries(*kernel);
    });
  } catch (const std::bad_alloc&) {
    result.skip_reason = fmt::format("kernelgate itself ran out of memory; the case needs about {}",
                                     format_bytes(memory_needed(one)));
  }
  for_each_kernel(one, [&](const char*, const KernelSpec& spec) { hide_values(result, spec.env); });
  abridge_messages(result);
  settle_status(result, options_.fail_on);
  result.wall_ms = watch.milliseconds();
  return result;
}

bool Runner::lacks_saved_tensors(const CaseResult& result) const {
  if (options_.save.empty() || result.sequence || (result.inputs.empty() && result.outputs.empty()))
    return false;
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

std::vector<std::string> why_incomplete(const Report& report) {
  std::vector<std::string> reasons;
  const auto starved = std::ranges::count_if(
      report.cases, [](const CaseResult& one) { return one.timing && is_starved(*one.timing); });
  const auto is_unjudged = [&](const CaseResult& one) {
    // A setting that the kernel does not support has simply lost.
    const bool lost = report.tuning && one.candidate.refusal == unsupported_refusal &&
                      std::ranges::count(report.tuning->held_out, one.id) == 0;
    return one.status == CaseStatus::skipped && !lost;
  };
  if (report.cases.empty() && !report.shard) reasons.emplace_back("no case is selected");
  if (const auto skipped = std::ranges::count_if(report.cases, is_unjudged))
    reasons.push_back(fmt::format("{} of the cases could not be judged", skipped));
  if (starved > 0)
    reasons.push_back(
        fmt::format("the time budget was too small for a verdict in {} of the cases", starved));
  return reasons;
}

void finish_report(Report& report) {
  if (!report.tuning) withdraw_timings_of_wrong_sequences(report);
  for (CaseResult& result : report.cases) result.figures_sha256 = figures_digest(result);
  conclude(report);
}

}  // namespace kg
