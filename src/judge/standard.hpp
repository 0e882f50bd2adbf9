// Hides from the judge whether an output is held to error budgets, to a tolerance that the case
// sets, or to exact values.
#pragma once

#include "judge/budget.hpp"
#include "model/metrics.hpp"
#include "model/problem.hpp"
#include "tensor/difference.hpp"

namespace kg {

// Outside `loose` is wrong. Outside `tight` alone is imprecise.
enum class Level : uint8_t { tight, loose };

// What one output is held to: its budgets, or a tolerance, which then serves as both levels.
class Standard {
 public:
  // With `measured`, each element's `careful.drift` is the whole of its limit, at both levels.
  Standard(const Problem& problem, const TensorSpec& output, bool measured = false);

  const std::optional<Tolerance>& tolerance() const { return tolerance_; }
  // The case's rtol and atol; without them, common ones that inform and do not decide.
  const Closeness& closeness() const { return closeness_; }
  // "the error budget", "the tolerance".
  std::string name(Level level) const;

  // For values that the tolerance was not written for, whose result is `growth` times as large:
  // atol grows with it, and whatever is within the error budget passes as well.
  void carry_over(double growth);

  double limit(Level level, const Expected& expected) const;
  double overshoot(Level level, const Expected& expected, double got) const;
  Score score(Level level, std::span<const Expected> expected, std::span<const double> got,
              int64_t width) const;

  // The error in last places of the dtype. It is 0 for the nearest value past the dtype's range.
  double ulps(double truth, double got) const;

  // For a report: how it decides, and one tensor against another, or against the truth.
  OutputMetrics blank_metrics() const;
  Comparison comparison(const Difference& difference) const;
  Comparison comparison(const Difference& difference, double tight_score, double loose_score) const;

 private:
  const Budget& budget(Level level) const { return level == Level::tight ? tight_ : loose_; }
  double rounded(double value) const;
  bool budget_suffices_for(const Expected& expected) const;
  bool is_alternative(Level level, const Expected& expected, double got) const;

  DType dtype_;
  std::optional<Tolerance> tolerance_;
  Closeness closeness_;
  Budget tight_;
  Budget loose_;
  bool measured_;
  bool allows_staging_;
  bool allows_jumps_;
  bool budget_suffices_ = false;
};

// Leaves out elements whose truth is undefined.
Difference difference_from(std::span<const Expected> expected, std::span<const double> got,
                           const Closeness& closeness);

}  // namespace kg
