#include <fmt/format.h>

#include <algorithm>

#include "render/view/report_view.hpp"
#include "render/view/results_view.hpp"
#include "render/view/units.hpp"
#include "report/tuning.hpp"

namespace kg::view {
namespace {

Cell outcome_cell(const TunedSetting& setting, const Tuning& tuning) {
  if (setting.params == tuning.choice) return {"chosen", Tone::good};
  if (setting.rejected.empty()) return {};
  return {"rejected: " + setting.rejected,
          setting.rejected == "unsupported" ? Tone::muted : Tone::bad};
}

Section settings_section(const Tuning& tuning) {
  const bool by_speedup = Criterion(tuning.criterion).is_speedup();
  Section section{"Tuning",
                  "setting",
                  {{"score", tuning.criterion, true},
                   {"against_choice", "vs choice", true},
                   {"outcome", "outcome"}}};
  const auto chosen = std::ranges::find(tuning.settings, tuning.choice, &TunedSetting::params);
  const double best = chosen == tuning.settings.end() ? 0 : chosen->score.value_or(0);
  for (const TunedSetting& setting : tuning.settings) {
    const bool compared = best > 0 && setting.score && &setting != &*chosen;
    section.entries.push_back(
        {.id = to_string(setting.params),
         .lines = {{number_cell(setting.score, by_speedup ? format_speedup : format_time),
                    compared ? ratio_cell(best, *setting.score, Tone::plain) : Cell{},
                    outcome_cell(setting, tuning)}}});
  }
  return section;
}

std::string confirmation(const Tuning& tuning) {
  if (tuning.held_out.empty()) return "No case is held out, so nothing confirms it.";
  return fmt::format("It is {}confirmed on {}.", tuning.confirmed ? "" : "not ",
                     count_of(tuning.held_out.size(), "held-out case"));
}

// That a setting lost is plain from the tables.
void drop_notes_on_losing(Entry& entry) {
  if (entry.status != CaseStatus::passed) return;
  std::erase_if(entry.notes, [](const Note& note) {
    return note.kind == name_of(FindingKind::slower) ||
           note.kind == name_of(FindingKind::inconclusive);
  });
}

}  // namespace

void add_tuning(Document& document, const Tuning& tuning) {
  document.further.push_back(settings_section(tuning));
  if (!tuning.choice) return;
  for (Entry& entry : document.main.entries) {
    if (std::ranges::count(tuning.held_out, entry.id) == 0) drop_notes_on_losing(entry);
  }
  document.remarks.push_back(fmt::format("{} is chosen for {}. {}", to_string(*tuning.choice),
                                         tuning.rule, confirmation(tuning)));
}

}  // namespace kg::view
