#include "run/sequence/tally.hpp"

#include <cmath>

#include "judge/assessment.hpp"

namespace kg {

Tally::Tally(const Problem& problem, std::string_view output)
    : standard_(problem, problem.tensor(output)) {}

Tally::Verdict Tally::judge(std::span<const double> got, const TrueVector& truth) const {
  const std::optional<Tolerance>& tolerance = standard_.tolerance();
  Verdict verdict;
  Difference difference;
  for (size_t i = 0; i < got.size(); ++i) {
    const double error = std::isfinite(got[i]) ? std::abs(got[i] - truth.values[i]) : INFINITY;
    double overshoot = error > 0 ? error / truth.allowed : 0;
    if (tolerance) {
      overshoot = standard_.overshoot(Level::loose, {truth.values[i]}, got[i]);
      difference.add(got[i], truth.values[i], standard_.closeness());
    }
    verdict.largest_error = std::max(verdict.largest_error, error);
    if (overshoot <= verdict.overshoot) continue;
    verdict.overshoot = std::isnan(overshoot) ? INFINITY : overshoot;
    verdict.worst = static_cast<int64_t>(i);
  }
  verdict.allowed =
      tolerance ? standard_.limit(Level::loose, {truth.values[verdict.worst]}) : truth.allowed;
  if (tolerance && tolerance->relative_l2 && difference.squared_error > 0) {
    verdict.overshoot =
        std::max(verdict.overshoot, difference.relative_l2() / *tolerance->relative_l2);
  }
  return verdict;
}

Tally::Verdict Tally::add(std::span<const double> got, const TrueVector& truth) {
  const Verdict verdict = judge(got, truth);
  for (size_t i = 0; i < got.size(); ++i)
    difference_.add(got[i], truth.values[i], standard_.closeness());
  score_ = std::max(score_, verdict.overshoot);
  ++vectors_;
  return verdict;
}

OutputMetrics Tally::metrics() const {
  const std::optional<Tolerance>& tolerance = standard_.tolerance();
  OutputMetrics metrics{.decided_by = "budget", .rows_total = vectors_, .rows_checked = vectors_};
  if (vectors_ == 0) return metrics;
  Comparison& comparison =
      metrics.candidate_vs_fp64_sample.emplace(to_comparison(difference_, standard_.closeness()));
  comparison.passed = score_ <= 1;
  if (tolerance) {
    metrics.decided_by = tolerance->exact ? "exact" : "tolerance";
    metrics.relative_l2_limit = tolerance->relative_l2;
  } else {
    comparison.tight_score = comparison.loose_score = score_;
  }
  return metrics;
}

}  // namespace kg
