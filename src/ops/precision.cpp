#include "ops/precision.hpp"

#include <array>

#include "base/random.hpp"
#include "ops/authoring.hpp"

namespace kg {
namespace {

// The error of a sum. Let w be the unit roundoff of `accumulate`, and a = 4w that of a short
// formula (w if `accumulate` is 16 bits wide). Take n terms that are not zero, with the total r,
// squares that add up to T2, and the largest partial sum P. Then the parts of a Slack are:
//
//   noise  a^2 ((sqrt(n) + n/32)^2 T2 + n P^2 / 4), for any order of summation. With 16-bit sums
//          the factor on T2 is n/2.
//   drift  up to n w |r| / 2, for terms that repeat or are nearly equal, and so round alike. Terms
//          that are too small to move the sum add more.
//
// A sum of products also gets:
//
//   noise  2 o^2 T2, where o is the error of narrowing an operand to `accumulate`: 2^-10 for tf32,
//          w for 16 bits, and otherwise 0.
//   drift  2 o |r| for operands that are cut, and n w |r| / 8 for tensor cores, which cut the sum.

constexpr int64_t repetition_sample = 48;

template <typename ValueAt>
double sampled_repetition(int64_t count, ValueAt value_at) {
  if (count < 2) return 0;
  const int64_t size = std::min(count, repetition_sample);
  std::array<double, repetition_sample> sample;
  Random random(0);
  const int64_t stratum = count / size;
  for (int64_t i = 0; i < size; ++i) sample[i] = value_at(i * stratum + random.below(stratum));
  int64_t equal_pairs = 0;
  for (int64_t i = 0; i < size; ++i) {
    // Adding zero rounds nothing.
    if (sample[i] != 0) equal_pairs += std::count(sample.begin(), sample.begin() + i, sample[i]);
  }
  return 2.0 * equal_pairs / (size * (size - 1));
}

// Shorter sums stay within the noise term even when every rounding points one way.
bool is_long_sum(int64_t count) { return count >= repetition_sample; }

}  // namespace

Terms Terms::of(std::span<const double> terms) {
  Terms result;
  for (const double term : terms) {
    result.count += term != 0 ? 1 : 0;
    result.total += term;
    result.squares += term * term;
    result.peak = std::max(result.peak, std::abs(result.total));
  }
  if (is_long_sum(std::ssize(terms)))
    result.repetition = sampled_repetition(std::ssize(terms), [&](int64_t i) { return terms[i]; });
  return result;
}

double repetition_in(const Tensor& tensor) {
  return is_long_sum(tensor.count()) ? chance_of_equal(tensor) : 0;
}

double chance_of_equal(const Tensor& tensor) {
  return sampled_repetition(tensor.count(), [&](int64_t i) { return tensor.at(i); });
}

Precision::Precision(const Problem& problem, DType storage_type)
    : storage(roundoff(storage_type)),
      underflow(kg::underflow(storage_type)),
      promote_every_(problem.promote_every) {
  const Accumulate type = problem.accumulate;
  narrow_sums_ = type == Accumulate::bf16 || type == Accumulate::f16;
  if (narrow_sums_) {
    accumulator = roundoff(type == Accumulate::bf16 ? DType::bf16 : DType::f16);
    arithmetic = accumulator;
    operand = accumulator;
    return;
  }
  accumulator = roundoff(type == Accumulate::f64 ? DType::f64 : DType::f32);
  // Vector maths libraries promise about two last places, which is four roundings.
  arithmetic = 4 * accumulator;
  // Hardware cuts tf32's operands to ten bits rather than rounding them.
  if (type == Accumulate::tf32) operand = 0x1p-10;
  if (type == Accumulate::fp8_tensor_core) cut = 0x1p-13;
}

double Precision::cut_run(double count) const {
  return promote_every_ > 0 ? std::min(count, static_cast<double>(promote_every_)) : count;
}

Slack Precision::sum(const Terms& terms) const {
  if (!(terms.squares > 0)) return {};
  const double n = std::max(terms.count, 1.0);
  const double size = std::abs(terms.total);
  // Roundings add up as a random walk over the partial sums. The n / 32 covers orders whose partial
  // sums outgrow those seen here, such as vector lanes that each collect one sign.
  const double growth = narrow_sums_ ? n / 2 : square(std::sqrt(n) + n / 32);
  const double noise =
      square(arithmetic) * (growth * terms.squares + n / 4 * square(std::max(terms.peak, size)));

  // They add up in a line instead where terms repeat, or differ by less than the sum's last place,
  // or are so small beside the sum that it stops growing. `reach` is that line's full length.
  const double same_signed = std::min(1.0, size / std::sqrt(n * terms.squares));
  const double reach = std::min(1.0, n * accumulator * same_signed);
  if (reach == 0) return {noise};
  const double variance = std::max(0.0, terms.squares / n - square(size / n));
  const double in_last_places = variance / square(2 * accumulator * size);
  const double alike = in_last_places < 16 ? std::exp(-2 * in_last_places) : 0;
  // Each of k distinct values rounds its own way: 3 / sqrt(k) is five deviations of their mean.
  const double repeated = std::min(1.0, 3 * std::sqrt(terms.repetition));
  return {noise, 0, size * reach * std::max({alike / 2, repeated / 2, reach})};
}

Slack Precision::dot(const Terms& terms) const {
  Slack slack = sum(terms);
  slack.noise += 2 * square(operand) * terms.squares;
  // Two operands cut toward zero; and tensor cores cut the sum too, about once in eight terms.
  const double cuts = narrow_sums_ ? 0 : terms.count / 8 * accumulator;
  slack.drift += (2 * operand + cuts) * std::abs(terms.total);
  if (cut == 0 || !(terms.squares > 0)) return slack;

  // An fp8 core, such as Hopper's, cuts each term toward zero, at 13 bits below the largest term or
  // the sum so far, and then the sum after every 32 terms. This model has not been compared with a
  // card. src/python/kernelgate/tracing/sums.py has the same one.
  const double n = std::max(terms.count, 1.0);
  const double run = cut_run(n);
  const double size = std::abs(terms.total);
  const double same_signed = std::max(size / std::sqrt(n * terms.squares), 1 / std::sqrt(run));
  slack.noise += square(cut) * run * (terms.squares + run / n * square(std::max(terms.peak, size)));
  slack.drift += cut / 2 * run * (same_signed * size + (size + std::sqrt(terms.squares)) / 32);
  return slack;
}

double dequantizing_error(const TensorSpec& input) {
  const std::optional<Quantization>& format = input.dequantized_from;
  return format && !format->is_exact_in(format->values) ? roundoff(format->values) : 0;
}

bool dequantizes_exactly(const TensorSpec& input) {
  return input.dequantized_from && dequantizing_error(input) == 0;
}

Dequantizing::Dequantizing(const TensorSpec& operand, const Tensor& values, size_t summed_axis)
    : error_(dequantizing_error(operand)) {
  const std::optional<Quantization>& format = operand.dequantized_from;
  if (!format || error_ == 0) return;
  // A block has few different values, and equal ones round alike.
  blocks_ = std::max<double>(format->grid(values.shape())[summed_axis], 1);
  const double alike = std::max(1 / std::sqrt(blocks_), 3 * std::sqrt(chance_of_equal(values)));
  drift_ = error_ * std::min(1.0, alike);
  has_bias_ = format->zeros.has_value();
}

Slack Dequantizing::from_bias(double largest, double other_total, double other_squares) const {
  return {has_bias_ ? square(error_ * largest) * (other_squares + square(other_total) / blocks_)
                    : 0};
}

Slack Dequantizing::in(const Terms& terms) const {
  if (error_ == 0) return {};
  return {square(error_) * terms.squares, 0, drift_ * std::abs(terms.total)};
}

}  // namespace kg
