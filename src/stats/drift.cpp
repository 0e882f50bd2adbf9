#include "stats/drift.hpp"

#include <algorithm>
#include <optional>

namespace kg {
namespace {

constexpr size_t shortest_slope = 3;

double squared_error(std::span<const double> values) {
  double mean = 0;
  for (const double value : values) mean += value / static_cast<double>(values.size());
  double sum = 0;
  for (const double value : values) sum += (value - mean) * (value - mean);
  return sum;
}

struct Ramp {
  ChangePoint change;
  double squared_error = INFINITY;
};

// The least-squares fit of a level, a straight slope and another level. For each pair of corners
// that is a regression on a shape that is 0 up to the first corner and 1 from the second.
Ramp best_ramp(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  const double total_error = squared_error(values);
  double total = 0;
  for (const double value : values) total += value;
  Ramp best;
  double up_to_start = 0;
  for (size_t start = 0; start < values.size(); ++start) {
    up_to_start += values[start];
    double after_end = total - up_to_start;
    double on_slope = 0;  // each value times its distance from the start
    for (size_t end = start + 1; end < values.size(); ++end) {
      const auto length = static_cast<double>(end - start);
      on_slope += length * values[end];
      after_end -= values[end];
      if (end - start < shortest_slope) continue;
      const auto rest = static_cast<double>(values.size() - 1 - end);
      const double shape = (length + 1) / 2 + rest;
      const double squares = (length + 1) * (2 * length + 1) / (6 * length) + rest;
      const double covariance = on_slope / length + after_end - shape * total / count;
      const double height = covariance / (squares - shape * shape / count);
      const double error = total_error - height * covariance;
      const double base = (total - height * shape) / count;
      if (error < best.squared_error) best = {{start + 1, base, base + height, end}, error};
    }
  }
  return best;
}

// `steps` all go one way, and are all that lie between `begin` and `end`.
std::optional<ChangePoint> as_drift(std::span<const ChangePoint> steps, size_t begin, size_t end,
                                    std::span<const double> values,
                                    std::span<const double> cleaned) {
  // The ends of a slope look like outliers, so only the far ones are left out.
  const double height = std::abs(steps.back().after - steps.front().before);
  std::vector<double> window;
  for (size_t i = begin; i < end; ++i)
    window.push_back(std::abs(values[i] - cleaned[i]) > height ? cleaned[i] : values[i]);

  double stairs_error = 0;
  for (size_t i = 0, from = begin; i <= steps.size(); ++i) {
    const size_t to = i < steps.size() ? steps[i].index : end;
    stairs_error += squared_error(std::span(window).subspan(from - begin, to - from));
    from = to;
  }
  const Ramp ramp = best_ramp(window);
  const auto count = static_cast<double>(window.size());
  const double variance = std::max(ramp.squared_error / (count - 4), 1e-12);
  // Each fit pays for its parameters: four for the ramp, and for the stairs one and two a step.
  const double spare = 3 - 2 * static_cast<double>(steps.size());
  if ((stairs_error - ramp.squared_error) / variance <= spare * std::log(count) + 3)
    return std::nullopt;
  ChangePoint drift = ramp.change;
  drift.index += begin;
  drift.last += begin;
  return drift;
}

bool rises(const ChangePoint& step) { return step.after > step.before; }

}  // namespace

std::vector<ChangePoint> with_drifts(std::span<const ChangePoint> steps,
                                     std::span<const double> values,
                                     std::span<const double> cleaned) {
  std::vector<ChangePoint> changes;
  for (size_t first = 0; first < steps.size();) {
    size_t past = first + 1;
    while (past < steps.size() && rises(steps[past]) == rises(steps[first])) ++past;
    const size_t begin = first > 0 ? steps[first - 1].index : 0;
    std::optional<ChangePoint> drift;
    for (; past > first; --past) {
      const size_t end = past < steps.size() ? steps[past].index : values.size();
      drift = as_drift(steps.subspan(first, past - first), begin, end, values, cleaned);
      if (drift) break;
    }
    changes.push_back(drift.value_or(steps[first]));
    first = drift ? past : first + 1;
  }
  return changes;
}

}  // namespace kg
