#include "judge/budget.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <vector>

#include "base/random.hpp"
#include "tensor/convert.hpp"

// Errors are measured in units of each element's scale. With r the truth, u the unit roundoff of
// the output's dtype, e the floor for tiny values, and the rest from the element's Slack:
//
//   unit  = sqrt(noise + 2 shared + (u r)^2 + e^2)
//   error = max(0, |got - r| - drift) / unit, with its sign
//
// The loose budget adds the staged slack, and then doubles both unit and drift. One rounding is at
// most 1 in these units, and has a root mean square between 0.43 (values of any size) and 0.58
// (just above a power of two). With n independent roundings in the sample, the limits are:
//
//   the worst element                  5
//   the root mean square               0.6 + 1.5 / sqrt(n)
//   the errors projected on the truth  0.1 + 2.5 / sqrt(n), and more for shared errors
namespace kg {
namespace {

// Over eight deviations of a right kernel's error, which no sample of ours reaches by chance.
constexpr double worst_limit = 5;
// Just above 0.58, plus five standard errors of a root mean square.
constexpr double spread_limit = 0.6;
constexpr double spread_sampling = 1.5;
// Cutting instead of rounding scores 0.3 or more. Rounding to nearest scores 0, give or take a
// standard error of 0.5 / sqrt(n), of which five are allowed.
constexpr double bias_limit = 0.1;
constexpr double bias_sampling = 2.5;
// In f32 and f64 a library's exp or rsqrt leans one way by as much as the storage rounds.
constexpr double wide_bias_limit = 0.5;
// One rounding that a row shares is at most 1; over several rows, five standard errors of 0.43.
constexpr double shared_limit = 1.2;
constexpr double shared_sampling = 2.2;
// Deviations of a lean that has been measured.
constexpr double lean_limit = 5;
// True values that crowd into one part of a gap, as those that underflow do, make even the nearest
// numbers err much and one way. A kernel may then do this much worse than those.
constexpr double beyond_nearest = 0.1;

// Estimates how many independent roundings a sample holds. True values within a quarter of a last
// place of one another round alike, so a constant output counts as one element.
class IndependentCount {
 public:
  explicit IndependentCount(DType dtype)
      : dropped_bits_(std::max(0, 50 - info(dtype).mantissa_bits)) {}

  void add(double value) {
    uint32_t& alike =
        cells_[mix(std::bit_cast<uint64_t>(std::abs(value)) >> dropped_bits_) % cells_.size()];
    squares_ += 2.0 * alike++ + 1;
    count_ += 1;
  }
  double estimate() const {
    const double by_hash_collision = count_ * (count_ - 1) / cells_.size();
    return count_ * count_ / std::max(count_, squares_ - by_hash_collision);
  }

 private:
  int dropped_bits_;
  std::array<uint32_t, 1024> cells_{};
  double count_ = 0;
  double squares_ = 0;
};

// Equal rows, as from a broadcast input, share their errors too.
double distinct_rows(std::span<const Expected> expected, int64_t width) {
  IndependentCount rows(DType::f64);
  for (size_t at = 0; at + width <= expected.size(); at += width) {
    double signature = 0;
    for (const Expected& element : expected.subspan(at, width))
      signature += std::isfinite(element.value) ? std::abs(element.value) : 0;
    if (signature > 0) rows.add(signature);
  }
  return rows.estimate();
}

// The best output that the dtype can hold.
std::vector<double> nearest_to(std::span<const Expected> expected, DType dtype) {
  std::vector<double> values(expected.size());
  std::ranges::transform(expected, values.begin(), &Expected::value);
  round_to(dtype, values);
  return values;
}

struct ErrorSums {
  void add(double error, double weight) {
    squares += error * error;
    along_truth += error * weight;
  }

