#include "commands/accept.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "report/json.hpp"

namespace kg {
namespace {

constexpr double least_slowdown = 1.01;

// The next run measures it again, so the estimate gets as much room as its interval, up to this.
// The less alike two kernels are, the more their ratio moves with the machine's load.
double most_room(double factor) { return 1.02 * std::pow(factor, 0.1); }

// Only a right kernel has a timing.
bool is_too_slow(const CaseResult& result) {
  if (!result.timing || !result.original || !result.timing->round.speedup) return false;
  return result.timing->verdict == TimingVerdict::slower ||
         has_finding(result.findings, FindingKind::inconclusive);
}

Slowdowns slowdowns_of(const Timing& timing) {
  Slowdowns slowdowns;
  const auto add = [&](std::string_view phase, const TimingRound& round) {
    const double factor = 1 / round.speedup.value_or(1);
    if (!std::isfinite(factor) || factor < least_slowdown) return;
    const double at_most = round.speedup_interval ? 1 / round.speedup_interval->low : factor;
    const double roomy = std::max(factor, std::min(at_most, most_room(factor) * factor));
    slowdowns[std::string(phase)] = std::ceil(1000 * (roomy - 1)) / 10;
  };
  for (const PhaseTiming& phase : timing.phases) add(phase.name, phase.round);
  add(total_phase, timing.round);
  return slowdowns;
}

Path case_file_of(const CaseResult& result, const Report& report, const AcceptOptions& options) {
  // Released reports name their case files only as a whole.
  const bool is_only_one = result.file.empty() && report.case_files.size() == 1;
  Path file =
      options.case_file.value_or(is_only_one ? report.case_files.begin()->first : result.file);
  if (std::filesystem::is_regular_file(file)) return file;
  throw Error(
      "{}: the case file of {}, \"{}\", is not here; run this where the report was made, or name "
      "the file with --cases",
      options.report.string(), result.id, file.string());
}

Acceptance acceptance_of(const CaseResult& result, const Report& report,
                         const AcceptOptions& options) {
  const SideRecord& side = result.original.value();
  const auto original = report.kernels.find(side.kernel);
  if (original == report.kernels.end())
    throw Error("{}: it does not describe the original of {}", options.report.string(), result.id);
  return {.id = result.id,
          .percent = slowdowns_of(result.timing.value()),
          .reason = options.reason,
          .measured_at = report.created_at,
          .original = original->second.spec,
          .revision = original->second.revision,
          .original_sha256 = original_digest(original->second, side.params),
          .problem_sha256 = result.problem_sha256};
}

// A new measurement covers all that its original lacks, so it replaces the entries for that.
Acceptances with_added(const Path& case_file, const Acceptances& added) {
  Acceptances entries = read_acceptances(case_file);
  std::map<std::string, Acceptances> spent{{"", {}}};
  for (const Acceptance& entry : added) {
    if (!spent.contains(entry.revision))
      spent[entry.revision] = acceptances_at(case_file, entry.revision);
    std::erase_if(entries, [&](const Acceptance& earlier) {
      if (earlier.id != entry.id) return false;
      if (earlier.revision.empty() != entry.revision.empty())
        return earlier.original_sha256 == entry.original_sha256;
      return !has_entry(spent[entry.revision], earlier);
    });
    entries.push_back(entry);
  }
  // Two branches that accept different cases then seldom touch the same lines.
  std::ranges::stable_sort(entries, {}, &Acceptance::id);
  return entries;
}

}  // namespace

std::map<Path, Acceptances> accept_slowdowns(const AcceptOptions& options) {
  const Report report = read_report(options.report);
  if (report.tuning)
    throw Error("{}: a tuning has no slowdown to accept; gate its choice", options.report.string());
  std::map<Path, Acceptances> added;
  for (const CaseResult& result : report.cases) {
    if (!any_glob_matches(options.only, result.id) || !is_too_slow(result)) continue;
    Acceptance entry = acceptance_of(result, report, options);
    if (!entry.percent.empty())
      added[case_file_of(result, report, options)].push_back(std::move(entry));
  }
  std::map<Path, Acceptances> whole;
  for (const auto& [file, entries] : added) whole[file] = with_added(file, entries);
  for (const auto& [file, entries] : whole) write_acceptances(file, entries);
  return added;
}

}  // namespace kg
