#include <set>

#include "render/view/report_view.hpp"
#include "render/view/units.hpp"

namespace kg::view {
namespace {

Cell summary_cell(const MetricSummaries& side, const std::string& name) {
  const auto found = side.find(name);
  if (found == side.end()) return {};
  const MetricSummary& summary = found->second;
  Cell cell = number_cell(summary.mean, format_number);
  if (summary.deviation > 0) cell.text += " +- " + format_number(*summary.deviation);
  return cell;
}

Entry entry_of(const SeedGroup& group) {
  std::set<std::string> names;
  for (const MetricSummaries* side : {&group.candidate, &group.original}) {
    for (const auto& [name, summary] : *side) names.insert(name);
  }
  const auto seeds = static_cast<double>(group.cases.size());
  Entry entry{group.id};
  for (const std::string& name : names) {
    entry.lines.push_back({{name},
                           seeds > 1 ? number_cell(seeds, format_number) : Cell{},
                           summary_cell(group.original, name),
                           summary_cell(group.candidate, name)});
  }
  return entry;
}

}  // namespace

Section metrics_section(const std::vector<SeedGroup>& groups) {
  Section section{"Metrics",
                  "case",
                  {{"metric", "metric"},
                   {"seeds", "seeds", true},
                   {"original", "original", true},
                   {"candidate", "candidate", true}}};
  for (const SeedGroup& group : groups) section.entries.push_back(entry_of(group));
  return section;
}

}  // namespace kg::view
