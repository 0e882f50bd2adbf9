#include "run/sweep.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/sha256.hpp"
#include "report/facts.hpp"
#include "report/json.hpp"
#include "report/shards.hpp"

namespace kg {
namespace {

bool has_finding(const CaseResult& result, std::initializer_list<FindingKind> kinds) {
  return std::ranges::find_first_of(result.findings, kinds, {}, &Finding::kind) !=
         result.findings.end();
}

// A scheduler signals a job's processes one by one, so the last cases may have seen their workers
// die through no fault of the kernel. The journal is told too, in case this run is also stopped.
void retract_last_moments(std::vector<Report>& entries, Journal& journal) {
  using enum FindingKind;
  constexpr size_t moments = 2;
  size_t count = 0;
  for (; count < std::min(moments, entries.size()); ++count) {
    CaseResult& result = entries[entries.size() - 1 - count].cases.front();
    if (!has_finding(result, {crash, out_of_memory, original_unavailable, reference_unavailable}))
      break;
    result.findings.clear();
    result.status = CaseStatus::skipped;
    result.skip_reason = "a worker was lost as the sweep stopped";
  }
  journal.append(std::span(entries).last(count));
}

// More patience changes only what ran out of time.
bool is_affected(const CaseResult& result, std::string_view setting) {
  using enum FindingKind;
  if (setting == "timeout_s" || setting == "compile_timeout_s")
    return has_finding(result, {timeout, original_unavailable, reference_unavailable});
  if (setting == "time_budget_s")
    return result.timing && result.timing->verdict == TimingVerdict::inconclusive;
  return true;
}

bool has_content(const Path& file) {
  std::error_code absent;
  return std::filesystem::file_size(file, absent) > 0 && !absent;
}

}  // namespace

Sweep::Sweep(const RunOptions& run, std::span<const Case> cases, SweepOptions options)
    : cases_(cases), options_(std::move(options)), runner_(run, cases) {
  if (!options_.report_file.empty()) journal_.emplace(options_.report_file);
}

std::string Sweep::suite_digest() {
  std::string text;
  for (const Case& one : cases_) text += runner_.describe(one).case_sha256;
  return sha256(text);
}

std::string Sweep::why_outdated(const CaseResult& result, const Report& earlier, const Case& one,
                                const Report& report) {
  const CaseResult now = runner_.describe(one);
  if (result.case_sha256 != now.case_sha256) return "the case has changed";
  if (result.device != now.device) return "the device has changed";
  if (!result.skip_reason.empty()) return "they were not judged";
  if (runner_.lacks_saved_tensors(result)) return "their tensors are not in the --save folder";
  for (const auto& [key, kernel] : runner_.kernels_of(one)) {
    const auto then = earlier.kernels.find(key);
    if (then == earlier.kernels.end() || then->second.sha256 != kernel.sha256)
      return fmt::format("the kernel {} has changed", key);
  }
  for (const std::string& setting : differing_names(earlier.policy, report.policy)) {
    if (is_affected(result, setting)) return fmt::format("the setting {} has changed", setting);
  }
  return "";
}

std::map<std::string, CaseResult> Sweep::reusable_results(std::span<const Case* const> cases,
                                                          Report& report) {
  // A journal belongs to a later run than the report beside it, and holds all that run has kept.
  std::vector<Report> runs = journal_.value().entries();
  const bool from_report = runs.empty() && has_content(options_.report_file);
  retract_last_moments(runs, *journal_);
  if (from_report) runs.push_back(read_report(options_.report_file));
  std::map<std::string, std::pair<const Report*, CaseResult*>> latest;
  for (Report& earlier : runs) {
    for (CaseResult& result : earlier.cases) latest[result.id] = {&earlier, &result};
  }
  std::map<std::string, CaseResult> kept;
  std::map<std::string, size_t> outdated;
  std::vector<Report> entries;
  std::vector<const Params*> environments{&report.environment};
  for (const Case* one : cases) {
    const auto found = latest.extract(one->id);
    if (!found) continue;
    const auto [earlier, result] = found.mapped();
    if (const std::string why = why_outdated(*result, *earlier, *one, report); !why.empty()) {
      ++outdated[why];
      continue;
    }
    result->repro = runner_.describe(*one).repro;
    if (from_report) entries.push_back(entry_for(*result, *earlier, runner_.kernels_of(*one)));
    environments.push_back(&earlier->environment);
    kept[one->id] = std::move(*result);
  }
  journal_->append(entries);
  report.environment = joint_facts(environments);
  spdlog::info("resuming: {} of {} cases are done", kept.size(), cases.size());
  for (const auto& [why, count] : outdated) spdlog::info("{} will run again: {}", count, why);
  if (!latest.empty())
    spdlog::warn("{} finished cases are not selected now, and will be left out", latest.size());
  return kept;
}

Report Sweep::run(const OnProgress& on_progress) {
  Report report = runner_.start_report("sweep");
  report.shard = options_.shard;
  if (report.shard) {
    report.shard->suite_sha256 = suite_digest();
    report.shard->suite_size = std::ssize(cases_);
  }
  const Report heading = report;  // of this process alone, whatever it resumes
  std::vector<const Case*> ours;
  for (size_t i = 0; i < cases_.size(); ++i) {
    if (!report.shard || shard_of(i, report.shard->count) == report.shard->index)
      ours.push_back(&cases_[i]);
  }

  std::map<std::string, CaseResult> kept;
  if (options_.resume) {
    kept = reusable_results(ours, report);
  } else if (journal_ && has_journal()) {
    spdlog::warn("starting afresh; --resume would have gone on from {}", journal_->path().string());
    journal_->clear();
  }
  size_t done = 0;
  for (const Case* one : ours) {
    if (const auto found = kept.find(one->id); found != kept.end()) {
      report.cases.push_back(std::move(found->second));
      continue;
    }
    on_progress(done++, ours.size() - kept.size(), one->id);
    const CaseResult& result = report.cases.emplace_back(runner_.run(*one));
    if (journal_) journal_->append({{entry_for(result, heading, runner_.kernels_of(*one))}});
  }
  if (cases_.empty() && report.shard) report.incomplete_reasons.emplace_back("no case is selected");
  finish_report(report);
  return report;
}

void Sweep::drop_journal() {
  if (journal_) journal_->clear();
}

}  // namespace kg
