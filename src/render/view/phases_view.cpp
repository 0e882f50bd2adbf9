#include <fmt/format.h>

#include <algorithm>

#include "render/view/report_view.hpp"
#include "render/view/units.hpp"

namespace kg::view {
namespace {

std::string format_rate(double tokens_per_second) {
  return fmt::format("{:.{}f}", tokens_per_second, tokens_per_second < 100 ? 1 : 0);
}

Line line_of(const PhaseTiming& phase, const CaseResult& result) {
  const Tone tone = tone_of(phase.verdict);
  Cell speedup = number_cell(phase.round.speedup, format_speedup, tone);
  speedup.interval = phase.round.speedup_interval;
  return {{phase.name},
          number_cell(phase.tokens, [](double count) { return fmt::format("{:.0f}", count); }),
          phase.original ? number_cell(phase.original->median_ms, format_time) : Cell{},
          number_cell(phase.candidate.median_ms, format_time),
          number_cell(phase.candidate.tokens_per_second, format_rate),
          std::move(speedup),
          verdict_cell(phase.verdict, result)};
}

}  // namespace

Section phases_section(const Report& report) {
  const bool has_tokens = std::ranges::any_of(
      report.cases, [](const CaseResult& result) { return result.sequence && result.timing; });
  Section section{"Phases",
                  "case",
                  {{"phase", "phase"},
                   {"tokens", has_tokens ? "tokens" : "", true},
                   {"original_ms", "original", true},
                   {"candidate_ms", "candidate", true},
                   {"tokens_per_second", has_tokens ? "tokens/s" : "", true},
                   {"speedup", "speed-up", true},
                   {"verdict", "verdict"}}};
  for (const CaseResult& result : report.cases) {
    if (!result.timing || result.timing->phases.empty()) continue;
    Entry& entry = section.entries.emplace_back(Entry{result.id});
    for (const PhaseTiming& phase : result.timing->phases)
      entry.lines.push_back(line_of(phase, result));
  }
  return section;
}

}  // namespace kg::view
