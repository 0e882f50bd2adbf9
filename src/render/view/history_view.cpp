#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/safe_text.hpp"
#include "render/view/results_view.hpp"
#include "render/view/timeline.hpp"
#include "render/view/units.hpp"
#include "report/summary.hpp"

namespace kg::view {
namespace {

constexpr size_t most_opening_charts = 4;
constexpr size_t longest_event = 60;

// The one that is listed even when it has not moved.
const Trend* headline_of(const CaseHistory& history) {
  for (const MeasureKind kind : {MeasureKind::speedup, MeasureKind::time}) {
    for (const Trend& trend : history.trends) {
      if (trend.rules.kind == kind) return &trend;
    }
  }
  return history.trends.empty() ? nullptr : &history.trends.front();
}

// Those since the run before it.
std::string commits_up_to(const std::vector<HistoryRun>& runs, size_t run) {
  return commits_between(runs[run > 0 ? run - 1 : 0], runs[run]);
}

std::string level_text(const Trend& trend, double level) {
  if (level < 1e-299) return "0";  // which has no logarithm
  const bool is_floor = trend.rules.floor > 0 && level < 1.0001 * trend.rules.floor;
  return (is_floor ? "under " : "") + format_measure(trend.rules.kind, level);
}

class CaseView {
 public:
  CaseView(const CaseHistory& history, const std::vector<HistoryRun>& runs,
           const Timeline& timeline)
      : history_(history), runs_(runs), timeline_(timeline), headline_(headline_of(history)) {
    // A night that stopped early says nothing of the cases that it did not reach.
    for (size_t run = history.last_run + 1; run < runs.size() && !gone_; ++run) {
      if (runs[run].incomplete.empty()) gone_ = run;
    }
  }

  Entry entry() const {
    Entry entry{history_.id, gone_ ? CaseStatus::skipped : history_.statuses.back().status};
    for (const Trend& trend : history_.trends) {
      const bool is_listed =
          &trend == headline_ ||
          (!trend.steps.empty() && !(is_hint(trend) && !headline_->steps.empty()));
      if (is_listed) add_trend(entry, trend);
      if (is_listed || is_unpaired(trend.rules.kind)) entry.charts.push_back(chart_of(trend));
    }
    for (const CaseChange& change : history_.changes) {
      entry.lines.push_back(event_line(change.is_of_work ? "case" : "original",
                                       {shortened(change.what, longest_event)}, change.run));
    }
    add_statuses(entry);
    return entry;
  }

  // The figure that is still worse than it was; null if none is.
  const Trend* bad_news() const {
    for (const Trend& trend : history_.trends) {
      const auto is_bad = [&](const TrendStep& step) { return tone_of(trend, step) == Tone::bad; };
      if (std::ranges::any_of(trend.steps, is_bad)) return &trend;
    }
    return nullptr;
  }

  // Lower comes first.
  int rank() const {
    if (gone_) return 4;
    if (history_.statuses.back().status == CaseStatus::failed) return 0;
    if (bad_news() != nullptr) return 1;
    const auto has_moved = [](const Trend& trend) { return !trend.steps.empty(); };
    return std::ranges::any_of(history_.trends, has_moved) ? 2 : 3;
  }

  std::optional<Chart> opening_chart() const {
    const Trend* trend = bad_news() != nullptr ? bad_news() : headline_;
    if (trend == nullptr) return std::nullopt;
    Chart chart = chart_of(*trend);
    chart.title = history_.id + ": " + chart.title;
    return chart;
  }

 private:
  Tone tone_of(const Trend& trend, const TrendStep& step) const {
    if (!step.worse) return trend.rules.kind == MeasureKind::metric ? Tone::plain : Tone::good;
    if (!step.is_open() || gone_) return Tone::muted;
    return is_hint(trend) ? Tone::warning : Tone::bad;
  }

  // Beside a paired figure, a raw time says more of the machine than of the kernel.
  bool is_hint(const Trend& trend) const {
    return is_unpaired(trend.rules.kind) && headline_->rules.kind == MeasureKind::speedup;
  }

  Line event_line(const char* subject, Cell what, size_t run) const {
    const std::string commits = commits_up_to(runs_, run);
    return {{subject}, {}, {}, std::move(what), {}, {timeline_.name_of(run)}, {commits}, {}};
  }

  Cell sequel_cell(const TrendStep& step) const {
    constexpr std::array words{"undone", "accepted", "case changed"};
    if (!step.sequel) return {};
    return {fmt::format("{} {}", words[static_cast<size_t>(*step.sequel)],
                        timeline_.name_of(step.sequel_run)),
            Tone::muted};
  }

  void add_trend(Entry& entry, const Trend& trend) const {
    const MeasureKind kind = trend.rules.kind;
    const size_t first_line = entry.lines.size();
    if (trend.steps.empty())
      entry.lines.push_back({{trend.name}, {}, {}, {"no step", Tone::muted}, {}, {}, {}, {}});
    for (const TrendStep& step : trend.steps) {
      const Tone tone = tone_of(trend, step);
      const std::string levels =
          fmt::format("{}{} to {}", step.is_drift() ? "drift from " : "",
                      level_text(trend, step.before), level_text(trend, step.after));
      const std::string when = timeline_.name_of(step.run) +
                               (step.is_drift() ? " to " + timeline_.name_of(step.last_run) : "");
      entry.lines.push_back({{trend.name},
                             {},
                             {},
                             {levels, tone},
                             ratio_cell(step.before, step.after, tone),
                             {when},
                             {step.commits},
                             sequel_cell(step)});
    }
    entry.lines[first_line][1] = {timeline_.sparkline(trend)};
    entry.lines[first_line][2] = {format_measure(kind, trend.values.back()), Tone::plain,
                                  trend.values.back()};
  }

