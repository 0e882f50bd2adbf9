#include "ops/transport/loops.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "tensor/simd_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/transport/loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace kg::HWY_NAMESPACE {

// Reductions keep this many partial results whatever the vector width, which fixes their order.
constexpr int64_t partials = 32;

// Within two last places. Highway's own fuses products only where the processor can.
HWY_INLINE double exponential(double x) {
  constexpr double aligner = 0x1.8p52;  // adding it rounds to a whole number, in the lowest bits
  constexpr double ln2_high = 0x1.62e42feep-1;
  constexpr double ln2_low = 0x1.a39ef35793c76p-33;
  constexpr double range = 700;
  const double aligned = x * std::numbers::log2e + aligner;
  const double twos = aligned - aligner;
  const double rest = x - twos * ln2_high - twos * ln2_low;
  double coefficient = 1 / 6227020800.0;  // 1 / 13!
  double series = coefficient;
#pragma GCC unroll 13
  for (int power = 13; power > 2; --power) {
    coefficient *= power;
    series = series * rest + coefficient;
  }
  const auto scale = std::bit_cast<double>((std::bit_cast<uint64_t>(aligned) + 1023) << 52);
  const double result = (1 + (rest + rest * rest * series)) * scale;
  return x < -range ? 0 : x > range ? INFINITY : result;
}

void score_all(const double* point, int64_t dimensions, const double* coordinates, int64_t count,
               const double* bias, double epsilon, double* HWY_RESTRICT scores) {
  constexpr int64_t strip = 1024;  // stays in the cache from one dimension to the next
  const double factor = 1 / epsilon;
  for (int64_t first = 0; first < count; first += strip) {
    const int64_t end = std::min(count, first + strip);
    for (int64_t j = first; j < end; ++j) scores[j] = 0;
    for (int64_t k = 0; k < dimensions; ++k) {
      const double* others = coordinates + k * count;
      const double own = point[k];
      for (int64_t j = first; j < end; ++j) scores[j] += (own - others[j]) * (own - others[j]);
    }
    for (int64_t j = first; j < end; ++j) scores[j] = bias[j] - scores[j] * factor;
  }
}

template <class Term, class Combine>
HWY_INLINE double reduce(int64_t count, Term term, double result, Combine combine) {
  double parts[partials];
  for (double& part : parts) part = result;
  int64_t j = 0;
  for (; j + partials <= count; j += partials) {
#pragma GCC unroll 1
    for (int64_t i = 0; i < partials; ++i) parts[i] = combine(parts[i], term(j + i));
  }
  for (; j < count; ++j) result = combine(result, term(j));
  for (const double part : parts) result = combine(result, part);
  return result;
}

template <class Term>
HWY_INLINE double sum(int64_t count, Term term) {
  return reduce(count, term, 0, [](double a, double b) { return a + b; });
}

double largest_of(const double* values, int64_t count) {
  const auto value = [=](int64_t j) { return values[j]; };
  return reduce(count, value, -INFINITY, [](double a, double b) { return b > a ? b : a; });
}

double exponentiate_all(double* scores, int64_t count, double shift) {
  for (int64_t j = 0; j < count; ++j) scores[j] = exponential(scores[j] - shift);
  return sum(count, [=](int64_t j) { return scores[j]; });
}

TermTotals total_all(const double* terms, const double* norms, const double* bias, int64_t count,
                     double small_below) {
  // A term of zero may have an infinite bias or norm.
  const auto weighted = [=](const double* values) {
    return sum(count, [=](int64_t j) {
      const double product = terms[j] * std::abs(values[j]);
      return terms[j] > 0 ? product : 0;
    });
  };
  return {sum(count, [=](int64_t j) { return terms[j] > 0 ? 1.0 : 0.0; }),
          sum(count, [=](int64_t j) { return terms[j] * terms[j]; }), weighted(norms),
          weighted(bias),
          sum(count, [=](int64_t j) { return terms[j] < small_below ? terms[j] : 0; })};
}

Moments moments_of_all(double own, const double* others, const double* weights,
                       const double* careful, const double* staged, int64_t count) {
  const auto term = [=](int64_t j) { return weights[j] * (others[j] - own); };
  const auto spread = [=](const double* errors) {
    return sum(count, [=](int64_t j) { return errors[j] * (others[j] - own) * (others[j] - own); });
  };
  return {sum(count, term), sum(count, [=](int64_t j) { return term(j) * term(j); }),
          spread(careful), spread(staged)};
}

}  // namespace kg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kg {

HWY_EXPORT(score_all);
HWY_EXPORT(largest_of);
HWY_EXPORT(exponentiate_all);
HWY_EXPORT(total_all);
HWY_EXPORT(moments_of_all);

double score_pairs(std::span<const double> point, const Matrix& coordinates,
                   std::span<const double> bias, double epsilon, std::span<double> scores) {
  const auto score = HWY_DYNAMIC_DISPATCH(score_all);
  score(point.data(), std::ssize(point), coordinates.values().data(), std::ssize(scores),
        bias.data(), epsilon, scores.data());
  return HWY_DYNAMIC_DISPATCH(largest_of)(scores.data(), std::ssize(scores));
}

double exponentiate_scores(std::span<double> scores, double shift) {
  return HWY_DYNAMIC_DISPATCH(exponentiate_all)(scores.data(), std::ssize(scores), shift);
}

TermTotals total_terms(std::span<const double> terms, std::span<const double> norms,
                       std::span<const double> bias, double small_below) {
  const auto total = HWY_DYNAMIC_DISPATCH(total_all);
  return total(terms.data(), norms.data(), bias.data(), std::ssize(terms), small_below);
}

Moments moments_of_gaps(double own, std::span<const double> others, std::span<const double> weights,
                        std::span<const double> careful, std::span<const double> staged) {
  const auto moments = HWY_DYNAMIC_DISPATCH(moments_of_all);
  return moments(own, others.data(), weights.data(), careful.data(), staged.data(),
                 std::ssize(others));
}

}  // namespace kg
#endif
