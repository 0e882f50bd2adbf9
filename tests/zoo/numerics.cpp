#include "numerics.hpp"

#include <atomic>
#include <latch>
#include <numbers>
#include <random>
#include <thread>

#include "kernels/support/formats.hpp"

namespace zoo {
namespace {

template <class Narrow>
double round_trip(double value) {
  return Narrow::decode(Narrow::encode(value));
}

double keep_bits(double value, int bits, double (*to_integer)(double)) {
  int exponent = 0;
  const double fraction = std::frexp(value, &exponent);
  return std::ldexp(to_integer(std::ldexp(fraction, bits)), exponent - bits);
}

// Two threads add to one total with no lock. Yielding lets them collide even on a busy machine.
double sum_racing(std::span<const double> terms) {
  std::atomic<double> total = 0;
  std::latch started(2);
  const auto add_half = [&](size_t first) {
    started.arrive_and_wait();
    for (size_t i = first; i < terms.size(); i += 2) {
      const double seen = total;
      if (i % 256 == first) std::this_thread::yield();
      total = seen + terms[i];
    }
  };
  std::thread other(add_half, 1);
  add_half(0);
  other.join();
  return total;
}

}  // namespace

double round_to(Format format, double value) {
  using namespace kg::kernels;
  switch (format) {
    case Format::f32:
      return static_cast<float>(value);
    case Format::f16:
      return round_trip<Float16>(value);
    case Format::bf16:
      return round_trip<BFloat16>(value);
    case Format::f8e4m3:
      return round_trip<Float8E4M3>(value);
    case Format::f8e5m2:
      return round_trip<Float8E5M2>(value);
    default:
      return value;
  }
}

double truncate_to(Format format, double value) {
  constexpr std::array significant_bits{53, 24, 11, 8, 4, 3};
  return keep_bits(value, significant_bits.at(static_cast<size_t>(format)), std::trunc);
}

Numerics::Numerics(Traits& traits, Format storage)
    : storage_(storage),
      wide_(traits.claim("exact") || (!traits.claim("in_f32") && storage == Format::f64)),
      eager_(traits.claim("eager")),
      fused_(traits.claim("fma")),
      exp2_(traits.claim("exp2")),
      approximate_(traits.claim("approximate")),
      crude_(traits.claim("crude")),
      tf32_(traits.claim("tf32")),
      tf32_truncated_(traits.claim("tf32_truncated")),
      bf16_operands_(traits.claim("bf16_operands")),
      bf16_partials_(traits.claim("bf16_partials")),
      accumulator_(wide_ ? Format::f64 : Format::f32) {
  if (traits.claim("bf16_sums")) accumulator_ = Format::bf16;
  if (traits.claim("f16_sums")) accumulator_ = Format::f16;
  constexpr std::array orders{"naive",  "reversed", "pairwise",    "lanes", "split",
                              "atomic", "kahan",    "tensor_core", "race"};
  for (size_t i = 0; i < orders.size(); ++i) {
    if (traits.claim(orders[i])) order_ = static_cast<Order>(i);
  }
}

double Numerics::add(double a, double b) const { return round_to(accumulator_, a + b); }

double Numerics::operand(double value) const {
  if (tf32_) return keep_bits(value, 11, std::nearbyint);
  if (tf32_truncated_) return keep_bits(value, 11, std::trunc);
  return bf16_operands_ ? round_to(Format::bf16, value) : value;
}

double Numerics::product(double a, double b) const {
  const double exact = operand(a) * operand(b);
  return fused_ || order_ == Order::tensor_core ? exact : (*this)(exact);
}

// A GPU's special functions are within two units of the last place; a crude one keeps 12 bits.
double Numerics::approximate(double value) const {
  if (crude_) return keep_bits(value, 12, std::nearbyint);
  return (*this)(approximate_ && !wide_ ? keep_bits(value, 23, std::trunc) : value);
}

double Numerics::exp(double x) const {
  const Numerics& r = *this;
  const double power = exp2_ ? std::exp2(r(x * r(std::numbers::log2e))) : std::exp(x);
  const bool flushed = approximate_ && !wide_ && power < std::numeric_limits<float>::min();
  return flushed ? 0 : approximate(power);
}

double Numerics::rsqrt(double x) const { return approximate(1 / (*this)(std::sqrt(x))); }

double Numerics::sum_strided(std::span<const double> terms, size_t first, size_t step) const {
  double total = 0;
  for (size_t i = first; i < terms.size(); i += step) total = add(total, terms[i]);
  return total;
}

double Numerics::sum_pairwise(std::span<const double> terms) const {
  if (terms.size() <= 2) return sum_strided(terms, 0, 1);
  const size_t half = terms.size() / 2;
  return add(sum_pairwise(terms.first(half)), sum_pairwise(terms.subspan(half)));
}

double Numerics::sum_in_parts(std::span<const double> terms) const {
  std::array<double, 16> parts{};
  for (size_t i = 0; i < parts.size(); ++i) {
    const size_t first = terms.size() * i / parts.size();
    const size_t end = terms.size() * (i + 1) / parts.size();
    parts[i] = order_ == Order::lanes ? sum_strided(terms, i, parts.size())
                                      : sum_strided(terms.subspan(first, end - first), 0, 1);
  }
  if (order_ == Order::atomic) {
    static std::minstd_rand arrivals(1);  // NOLINT(bugprone-random-generator-seed): seeded test
    std::ranges::shuffle(parts, arrivals);
  }
  double total = 0;
  for (const double part : parts) {
    total = bf16_partials_ ? round_to(Format::bf16, total + part) : add(total, part);
  }
  return total;
}

double Numerics::sum_kahan(std::span<const double> terms) const {
  double total = 0;
  double lost = 0;
  for (const double term : terms) {
    const double corrected = add(term, -lost);
    const double next = add(total, corrected);
    lost = std::isfinite(next) ? add(add(next, -total), -corrected) : 0;
    total = next;
  }
  return total;
}

// A tensor core adds eight exact products to its total at a time, and truncates.
double Numerics::sum_truncating(std::span<const double> terms) const {
  double total = 0;
  for (size_t i = 0; i < terms.size(); ++i) {
    total += terms[i];
    if (i % 8 == 7) total = truncate_to(accumulator_, total);
  }
  return truncate_to(accumulator_, total);
}

double Numerics::sum(std::span<const double> terms) const {
  switch (order_) {
    case Order::naive:
      return sum_strided(terms, 0, 1);
    case Order::reversed:
      return sum_strided(Values(terms.rbegin(), terms.rend()), 0, 1);
    case Order::pairwise:
      return sum_pairwise(terms);
    case Order::kahan:
      return sum_kahan(terms);
    case Order::tensor_core:
      return sum_truncating(terms);
    case Order::race:
      return sum_racing(terms);
    default:
      return sum_in_parts(terms);
  }
}

double Numerics::dot(const double* a, const double* b, int64_t count, int64_t b_step) const {
  thread_local Values terms;
  terms.resize(count);
  for (int64_t i = 0; i < count; ++i) terms[i] = product(a[i], b[i * b_step]);
  return sum(terms);
}

}  // namespace zoo
