#include "compare/change.hpp"

#include <algorithm>
#include <cmath>

namespace kg {
namespace {

// The least changes worth reporting, in percent.
constexpr double paired_noise = 2;    // as for a gate
constexpr double unpaired_noise = 5;  // between runs, on top of the spread within them
constexpr double unknown_noise = 10;  // for a figure that comes with no spread

// A spread that does not hold its own value, as after an edit by hand, says nothing.
std::optional<Interval> spread_of(const Measure& measure) {
  const std::optional<Interval>& spread = measure.spread;
  if (spread && spread->low <= measure.value && measure.value <= spread->high) return spread;
  return std::nullopt;
}

double width_of(const std::optional<Interval>& spread) {
  return spread ? spread->high - spread->low : 0;
}

double least_change_percent(const MeasureRules& rules, bool has_spread,
                            const DiffOptions& options) {
  if (rules.noise) return *rules.noise;
  if (rules.kind == MeasureKind::error) return (options.max_error_growth - 1) * 100;
  if (rules.kind == MeasureKind::speedup) {
    return options.max_slowdown.value_or(has_spread ? paired_noise : unknown_noise);
  }
  if (!is_unpaired(rules.kind)) return unknown_noise;
  return options.max_slowdown.value_or(has_spread ? unpaired_noise : unknown_noise);
}

bool beyond_noise(const Measure& lesser, const Measure& greater, const DiffOptions& options) {
  const MeasureRules& rules = greater.rules;
  if (rules.floor > 0 && greater.value <= rules.floor) return false;
  const auto below = spread_of(lesser);
  const auto above = spread_of(greater);
  // Memory must grow by its floor; an error need only end up above it.
  double allowed =
      std::abs(lesser.value) * least_change_percent(rules, below || above, options) / 100;
  if (rules.kind == MeasureKind::memory) {
    allowed = std::max(allowed, rules.floor) + width_of(below);
  } else if (rules.kind == MeasureKind::speedup) {
    if ((below ? below->high : lesser.value) >= (above ? above->low : greater.value)) return false;
  } else if (rules.kind == MeasureKind::score || rules.kind == MeasureKind::metric) {
    allowed += width_of(below) + width_of(above);  // near zero, any noise is many times the value
  } else {
    // However wide the spread, a figure that has nearly doubled is worth a look.
    allowed += std::min(width_of(below) + width_of(above), 0.75 * std::abs(lesser.value));
  }
  return greater.value - lesser.value > allowed;
}

ChangeKind kind_of(MeasureKind kind, bool worse) {
  using enum ChangeKind;
  if (kind == MeasureKind::verdict) return worse ? verdict_failed : verdict_passed;
  if (kind == MeasureKind::error) return worse ? error_grew : error_shrank;
  if (kind == MeasureKind::speedup) return worse ? speedup_dropped : speedup_rose;
  if (kind == MeasureKind::memory) return worse ? memory_grew : memory_shrank;
  if (kind == MeasureKind::metric) return metric_changed;
  if (is_unpaired(kind)) return worse ? time_worse : time_better;
  return worse ? score_worse : score_better;
}

// Whether it got worse; none when it did not really move.
std::optional<bool> got_worse(const Measure& before, const Measure& after,
                              const DiffOptions& options) {
  if (std::isnan(before.value) != std::isnan(after.value)) return std::isnan(after.value);
  if (std::isnan(after.value) || before.value == after.value) return std::nullopt;
  const bool rose = after.value > before.value;
  if (after.rules.kind == MeasureKind::verdict) return !rose;
  if (!beyond_noise(rose ? before : after, rose ? after : before, options)) return std::nullopt;
  return rose == (after.rules.better == Better::lower);
}

// No load on a machine is taken to explain this much. However wide a spread is, it reaches only so
// far.
bool has_doubled(const Measure& before, const Measure& after) {
  constexpr double longest_reach = 4;
  if (!std::isfinite(after.value)) return true;
  const bool rose = after.value > before.value;
  const Measure& lesser = rose ? before : after;
  const Measure& greater = rose ? after : before;
  const double top = spread_of(lesser).value_or(Interval{0, lesser.value}).high;
  const double bottom = spread_of(greater).value_or(Interval{greater.value}).low;
  return before.value > 0 && greater.value > 2 * lesser.value &&
         std::min(top, longest_reach * lesser.value) <
             std::max(bottom, greater.value / longest_reach);
}

// Whether a change for the worse is a regression. A speed-up comes from paired calls, so it can be
// compared between runs. A raw time moves with the machine's load, so by default it must double.
bool gates(const Measure& before, const Measure& after, const DiffOptions& options,
           Circumstances known) {
  const MeasureKind kind = after.rules.kind;
  if (after.rules.advisory || kind == MeasureKind::metric || before.basis != after.basis)
    return false;
  const bool is_cost =
      is_unpaired(kind) || kind == MeasureKind::speedup || kind == MeasureKind::memory;
  if (is_cost && known.other_work) return false;
  return !is_unpaired(kind) || options.unpaired_timing ||
         (!known.other_hardware && has_doubled(before, after));
}

}  // namespace

std::span<const std::string> change_kind_names() {
  static const std::vector<std::string> names{
      "newly_failing", "verdict_failed", "error_grew",     "speedup_dropped", "time_worse",
      "memory_grew",   "score_worse",    "removed",        "newly_skipped",   "measure_removed",
      "param_changed", "source_changed", "digest_changed", "value_changed",   "metric_changed",
      "added",         "newly_passing",  "verdict_passed", "error_shrank",    "speedup_rose",
      "time_better",   "memory_shrank",  "score_better"};
  return names;
}

const std::string& name_of(ChangeKind kind) {
  return change_kind_names()[static_cast<size_t>(kind)];
}

std::optional<Change> compare_measures(const Measure& before, const Measure& after,
                                       const DiffOptions& options, Circumstances known) {
  const MeasureKind kind = after.rules.kind;
  if (is_text(kind)) {
    if (before.text == after.text) return std::nullopt;
    const bool digest = kind == MeasureKind::digest;
    return Change{digest ? ChangeKind::digest_changed : ChangeKind::value_changed, false, &before,
                  &after};
  }
  const auto worse = got_worse(before, after, options);
  if (!worse) return std::nullopt;
  const double ratio = std::abs(after.value / before.value);
  return Change{kind_of(kind, *worse), *worse && gates(before, after, options, known), &before,
                &after, std::isnan(ratio) ? INFINITY : std::max(ratio, 1 / ratio)};
}

}  // namespace kg
