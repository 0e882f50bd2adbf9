#include "commands/run.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <thread>

#include "judge/policy.hpp"
#include "report/facts.hpp"
#include "report/json.hpp"

namespace kg {
namespace {

// A dead worker cannot say what it had loaded, and may have died with the run.
bool may_have_lost_a_worker(const CaseResult& result) {
  return std::ranges::any_of(result.findings, [&](const Finding& finding) {
    using enum FindingKind;
    constexpr std::array fatal{
        crash, timeout, out_of_memory, out_of_bounds, undefined_behaviour, reference_unavailable};
    return std::ranges::count(fatal, finding.kind) > 0 ||
           (finding.kind == original_unavailable && result.original);
  });
}

// A limit on time matters only to a case that ran out of time, or now might.
bool is_affected(const CaseResult& result, const std::string& setting, const Params& then,
                 const Params& now) {
  if (setting == "timeout_s" || setting == "compile_timeout_s") {
    if (result.wall_ms < 1000 * now.number(setting)) return false;
    // Merged shards may list several, as text.
    const bool is_known =
        then.contains(setting) && !std::holds_alternative<std::string>(then.at(setting));
    return !is_known || now.number(setting) < then.number(setting);
  }
  if (setting == "time_budget_s")
    return result.timing && result.timing->verdict == TimingVerdict::inconclusive;
  return true;
}

// Keys are handed out as kernels are first used, so another selection may have had others.
const KernelRecord* earlier_record(const Report& entry, const Kernel& kernel) {
  const CaseResult& result = entry.cases.front();
  const std::string side_key = kernel.role == "candidate" ? result.candidate.kernel
                               : kernel.role == "original" && result.original
                                   ? result.original->kernel
                                   : "";
  for (const auto& [key, record] : entry.kernels) {
    if ((side_key.empty() || key == side_key) && record.spec == kernel.record.spec &&
        record.sha256 == kernel.record.sha256)
      return &record;
  }
  return nullptr;
}

std::string why_changed(const Kernel& kernel, const KernelRecord* earlier) {
  if (earlier == nullptr) return fmt::format("the kernel {} has changed", kernel.report_key);
  if (earlier->env != kernel.record.env)
    return fmt::format("the variables of {} have changed", kernel.report_key);
  const std::string file =
      kernel.loaded != nullptr ? kernel.loaded->first_change_since(earlier->loaded) : "";
  return file.empty() ? ""
                      : fmt::format("{} loads {}, which may have changed", kernel.report_key, file);
}

bool has_content(const Path& file) {
  std::error_code absent;
  return std::filesystem::file_size(file, absent) > 0 && !absent;
}

}  // namespace

Run::Run(const std::string& command, const RunOptions& options, std::span<const Case> cases,
         RunHooks hooks)
    : hooks_(std::move(hooks)), runner_(options, cases), report_(runner_.start_report(command)) {}

Report Run::complete(const std::function<void()>& add_cases) {
  const auto stopped = [&](const Error& error) {
    report_.incomplete_reasons.push_back(fmt::format("the run stopped: {}", error.what()));
    return RunStopped(error, finish());
  };
  std::optional<Error> failure;
  try {
    runner_.prepare();
  } catch (const Error& error) {
    failure = error;
  }
  hooks_.check_inputs(runner_.input_files());
  if (failure) throw stopped(*failure);
  report_.environment = report_.environment.with(runner_.device_facts());
  heading_ = report_;
  if (hooks_.resume) read_earlier_results();
  try {
    add_cases();
  } catch (const Error& error) {
    throw stopped(error);
  }
  std::ranges::move(why_incomplete(report_), std::back_inserter(report_.incomplete_reasons));
  return finish();
}

Report Run::finish() {
  environments_.push_back(&report_.environment);
  report_.environment = joint_facts(environments_);
  report_.kernels = runner_.kernel_records();
  finish_report(report_);
  return std::move(report_);
}

void Run::run(std::span<Planned> planned, const std::function<void(const Case&)>& on_start) {
  std::mutex mutex;  // for the next two, the journal and `on_start`
  auto next = planned.begin();
  std::exception_ptr failure;
  const auto take = [&]() -> Planned* {
    const std::lock_guard lock(mutex);
    next = std::find_if(next, planned.end(), [](const Planned& one) { return !one.result; });
    if (next == planned.end() || failure) return nullptr;
    on_start(*next->definition);
    return &*next++;
  };
  const auto keep = [&](const Case& one, int job, const CaseResult& result) {
    if (hooks_.journal == nullptr) return;
    const Report entry = entry_for(result, heading_, records_of(runner_.kernels_of(one, job)));
    const std::lock_guard lock(mutex);
    hooks_.journal->append({&entry, 1});
  };
  const auto work = [&](int job) {
    try {
      while (Planned* one = take()) {
        const Case& definition = *one->definition;
        one->result =
            runner_.run(definition, job, std::bind_front(keep, std::cref(definition), job));
      }
    } catch (...) {
      const std::lock_guard lock(mutex);
      if (!failure) failure = std::current_exception();
    }
    // A worker dies with the thread that has started it.
    if (job > 0) runner_.end_workers(job);
  };
  {
    std::vector<std::jthread> others;
    for (int job = 1; job < runner_.job_count(); ++job) others.emplace_back(work, job);
    work(0);
  }
  if (failure) std::rethrow_exception(failure);
}

void Run::read_earlier_results() {
  // A journal belongs to a later run than the report beside it, and holds all that run has kept.
  Journal& journal = *hooks_.journal;
  std::vector<Report> entries = journal.entries();
  if (entries.empty() && has_content(journal.report_file())) {
    const Report report = read_report(journal.report_file());
    // A tuning's results have been reweighed by its choice.
    if (report.tuning) spdlog::info("the earlier tuning has finished, so this one starts afresh");
    if (!report.tuning) entries = entries_of(report);
    journal.append(entries);
  }
  for (Report& entry : entries) {
    const std::string id = entry.cases.front().id;
    earlier_.emplace(id, std::move(entry));
  }
}

std::string Run::why_outdated(const Report& entry, const Case& one, const CaseResult& now) {
  const CaseResult& result = entry.cases.front();
  if (std::ranges::count(differing_names(entry.environment, heading_.environment),
                         "kernelgate_sha256") > 0)
    return "kernelgate has changed";
  if (result.case_sha256 != now.case_sha256) return "the case has changed";
  if (result.device != now.device) return "the device has changed";
  if (!result.skip_reason.empty()) return "they were not judged";
  if (may_have_lost_a_worker(result)) return "they lost a worker";
  if (runner_.lacks_saved_tensors(result)) return "their tensors are not in the --save folder";
  for (const Kernel* kernel : runner_.kernels_of(one)) {
    if (std::string why = why_changed(*kernel, earlier_record(entry, *kernel)); !why.empty())
      return why;
  }
  if (result.accepted != runner_.accepted_for(one)) return "the accepted slowdown has changed";
  if (one.night && one.night->was_slower && result.timing && leans_slower(*result.timing))
    return "their timing left a slowdown in doubt";
  for (const std::string& setting : differing_names(entry.policy, heading_.policy)) {
    if (is_affected(result, setting, entry.policy, heading_.policy))
      return fmt::format("the setting {} has changed", setting);
  }
  return "";
}

std::optional<CaseResult> Run::finished(const Case& one) {
  const auto [oldest, end] = earlier_.equal_range(one.id);
  if (oldest == end) return std::nullopt;
  const CaseResult now = runner_.describe(one);
  std::string latest_reason;
  for (auto next = end; next != oldest;) {
    const Report& entry = (--next)->second;
    if (const std::string why = why_outdated(entry, one, now); !why.empty()) {
      if (latest_reason.empty()) latest_reason = why;
      continue;
    }
    CaseResult result = entry.cases.front();
    result.repro = now.repro + flags_to_failures(result);
    result.file = now.file;
    result.baseline.reset();
    result.bisect.clear();
    for (const Kernel* kernel : runner_.kernels_of(one)) {
      if (kernel->loaded != nullptr) kernel->loaded->adopt(earlier_record(entry, *kernel)->loaded);
      if (kernel->role == "candidate") result.candidate.kernel = kernel->report_key;
      if (kernel->role == "original" && result.original)
        result.original->kernel = kernel->report_key;
    }
    environments_.push_back(&entry.environment);
    return result;
  }
  ++outdated_[latest_reason];
  return std::nullopt;
}

void Run::explain_resuming(size_t kept, size_t total) const {
  if (!hooks_.resume) return;
  spdlog::info("resuming: {} of {} cases are done", kept, total);
  for (const auto& [why, count] : outdated_) spdlog::info("{} will run again: {}", count, why);
}

}  // namespace kg
