#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "render/view/report_view.hpp"
#include "render/view/units.hpp"

namespace kg::view {
namespace {

// The id of its cases with `*` for the size, which `--only` accepts.
std::string pattern_of(const Scaling& scaling) {
  const Params point = scaling.fixed.with({{scaling.axis, std::string("*")}});
  return fmt::format("{}[{}]", scaling.name, to_string(point));
}

Cell exponent_cell(std::optional<double> exponent) {
  return number_cell(exponent, [](double power) { return fmt::format("size^{:.2f}", power); });
}

std::string turning_points(const Scaling& scaling) {
  std::vector<std::string> parts;
  parts.reserve(scaling.crossovers.size());
  for (const Crossover& crossover : scaling.crossovers) {
    parts.push_back(
        fmt::format("{} faster above about {:.0f}", crossover.faster_above, crossover.estimate));
  }
  if (const auto size = scaling.original.unavailable_from) {
    parts.push_back(fmt::format("original stops at {}", *size));
  }
  if (const auto size = scaling.candidate.unavailable_from) {
    parts.push_back(fmt::format("candidate stops at {}", *size));
  }
  return join(parts, "; ");
}

Series series_of(std::string name, const std::vector<SizedValue>& values) {
  Series series{std::move(name)};
  for (const auto& [size, value] : values) {
    if (value > 0) series.points.push_back({size, value});
  }
  return series;
}

Chart chart_of(const Scaling& scaling, std::string title, std::string unit,
               std::vector<SizedValue> SideScaling::*values) {
  return {.title = std::move(title),
          .x_label = scaling.axis,
          .unit = std::move(unit),
          .logarithmic = true,
          .series = {series_of("candidate", scaling.candidate.*values),
                     series_of("original", scaling.original.*values)}};
}

Entry entry_of(const Scaling& scaling) {
  Entry entry{pattern_of(scaling)};
  entry.lines = {{{fmt::format("{} to {}", scaling.sizes.front(), scaling.sizes.back())},
                  exponent_cell(scaling.original.time_exponent),
                  exponent_cell(scaling.candidate.time_exponent),
                  exponent_cell(scaling.original.memory_exponent),
                  exponent_cell(scaling.candidate.memory_exponent),
                  {turning_points(scaling)}}};
  entry.charts = {chart_of(scaling, "Time", "ms", &SideScaling::median_ms),
                  chart_of(scaling, "Peak memory", "bytes", &SideScaling::peak_bytes)};
  for (const Crossover& crossover : scaling.crossovers) {
    entry.charts.front().marks.push_back({crossover.estimate, "cross-over"});
  }
  return entry;
}

}  // namespace

Section scaling_section(const std::vector<Scaling>& series) {
  Section section{"Scaling",
                  "series",
                  {{"sizes", "n"},
                   {"original_time", "original time", true},
                   {"candidate_time", "candidate time", true},
                   {"original_memory", "original memory", true},
                   {"candidate_memory", "candidate memory", true},
                   {"changes", "changes"}}};
  for (const Scaling& scaling : series) section.entries.push_back(entry_of(scaling));
  return section;
}

}  // namespace kg::view
