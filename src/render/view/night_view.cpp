#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "render/view/report_view.hpp"
#include "render/view/units.hpp"
#include "report/facts.hpp"
#include "report/nights.hpp"

namespace kg::view {
namespace {

std::string range_text(const CommitRange& range) {
  const std::string bad = short_hash(range.first_bad);
  if (range.last_good.empty()) return "it has failed on every night since its first, at " + bad;
  if (range.last_good == range.first_bad) {
    return fmt::format(
        "it passed at {} and then failed at the same commit, so the cause is the machine, an "
        "uncommitted change or a fault that comes and goes",
        bad);
  }
  return fmt::format("it last passed at {0} and first failed at {1}, so the cause is in {0}..{1}",
                     short_hash(range.last_good), bad);
}

std::string moves_text(const Report& report) {
  constexpr std::array reasons{"with no earlier night to compare with",
                               "whose case has changed",
                               "by --reset-baselines",
                               "for a speed-up",
                               "for an accepted slowdown",
                               "whose baseline gives wrong values"};
  std::map<BaselineMove, size_t> counts;
  for (const CaseResult& result : report.cases) {
    if (result.baseline && result.baseline->moved) ++counts[*result.baseline->moved];
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [move, count] : counts)
    parts.push_back(count_of(count, "case") + " " + reasons[static_cast<size_t>(move)]);
  return join(parts, ", ");
}

}  // namespace

void add_night_notes(Entry& entry, const CaseResult& result) {
  if (!result.accepted.empty() && result.timing) {
    entry.notes.push_back({Tone::muted, "accepted", "timing",
                           fmt::format("{}.accepted allows a slowdown of {}", result.file,
                                       amounts_of(result.accepted))});
  }
  if (const CommitRange* range = blamed_range(result))
    entry.notes.push_back({Tone::plain, "commits", "", range_text(*range)});
  entry.bisect = result.bisect;
}

void add_night_remarks(Document& document, const Report& report) {
  if (report.night) {
    std::ranges::copy(report.night->notes, std::back_inserter(document.remarks));
    if (const std::string moves = moves_text(report); !moves.empty()) {
      document.remarks.push_back(
          fmt::format("The baseline is now {} in {}.", short_hash(report.night->revision), moves));
    }
  }
  const auto is_slower = [](const CaseResult& result) {
    return has_finding(result.findings, FindingKind::slower) &&
           !(result.baseline && result.baseline->moved);
  };
  if (!report.tuning && std::ranges::any_of(report.cases, is_slower))
    document.remarks.emplace_back("If a slowdown is meant, run kernelgate accept on this report.");
}

}  // namespace kg::view
