#include "judge/standard.hpp"

#include <algorithm>
#include <cmath>

#include "tensor/convert.hpp"

namespace kg {
namespace {

// What test scripts commonly use for each dtype.
Closeness usual_closeness(DType dtype) {
  switch (dtype) {
    case DType::f64:
      return {1e-7, 1e-7};
    case DType::f32:
      return {1e-4, 1e-4};
    case DType::f16:
      return {1e-3, 1e-3};
    case DType::bf16:
      return {1e-2, 1e-2};
    default:
      return {2 * roundoff(dtype), 2 * roundoff(dtype)};
  }
}

Closeness closeness_for(const TensorSpec& output) {
  const std::optional<Tolerance>& given = output.tolerance;
  if (!given || !(given->exact || given->rtol || given->atol))
    return usual_closeness(output.layout.dtype);
  return {given->rtol.value_or(0), given->atol.value_or(0)};
}

}  // namespace

Standard::Standard(const Problem& problem, const TensorSpec& output, bool measured)
    : dtype_(output.layout.dtype),
      tolerance_(output.tolerance),
      closeness_(closeness_for(output)),
      tight_(Budget::tight(dtype_, problem.storage_intermediates)),
      loose_(Budget::loose(dtype_)),
      measured_(measured),
      allows_staging_(problem.storage_intermediates),
      allows_jumps_(!(output.has_declared_tolerance && tolerance_ && tolerance_->exact)) {}

std::string Standard::name(Level level) const {
  if (tolerance_) return tolerance_->exact ? "the exact result" : "the tolerance";
  return level == Level::tight ? "a careful kernel's budget" : "the error budget";
}

void Standard::carry_over(double growth) {
  allows_jumps_ = true;
  if (!tolerance_ || !is_floating(dtype_)) return;
  if (growth > 1 && std::isfinite(growth)) closeness_.atol *= growth;
  budget_suffices_ = true;
}

double Standard::rounded(double value) const {
  round_to(dtype_, std::span(&value, 1));
  return value;
}

double Standard::limit(Level level, const Expected& expected) const {
  if (expected.is_exact) return 0;
  if (!tolerance_) return measured_ ? expected.careful.drift : budget(level).limit(expected);
  if (!std::isfinite(expected.value)) return 0;
  const double size = expected.other_part == 0 ? std::abs(expected.value)
                                               : std::hypot(expected.value, expected.other_part);
  const double places = tolerance_->ulp ? *tolerance_->ulp * last_place(dtype_, size) : 0;
  if (!tolerance_->exact && !tolerance_->rtol && !tolerance_->atol)
    return tolerance_->ulp ? places : INFINITY;
  return places + closeness_.atol + closeness_.rtol * size;
}

double Standard::ulps(double truth, double got) const {
  if (got == truth || std::isnan(truth)) return 0;
  if (std::abs(truth) > info(dtype_).largest && got == rounded(truth)) return 0;
  const double error = std::abs(got - truth);
  return std::isfinite(error) ? error / last_place(dtype_, truth) : INFINITY;
}

// A bound in last places suits values of any size, apart from those that hardware flushes.
bool Standard::budget_suffices_for(const Expected& expected) const {
  return budget_suffices_ && (!tolerance_.value().ulp || std::abs(expected.value) < 0x1p-124);
}

bool Standard::is_alternative(Level level, const Expected& expected, double got) const {
  if (expected.alternatives == nullptr || !allows_jumps_ || !std::isfinite(got)) return false;
  const double margin = tolerance_ ? limit(level, {got}) : 0;
  const double reach = (std::isfinite(margin) ? margin : 0) +
                       (expected.is_exact ? 0 : 2 * roundoff(dtype_) * std::abs(got));
  return std::ranges::any_of(*expected.alternatives, [&](const Alternative& other) {
    return (level == Level::loose || allows_staging_ || !other.needs_staging) &&
           got >= other.low - reach && got <= other.high + reach;
  });
}

double Standard::overshoot(Level level, const Expected& expected, double got) const {
  if (is_alternative(level, expected, got)) return 0;
  if (expected.is_exact && got != expected.value) return INFINITY;
  if (!tolerance_ && !measured_) return budget(level).overshoot(expected, got);
  const double truth = expected.value;
  if (got == truth || std::isnan(truth)) return 0;
  if (budget_suffices_for(expected) && loose_.overshoot(expected, got) <= 1) return 0;
  const double error = std::abs(got - truth);
  if (((tolerance_ && tolerance_->exact) || !std::isfinite(error)) && got == rounded(truth))
    return 0;
  return std::isfinite(error) ? error / limit(level, expected) : INFINITY;
}

Score Standard::score(Level level, std::span<const Expected> expected, std::span<const double> got,
                      int64_t width) const {
  std::vector<double> near_truth;  // a result from the other side of a jump counts as the truth
  for (size_t i = 0; i < got.size(); ++i) {
    if (!is_alternative(level, expected[i], got[i])) {
      if (expected[i].is_exact && got[i] != expected[i].value) return {.worst = INFINITY};
      continue;
    }
    if (near_truth.empty()) near_truth.assign(got.begin(), got.end());
    near_truth[i] = expected[i].value;
  }
  if (!near_truth.empty()) got = near_truth;
  if (!tolerance_ && !measured_) return budget(level).score(expected, got, width);
  Score score;
  if (budget_suffices_ && !tolerance_.value().ulp &&
      loose_.score(expected, got, width).total() <= 1)
    return score;
  for (size_t i = 0; i < got.size(); ++i)
    score.worst = std::max(score.worst, overshoot(level, expected[i], got[i]));
  if (tolerance_ && tolerance_->relative_l2) {
    const Difference difference = difference_from(expected, got, closeness_);
    if (difference.squared_error > 0) {
      score.spread =
          std::sqrt(difference.squared_error / difference.squared_b) / *tolerance_->relative_l2;
    }
  }
  return score;
}

OutputMetrics Standard::blank_metrics() const {
  if (!tolerance_) return {"budget"};
  return {tolerance_->exact ? "exact" : "tolerance", tolerance_->relative_l2};
}

Comparison Standard::comparison(const Difference& difference) const {
  return {difference.allclose,      closeness_.rtol,    closeness_.atol,
          difference.relative_l2(), difference.max_abs, difference.finite};
}

Comparison Standard::comparison(const Difference& difference, double tight_score,
                                double loose_score) const {
  Comparison result = comparison(difference);
  result.passed = !(loose_score > 1);
  if (!tolerance_) {
    result.tight_score = tight_score;
    result.loose_score = loose_score;
  }
  return result;
}

Difference difference_from(std::span<const Expected> expected, std::span<const double> got,
                           const Closeness& closeness) {
  Difference difference;
  for (size_t i = 0; i < got.size(); ++i) {
    if (!std::isnan(expected[i].value)) difference.add(got[i], expected[i].value, closeness);
  }
  return difference;
}

}  // namespace kg
