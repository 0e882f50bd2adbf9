#include "render/view/ranking_view.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "render/view/units.hpp"

namespace kg::view {
namespace {

Tone tone_of(const RankedCandidate& candidate) {
  return candidate.outcome == "slower" ? Tone::warning : view::tone_of(candidate.status);
}

Line line_of(const RankedCandidate& candidate) {
  Cell rank;
  if (candidate.rank) {
    rank = {fmt::format("{}{}", candidate.is_tied ? "=" : "", *candidate.rank), Tone::plain,
            static_cast<double>(*candidate.rank)};
  }
  Cell speedup = number_cell(candidate.speedup, format_speedup);
  speedup.interval = candidate.interval;
  return {
      rank, {candidate.outcome, tone_of(candidate)}, speedup, interval_cell(candidate.interval)};
}

Entry entry_of(const RankedCandidate& candidate) {
  Entry entry{candidate.kernel, candidate.status, {line_of(candidate)}};
  if (!candidate.error.empty()) entry.notes.push_back({Tone::bad, "error", "", candidate.error});
  for (const CaseResult& result : candidate.cases) {
    entry.seconds += result.wall_ms / 1e3;
    if (!result.skip_reason.empty())
      entry.notes.push_back({Tone::warning, "skipped", result.id, result.skip_reason});
    if (!is_wrong(result)) continue;
    entry.repro = result.repro;
    for (const Finding& finding : result.findings) {
      if (finding.severity == Severity::failure)
        entry.notes.push_back(
            {Tone::bad, std::string(name_of(finding.kind)), result.id, finding.message});
    }
  }
  return entry;
}

}  // namespace

Document view_of(const Ranking& ranking) {
  const std::vector<RankedCandidate>& all = ranking.candidates;
  const auto count = [&](CaseStatus status) {
    return std::ranges::count(all, status, &RankedCandidate::status);
  };
  Document document{"kernelgate rank"};
  document.totals = fmt::format("{}: {} right, {} failed", count_of(all.size(), "candidate"),
                                count(CaseStatus::passed), count(CaseStatus::failed));
  if (count(CaseStatus::skipped) > 0)
    document.totals += fmt::format(", {} not judged", count(CaseStatus::skipped));
  if (std::ranges::any_of(all, &RankedCandidate::is_tied))
    document.remarks.emplace_back(
        "= marks a tie: the intervals do not show that one is faster than another.");
  const auto is_unbounded = [](const RankedCandidate& one) {
    return one.interval && std::isinf(one.interval->high);
  };
  if (std::ranges::any_of(all, is_unbounded))
    document.remarks.emplace_back("A speed-up with no interval needs a larger --time-budget.");
  const auto lacks_original = [](const RankedCandidate& one) {
    return !one.speedup && one.status == CaseStatus::passed && !one.cases.front().original;
  };
  if (std::ranges::any_of(all, lacks_original))
    document.remarks.emplace_back("Speed-ups need an original; name one with --original.");
  document.main = {"Candidates",
                   "candidate",
                   {{"rank", "rank", true},
                    {"outcome", "outcome"},
                    {"speedup", "speed-up", true},
                    {"speedup_interval", "interval", true}}};
  for (const RankedCandidate& one : all) document.main.entries.push_back(entry_of(one));
  document.json = [&ranking] { return to_json(ranking); };
  mark_if_simulated(document, ranking.heading.environment);
  return document;
}

}  // namespace kg::view