  void add_statuses(Entry& entry) const {
    for (const StatusChange& change : history_.statuses) {
      const bool is_first = &change == &history_.statuses.front();
      if (is_first && change.status == CaseStatus::passed && !entry.lines.empty()) continue;
      const bool is_current = &change == &history_.statuses.back() && !gone_;
      const std::string text =
          name_of(change.status) + (change.reason.empty() ? "" : ": " + change.reason);
      entry.lines.push_back({{"status"},
                             {},
                             {},
                             {shortened(text, longest_event),
                              is_current ? view::tone_of(change.status) : Tone::muted},
                             {},
                             {timeline_.name_of(change.run)},
                             {change.commits},
                             {}});
    }
    if (gone_) entry.lines.push_back(event_line("status", {"gone", Tone::muted}, *gone_));
  }

  Chart chart_of(const Trend& trend) const {
    static const std::map<MeasureKind, std::string> units{
        {MeasureKind::time, "ms"}, {MeasureKind::memory, "bytes"}, {MeasureKind::speedup, "x"}};
    const auto unit = units.find(trend.rules.kind);
    Chart chart{
        .title = trend.name, .unit = unit == units.end() ? "" : unit->second, .series = {{}}};
    for (size_t i = 0; i < trend.runs.size(); ++i)
      chart.series.front().points.push_back({timeline_.place_of(trend.runs[i]), trend.values[i]});
    const auto mark = [&](size_t run, const std::string& label, Tone tone) {
      chart.marks.push_back({timeline_.place_of(run), label, tone});
    };
    for (const TrendStep& step : trend.steps) {
      const std::string size = ratio_cell(step.before, step.after, Tone::plain).text;
      mark(step.run, step.is_drift() ? "drift " + size : size, tone_of(trend, step));
    }
    for (const CaseChange& change : history_.changes)
      mark(change.run, change.is_of_work ? "case changed" : "new original", Tone::muted);
    for (size_t run = 0; run < runs_.size(); ++run) {
      if (!runs_[run].runner_change.empty()) mark(run, "new runner", Tone::muted);
    }
    return chart;
  }

  const CaseHistory& history_;
  const std::vector<HistoryRun>& runs_;
  const Timeline& timeline_;
  const Trend* headline_;
  std::optional<size_t> gone_;  // the first whole run without it
};

std::string totals_of(const History& history, size_t failing, size_t worse) {
  size_t steps = 0;
  size_t drifts = 0;
  for (const CaseHistory& one : history.cases) {
    for (const Trend& trend : one.trends) {
      for (const TrendStep& step : trend.steps) ++(step.is_drift() ? drifts : steps);
    }
  }
  return fmt::format("{} over {}: {}, {}; {} failing now, {} more still worse",
                     count_of(history.cases.size(), "case"), count_of(history.runs.size(), "run"),
                     count_of(steps, "step"), count_of(drifts, "drift"), failing, worse);
}

// The runs that have something in that field.
Section runs_section(Section section, std::string HistoryRun::*field,
                     const std::vector<HistoryRun>& runs, const Timeline& timeline) {
  for (size_t run = 0; run < runs.size(); ++run) {
    if ((runs[run].*field).empty()) continue;
    const std::string commits = commits_up_to(runs, run);
    section.entries.push_back(
        {.id = timeline.name_of(run),
         .lines = {{{shortened(runs[run].*field, 2 * longest_event)}, {commits}}}});
  }
  return section;
}

}  // namespace

Document view_of(const History& history) {
  Document document{.title = "kernelgate history"};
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
                    {"step", "change"},
                    {"percent", "by", true},
                    {"since", "when"},
                    {"revision", "commits"},
                    {"sequel", "since then"}}};
  const Timeline timeline(history.runs);
  std::multimap<int, CaseView> by_rank;
  for (const CaseHistory& one : history.cases) {
    const CaseView view(one, history.runs, timeline);
    by_rank.emplace(view.rank(), view);
  }
  for (const auto& [rank, view] : by_rank) {
    document.main.entries.push_back(view.entry());
    if (document.charts.size() == most_opening_charts) continue;
    if (std::optional<Chart> chart = view.opening_chart())
      document.charts.push_back(std::move(*chart));
  }
  document.totals = totals_of(history, by_rank.count(0), by_rank.count(1));
  if (!history.runs.empty() && !history.runs.back().incomplete.empty())
    document.totals += "; the last run is incomplete";
  if (!history.runs.empty() && !history.runs.back().revision.empty())
    document.commits = "Commits " + commits_between(history.runs.front(), history.runs.back());
  document.further = {
      runs_section({"Incomplete runs", "when", {{"reason", "reason"}, {"revision", "commits"}}},
                   &HistoryRun::incomplete, history.runs, timeline),
      runs_section({"Changes of runner", "since", {{"change", "change"}, {"revision", "commits"}}},
                   &HistoryRun::runner_change, history.runs, timeline)};
  document.tick_names = timeline.names();
  document.json = [&history] { return to_json(history); };
  return document;
}

}  // namespace kg::view
