#pragma once

#include <span>

#include "kernels/support/view.hpp"
#include "traits.hpp"

namespace zoo {

using kg::kernels::Format;
using Values = std::vector<double>;

double round_to(Format format, double value);
double truncate_to(Format format, double value);

// A kernel's arithmetic. Values travel as double, and each operation's result is rounded by
// operator() to the working precision, which gives the very bits that f32 hardware would.
class Numerics {
 public:
  Numerics(Traits& traits, Format storage);

  double operator()(double value) const { return wide_ ? value : static_cast<float>(value); }
  double stored(double value) const { return round_to(storage_, value); }
  // The result of a stage, which an eager pipeline writes to a tensor.
  double staged(double value) const { return eager_ ? stored((*this)(value)) : (*this)(value); }
  double product(double a, double b) const;
  double exp(double x) const;
  double rsqrt(double x) const;
  double sum(std::span<const double> terms) const;
  double dot(const double* a, const double* b, int64_t count, int64_t b_step = 1) const;

 private:
  enum class Order : uint8_t {
    naive,
    reversed,
    pairwise,
    lanes,
    split,
    atomic,
    kahan,
    tensor_core,
    race
  };

  double add(double a, double b) const;
  double operand(double value) const;
  double approximate(double value) const;
  double sum_strided(std::span<const double> terms, size_t first, size_t step) const;
  double sum_pairwise(std::span<const double> terms) const;
  double sum_in_parts(std::span<const double> terms) const;
  double sum_kahan(std::span<const double> terms) const;
  double sum_truncating(std::span<const double> terms) const;

  Format storage_;
  bool wide_;
  bool eager_;
  bool fused_;
  bool exp2_;
  bool approximate_;
  bool crude_;
  bool tf32_;
  bool tf32_truncated_;
  bool bf16_operands_;
  bool bf16_partials_;
  Format accumulator_;
  Order order_ = Order::naive;
};

}  // namespace zoo
