#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "render/view/results_view.hpp"
#include "render/view/units.hpp"
#include "report/summary.hpp"
#include "stats/quantile.hpp"

namespace kg::view {
namespace {

constexpr size_t date_length = 10;
constexpr size_t revision_digits = 12;

std::string night_of(const HistoryRun& run) {
  if (run.created_at.empty()) return Path(run.file).filename().string();
  return run.created_at.substr(0, date_length);
}

// Its height spans at least 6% of the level, so that noise looks flat.
std::string sparkline(const std::vector<double>& values) {
  constexpr std::array<std::string_view, 8> bars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const size_t width = std::min<size_t>(values.size(), 20);
  std::vector<double> levels;
  for (size_t i = 0; i < width; ++i) {
    const auto edge = [&](size_t bar) {
      return values.begin() + static_cast<std::ptrdiff_t>(bar * values.size() / width);
    };
    levels.push_back(median({edge(i), edge(i + 1)}));
  }
  const auto [low, high] = std::ranges::minmax(levels);
  const double span = std::max({high - low, 0.06 * high, 1e-300});
  std::string line;
  for (const double level : levels) line += bars[static_cast<size_t>((level - low) / span * 7.99)];
  return line;
}

Line event_line(Line start, Cell what, Cell by, const HistoryRun& run) {
  start.insert(
      start.end(),
      {std::move(what), std::move(by), {night_of(run)}, {run.revision.substr(0, revision_digits)}});
  return start;
}

void add_trend(Entry& entry, const Trend& trend) {
  const MeasureKind kind = trend.rules.kind;
  Line start{{trend.name},
             {sparkline(trend.values)},
             {format_measure(kind, trend.values.back()), Tone::plain, trend.values.back()}};
  if (trend.steps.empty()) {
    entry.lines.push_back(event_line(start, {"no step", Tone::muted}, {}, {}));
  }
  for (const TrendStep& step : trend.steps) {
    const Tone tone = step.worse                                ? Tone::bad
                      : trend.rules.kind == MeasureKind::metric ? Tone::plain
                                                                : Tone::good;
    const std::string levels =
        format_measure(kind, step.before) + " to " + format_measure(kind, step.after);
    entry.lines.push_back(
        event_line(start, {levels, tone}, ratio_cell(step.before, step.after, tone), step.where));
    start = {{trend.name}, {}, {}};
  }
}

Chart chart_of(const Trend& trend) {
  static const std::map<MeasureKind, std::string> units{
      {MeasureKind::time, "ms"}, {MeasureKind::memory, "bytes"}, {MeasureKind::speedup, "x"}};
  const auto unit = units.find(trend.rules.kind);
  Chart chart{.title = trend.name, .unit = unit == units.end() ? "" : unit->second, .series = {{}}};
  for (size_t i = 0; i < trend.runs.size(); ++i) {
    chart.series.front().points.push_back({static_cast<double>(trend.runs[i]), trend.values[i]});
  }
  for (const TrendStep& step : trend.steps) {
    chart.marks.push_back({static_cast<double>(step.run), step.where.revision.substr(0, 8)});
  }
  return chart;
}

// The one that is listed even when it has not stepped.
const Trend* headline_of(const CaseHistory& history) {
  for (const MeasureKind kind : {MeasureKind::speedup, MeasureKind::time}) {
    for (const Trend& trend : history.trends) {
      if (trend.rules.kind == kind) return &trend;
    }
  }
  return history.trends.empty() ? nullptr : &history.trends.front();
}

Entry entry_of(const CaseHistory& history, const std::vector<HistoryRun>& runs) {
  Entry entry{history.id, history.statuses.back().status};
  const Line status_start{{"status"}, {}, {}};
  for (const Trend& trend : history.trends) {
    if (&trend == headline_of(history) || !trend.steps.empty()) add_trend(entry, trend);
    if (&trend == headline_of(history) || !trend.steps.empty() || is_unpaired(trend.rules.kind)) {
      entry.charts.push_back(chart_of(trend));
    }
  }
  for (const auto& [run, status] : history.statuses) {
    const bool is_first = run == history.statuses.front().run;
    if (is_first && status == CaseStatus::passed && !entry.lines.empty()) continue;
    entry.lines.push_back(
        event_line(status_start, {name_of(status), tone_of(status)}, {}, runs[run]));
  }
  if (history.last_run + 1 < runs.size()) {
    entry.status = CaseStatus::skipped;
    entry.lines.push_back(
        event_line(status_start, {"gone", Tone::warning}, {}, runs[history.last_run + 1]));
  }
  return entry;
}

bool has_bad_news(const Entry& entry) {
  return std::ranges::any_of(entry.lines, [](const Line& line) {
    return std::ranges::count(line, Tone::bad, &Cell::tone) > 0;
  });
}

std::string totals_of(const History& history) {
  size_t steps = 0;
  size_t worse = 0;
  for (const CaseHistory& one : history.cases) {
    for (const Trend& trend : one.trends) {
      steps += trend.steps.size();
      worse += static_cast<size_t>(std::ranges::count(trend.steps, true, &TrendStep::worse));
    }
  }
  return fmt::format("{} over {}: {}, {} for the worse", count_of(history.cases.size(), "case"),
                     count_of(history.runs.size(), "run"), count_of(steps, "step"), worse);
}

}  // namespace

Document view_of(const History& history) {
  Document document{.title = "kernelgate history", .totals = totals_of(history)};
  for (const std::string& file : history.ignored) document.remarks.push_back("left out " + file);
  if (history.cases.empty()) {
    document.status = RunStatus::incomplete;
    document.remarks.emplace_back(history.runs.empty() ? "the folder holds no result file"
                                                       : "no case was selected");
  }
  document.main = {"Trends",
                   "case",
                   {{"measure", "measure"},
                    {"trend", "trend"},
                    {"latest", "latest", true},
                    {"step", "step"},
                    {"percent", "by", true},
                    {"since", "since"},
                    {"revision", "revision"}}};
  for (const CaseHistory& one : history.cases) {
    document.main.entries.push_back(entry_of(one, history.runs));
  }
  std::stable_partition(document.main.entries.begin(), document.main.entries.end(), has_bad_news);
  for (const HistoryRun& run : history.runs) document.tick_names.push_back(night_of(run));
  document.json = [&history] { return to_json(history); };
  return document;
}

}  // namespace kg::view
