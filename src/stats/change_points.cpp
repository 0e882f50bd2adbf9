#include "stats/change_points.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "stats/drift.hpp"
#include "stats/quantile.hpp"

// Cuts the series greedily into more pieces than it can need, so that no step hides another, and
// then removes the weakest cut until every one that is left passes a t test. Gross jumps are
// taken out before that, and staircases become drifts after it.
namespace kg {
namespace {

constexpr size_t shortest_level = 3;
constexpr size_t most_cuts = 24;
// Shared among all the places where a series could be cut.
constexpr double false_alarm_rate = 0.006;

// A robust standard deviation that steps do not inflate: from the gaps between neighbours.
double noise_of(std::span<const double> values) {
  std::vector<double> gaps;
  for (size_t i = 1; i < values.size(); ++i) gaps.push_back(std::abs(values[i] - values[i - 1]));
  return median(gaps) / (0.6745 * std::numbers::sqrt2);
}

// A median of five follows a level that lasts three values, and ignores a shorter one.
std::vector<double> without_outliers(std::span<const double> values) {
  constexpr size_t window = 2 * shortest_level - 1;
  const double limit = 5 * noise_of(values);
  std::vector<double> cleaned(values.begin(), values.end());
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t first = std::min(i - std::min(i, window / 2), values.size() - window);
    const auto nearby = values.subspan(first, window);
    const double level = median({nearby.begin(), nearby.end()});
    if (std::abs(values[i] - level) > limit) cleaned[i] = level;
  }
  return cleaned;
}

// Two-sided, by Wallace's normal approximation to Student's t.
double p_value(double t_squared, double freedom) {
  const double z =
      std::sqrt(freedom * std::log1p(t_squared / freedom)) * (8 * freedom + 1) / (8 * freedom + 3);
  return std::erfc(z / std::numbers::sqrt2);
}

class Segmentation {
 public:
  explicit Segmentation(std::vector<double> values)
      : values_(std::move(values)), sums_(values_.size() + 1), edges_{0, values_.size()} {
    std::partial_sum(values_.begin(), values_.end(), sums_.begin() + 1);
  }

  size_t cuts() const { return edges_.size() - 2; }

  bool add_best_cut() {
    Cut best;
    for (size_t i = 1; i < edges_.size(); ++i) {
      const Cut cut = best_cut(edges_[i - 1], edges_[i]);
      if (cut.gain > best.gain) best = cut;
    }
    if (best.gain == 0) return false;
    edges_.insert(std::ranges::lower_bound(edges_, best.at), best.at);
    return true;
  }

  // Removes the weakest cut that is not significant or is too small a step, if there is one.
  bool remove_weakest_cut(double least_step) {
    for (size_t i = 1; i <= cuts(); ++i) {
      const Cut cut = best_cut(edges_[i - 1], edges_[i + 1]);
      if (cut.gain > 0) edges_[i] = cut.at;
    }
    // Each cut has used up a level and a place, and the place was chosen to fit.
    const double freedom = static_cast<double>(values_.size() - 1 - 2 * cuts());
    const double variance = std::max(residual() / freedom, 1e-24);
    const double threshold = false_alarm_rate / static_cast<double>(values_.size());
    size_t weakest = 0;
    for (size_t i = 1; i <= cuts(); ++i) {
      const ChangePoint point = change_at(i);
      const bool stands = std::abs(point.after - point.before) >= least_step &&
                          p_value(gain_at(i) / variance, freedom) < threshold;
      if (!stands && (weakest == 0 || gain_at(i) < gain_at(weakest))) weakest = i;
    }
    if (weakest > 0) edges_.erase(edges_.begin() + static_cast<std::ptrdiff_t>(weakest));
    return weakest > 0;
  }

  // Cuts count from 1.
  ChangePoint change_at(size_t cut) const {
    return {edges_[cut], mean(edges_[cut - 1], edges_[cut]), mean(edges_[cut], edges_[cut + 1]),
            edges_[cut]};
  }

 private:
  struct Cut {
    size_t at = 0;
    double gain = 0;  // the fall in the sum of squared residuals
  };

  double mean(size_t begin, size_t end) const {
    return (sums_[end] - sums_[begin]) / static_cast<double>(end - begin);
  }
  double gain(size_t begin, size_t at, size_t end) const {
    const double step = mean(at, end) - mean(begin, at);
    return step * step * static_cast<double>((at - begin) * (end - at)) /
           static_cast<double>(end - begin);
  }
  double gain_at(size_t cut) const { return gain(edges_[cut - 1], edges_[cut], edges_[cut + 1]); }

  Cut best_cut(size_t begin, size_t end) const {
    Cut best;
    for (size_t at = begin + shortest_level; at + shortest_level <= end; ++at) {
      if (const double here = gain(begin, at, end); here > best.gain) best = {at, here};
    }
    return best;
  }

  double residual() const {
    double sum = 0;
    for (size_t i = 1; i < edges_.size(); ++i) {
      const double level = mean(edges_[i - 1], edges_[i]);
      for (size_t j = edges_[i - 1]; j < edges_[i]; ++j) sum += std::pow(values_[j] - level, 2);
    }
    return sum;
  }

  std::vector<double> values_;
  std::vector<double> sums_;
  std::vector<size_t> edges_;  // 0, each cut, and the length
};

std::vector<ChangePoint> steps_and_drifts(std::span<const double> values, double least_step) {
  if (values.size() < 2 * shortest_level) return {};
  const std::vector<double> cleaned = without_outliers(values);
  Segmentation pieces(cleaned);
  const size_t wanted = std::min(most_cuts, values.size() / (2 * shortest_level));
  while (pieces.cuts() < wanted && pieces.add_best_cut()) {
  }
  while (pieces.remove_weakest_cut(least_step)) {
  }
  std::vector<ChangePoint> points;
  for (size_t cut = 1; cut <= pieces.cuts(); ++cut) points.push_back(pieces.change_at(cut));
  return with_drifts(points, values, cleaned);
}

double level_of(std::span<const double> values) { return median({values.begin(), values.end()}); }

}  // namespace

std::vector<ChangePoint> find_change_points(std::span<const double> values, double least_step,
                                            double gross_step) {
  // Fewer values do not show what their noise is.
  constexpr size_t enough = 8;
  if (values.size() >= enough) gross_step = std::max(gross_step, 6 * noise_of(values));
  std::vector<ChangePoint> points;
  std::span<const double> previous;
  for (size_t begin = 0, end = 1; end <= values.size(); ++end) {
    if (end < values.size() && std::abs(values[end] - values[end - 1]) < gross_step) continue;
    const std::span<const double> piece = values.subspan(begin, end - begin);
    if (begin > 0) {
      points.push_back({begin, level_of(previous.last(std::min(previous.size(), shortest_level))),
                        level_of(piece.first(std::min(piece.size(), shortest_level))), begin});
    }
    for (const ChangePoint& point : steps_and_drifts(piece, least_step))
      points.push_back({begin + point.index, point.before, point.after, begin + point.last});
    previous = piece;
    begin = end;
  }
  return points;
}

}  // namespace kg
