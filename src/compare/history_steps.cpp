#include "compare/history_steps.hpp"

#include <algorithm>
#include <cmath>

#include "stats/change_points.hpp"

namespace kg {
namespace {

// As factors: the least change worth reporting, and the one that counts even for a single run.
std::pair<double, double> thresholds_for(MeasureKind kind) {
  if (kind == MeasureKind::error) return {1.5, 4};  // they move with any change of rounding
  if (kind == MeasureKind::memory) return {1.1, 1.5};
  return {1.015, kind == MeasureKind::speedup ? 1.1 : 1.5};
}

// On the logarithms, since noise and steps are both in proportion to the level.
void add_steps(Trend& trend, size_t begin, size_t end, const std::vector<HistoryRun>& runs) {
  const double floor = std::max(trend.rules.floor, 1e-300);
  std::vector<double> logs;
  for (size_t i = begin; i < end; ++i) logs.push_back(std::log(std::max(trend.values[i], floor)));
  const auto [least, gross] = thresholds_for(trend.rules.kind);
  for (const ChangePoint& point : find_change_points(logs, std::log(least), std::log(gross))) {
    const bool worse = trend.rules.kind != MeasureKind::metric &&
                       (point.after > point.before) == (trend.rules.better == Better::lower);
    const size_t before = trend.runs[begin + point.index - 1];
    const size_t first = trend.runs[begin + point.index];
    const size_t last = trend.runs[begin + point.last];
    trend.steps.push_back({first, runs[first], std::exp(point.before), std::exp(point.after), worse,
                           before, last, commits_between(runs[before], runs[last])});
  }
}

// The run by which later steps have taken back nearly all of it.
std::optional<size_t> undoing_run(std::span<const TrendStep> from_it) {
  constexpr double most_left = 0.25;
  const double size = std::log(from_it.front().after / from_it.front().before);
  double left = 0;
  for (const TrendStep& step : from_it) {
    left += std::log(step.after / step.before);
    if (left / size <= most_left) return step.last_run;
  }
  return std::nullopt;
}

void add_sequels(Trend& trend, const CaseHistory& history) {
  const MeasureKind kind = trend.rules.kind;
  for (size_t i = 0; i < trend.steps.size(); ++i) {
    TrendStep& step = trend.steps[i];
    const auto offer = [&](Sequel sequel, size_t run) {
      if (!step.worse || run < step.last_run || (step.sequel && step.sequel_run <= run)) return;
      step.sequel = sequel;
      step.sequel_run = run;
    };
    if (const auto run = undoing_run(std::span(trend.steps).subspan(i)))
      offer(Sequel::undone, *run);
    if (kind == MeasureKind::speedup || is_unpaired(kind)) {
      for (const size_t run : history.acceptances) offer(Sequel::accepted, run);
    }
    // A case that fails is still to be mended, however it has been edited.
    if (history.statuses.back().status == CaseStatus::failed) continue;
    for (const CaseChange& change : history.changes) {
      if (change.is_of_work && !step.sequel) offer(Sequel::case_changed, change.run);
    }
  }
}

}  // namespace

std::span<const std::string> sequel_names() {
  static const std::vector<std::string> names{"undone", "accepted", "case_changed"};
  return names;
}

void find_steps(CaseHistory& history, const std::vector<HistoryRun>& runs) {
  for (Trend& trend : history.trends) {
    size_t begin = 0;
    for (const size_t restart : trend.restarts) {
      add_steps(trend, begin, restart, runs);
      begin = restart;
    }
    add_steps(trend, begin, trend.values.size(), runs);
    add_sequels(trend, history);
  }
}

}  // namespace kg
