#include "ops/decoder/rounding.hpp"

#include <algorithm>
#include <cmath>

namespace kg {
namespace {

double either_way(Random& random) { return 2 * random.uniform() - 1; }

void blur(std::span<double> row, double relative, double absolute, Random random) {
  for (double& x : row) x += (relative * std::abs(x) + absolute) * either_way(random);
}

}  // namespace

// A trained model amplifies one direction at some positions, and a single draw may miss it. In f32
// that is covered already, since the sums are imitated in their worst order.
int Rounding::draws_for(const Problem& problem) {
  const bool wide_sums =
      problem.accumulate == Accumulate::f32 || problem.accumulate == Accumulate::f64;
  const DType narrowest = std::min({problem.dtype(), problem.tensor("k_cache").layout.dtype,
                                    problem.tensor("v_cache").layout.dtype},
                                   [](DType a, DType b) { return bits_of(a) < bits_of(b); });
  return wide_sums && bits_of(narrowest) >= 32 ? 1 : 3;
}

Rounding::Rounding(const Problem& problem, uint64_t draw)
    : keys(problem.tensor("k_cache").layout.dtype),
      values(problem.tensor("v_cache").layout.dtype),
      logits(problem.tensor("logits").layout.dtype),
      seed(mix(draw)),
      precision_(std::in_place, problem, problem.dtype()),
      angle_error_(3 * roundoff(problem.accumulate == Accumulate::f64 ? DType::f64 : DType::f32)) {}

void Rounding::store(std::span<double> row, Random random) const {
  if (precision_)
    blur(row, precision_->storage + precision_->arithmetic, precision_->underflow, random);
}

void Rounding::sum_and_store(std::span<double> row, int64_t terms, Random random) const {
  if (!precision_) return;
  // A sum that comes out near zero errs as much as its neighbours do.
  double squares = 0;
  for (const double x : row) squares += x * x;
  const double typical = std::sqrt(squares / static_cast<double>(row.size()));
  const double summing =
      precision_->accumulator * std::sqrt(static_cast<double>(terms)) + 2 * precision_->operand;
  blur(row, precision_->storage + summing, precision_->underflow + summing * typical, random);
}

void Rounding::store_as(DType dtype, std::span<double> row, Random random) const {
  if (precision_) blur(row, roundoff(dtype), underflow(dtype), random);
}

double Rounding::angle(double exact, Random& random) const {
  return exact * (1 + angle_error_ * either_way(random));
}

}  // namespace kg