  double squares = 0;
  double along_truth = 0;  // the errors, projected on the true values
};

}  // namespace

double Score::total() const { return std::max({worst, spread, bias}); }

Budget Budget::tight(DType dtype, bool storage_intermediates) {
  return {dtype, storage_intermediates, 1};
}

Budget Budget::loose(DType dtype) { return {dtype, true, 2}; }

Budget::Budget(DType dtype, bool staged, double factor)
    : dtype_(dtype), staged_(staged), factor_(factor), roundoff_(roundoff(dtype)) {
  // Hardware and fast exponentials flush what is subnormal in the type they compute in.
  const double flushed = dtype == DType::f64 ? 0x1p-500 : 0x1p-124;
  floor_ = is_floating(dtype) ? std::max(underflow(dtype), flushed) : 0.5;
}

Budget::Scale Budget::scale_of(const Expected& expected) const {
  const Slack slack = staged_ ? expected.careful + expected.staged : expected.careful;
  const double rounding = roundoff_ * expected.value;
  // A shared error counts twice, since in a single row it does not average down to 0.58.
  const double variance = slack.noise + 2 * slack.shared + rounding * rounding + floor_ * floor_;
  // Values near the ends of f64's range, or infinite inputs, leave no usable estimate.
  if (!std::isfinite(variance + slack.drift))
    return {factor_ * (64 * std::abs(rounding) + floor_), 0, 0};
  return {factor_ * std::sqrt(variance), factor_ * std::sqrt(slack.shared), factor_ * slack.drift};
}

double Budget::signed_error(const Expected& expected, double got, const Scale& scale) const {
  const double truth = expected.value;
  if (got == truth || std::isnan(truth)) return 0;  // where the truth is undefined, anything goes
  const double largest = info(dtype_).largest;
  if (!(std::abs(got) < largest)) {
    // Past the dtype's range a kernel may saturate or overflow, which in some dtypes gives NaN.
    const bool finite_only = is_floating(dtype_) && !has_infinity(dtype_);
    const bool may_overflow =
        std::isinf(truth) ? finite_only : std::abs(truth) + scale.drift + scale.size > largest;
    if (may_overflow && (std::isnan(got) ? finite_only : (got < 0) == (truth < 0))) return 0;
  }
  const double error = got - truth;
  if (!std::isfinite(error)) return INFINITY;
  return std::copysign(std::max(0.0, std::abs(error) - scale.drift), error) / scale.size;
}

double Budget::limit(const Expected& expected) const {
  const Scale scale = scale_of(expected);
  return std::isfinite(expected.value) ? scale.drift + worst_limit * scale.size : 0;
}

double Budget::overshoot(const Expected& expected, double got) const {
  return std::abs(signed_error(expected, got, scale_of(expected))) / worst_limit;
}

// A scale factor rounded down also shrinks a whole row, but by an amount that is not tied to each
// element's last place, so it leaves about one element in ten unlike the cut value. That holds only
// if the true values lie all over the gaps between the dtype's numbers.
bool Budget::is_cut_toward_zero(std::span<const Expected> expected,
                                std::span<const double> got) const {
  const uint64_t kept_bits = ~uint64_t{0} << (52 - info(dtype_).mantissa_bits);
  const double least_normal = std::ldexp(1.0, info(dtype_).min_exponent);
  IndependentCount rounds_away(dtype_);
  double away = 0;
  double unlike = 0;
  std::array<double, 8> in_eighth{};
  for (size_t i = 0; i < got.size(); ++i) {
    const double truth = expected[i].value;
    if (!(std::abs(truth) >= least_normal && std::abs(truth) < info(dtype_).largest)) continue;
    const auto bits = std::bit_cast<uint64_t>(truth);
    unlike += got[i] == std::bit_cast<double>(bits & kept_bits) ? 0 : 1;
    in_eighth[(bits & ~kept_bits) / (~kept_bits / 8 + 1)] += 1;
    if ((bits & ~kept_bits) > ~kept_bits / 2) {
      rounds_away.add(truth);
      away += 1;
    }
  }
  return away >= 64 && rounds_away.estimate() >= 32 && unlike <= away / 50 &&
         std::ranges::count_if(in_eighth, [&](double count) { return count > away / 16; }) >= 6;
}

Score Budget::score(std::span<const Expected> expected, std::span<const double> got,
                    int64_t width) const {
  Score score;
  IndependentCount independent(dtype_);
  const bool narrow = is_floating(dtype_) && bits_of(dtype_) < 32;
  const std::vector<double> nearest = narrow ? nearest_to(expected, dtype_) : std::vector<double>{};
  ErrorSums errors;
  ErrorSums unavoidable;
  double count = 0;
  double truth_squares = 0;
  double shared_along_truth = 0;
  std::array<double, 2> lean_along_truth{};
  for (size_t i = 0; i < got.size(); ++i) {
    const Scale scale = scale_of(expected[i]);
    const double error = signed_error(expected[i], got[i], scale);
    score.worst = std::max(score.worst, std::abs(error) / worst_limit);
    const double truth = expected[i].value;
    // Exact zeros and infinities would only dilute the statistics.
    if (!std::isfinite(truth + error) || (truth == 0 && error == 0)) continue;
    const double weight = truth / scale.size;
    independent.add(truth);
    count += 1;
    errors.add(error, weight);
    if (narrow && std::isfinite(nearest[i]))
      unavoidable.add(signed_error(expected[i], nearest[i], scale), weight);
    truth_squares += weight * weight;
    shared_along_truth += scale.shared / scale.size * std::abs(weight);
    for (const size_t model : {0, 1})
      lean_along_truth[model] += expected[i].lean[model] * weight * weight;
  }
  if (count == 0) return score;
  const double sampling = 1 / std::sqrt(independent.estimate());
  score.spread = std::sqrt(errors.squares / count) /
                 std::max(spread_limit + spread_sampling * sampling,
                          std::sqrt(unavoidable.squares / count) + beyond_nearest);
  if (truth_squares == 0) return score;

  const double norm = std::sqrt(truth_squares * count);
  const double rows =
      width > 1 ? std::min({count / width, independent.estimate(), distinct_rows(expected, width)})
                : 1;
  score.toward_zero = errors.along_truth < 0;
  const double unavoidable_bias = (score.toward_zero ? -1 : 1) * unavoidable.along_truth / norm;
  const double allowed =
      std::max((narrow ? bias_limit : wide_bias_limit) + bias_sampling * sampling,
               unavoidable_bias + beyond_nearest) +
      shared_along_truth / norm * std::min(shared_limit, shared_sampling / std::sqrt(rows));
  const auto bias_allowing = [&](double lean) {
    return std::abs(errors.along_truth) / (allowed * norm + factor_ * lean_limit * lean);
  };
  score.bias_beyond_staging = bias_allowing(lean_along_truth[0] + lean_along_truth[1]);
  score.bias = staged_ ? score.bias_beyond_staging : bias_allowing(lean_along_truth[0]);
  // An output that is nearly always the truth cut toward zero is outside the tight budget, however
  // much room its slack leaves.
  const bool may_be_cut = narrow && factor_ == 1 && score.toward_zero && score.bias > 0.1;
  if (may_be_cut && is_cut_toward_zero(expected, got)) {
    for (double* bias : {&score.bias, &score.bias_beyond_staging}) *bias = std::max(*bias, 2.0);
  }
  return score;
}

}  // namespace kg
