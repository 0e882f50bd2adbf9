// Supplies the errors that the decoder's reference adds at each stage, by which its budget is
// measured.
#pragma once

#include <span>

#include "base/random.hpp"
#include "ops/precision.hpp"

namespace kg {

// Imitates the rounding errors that a case allows, with random ones of the same size.
// By default there are none.
class Rounding {
 public:
  Rounding() = default;
  // Each draw has other errors.
  Rounding(const Problem& problem, uint64_t draw);

  // How many draws it takes to know how large a case's errors can be.
  static int draws_for(const Problem& problem);

  // The result of a short formula, kept in the case's dtype.
  void store(std::span<double> row, Random random) const;
  // The same for sums of `terms` products each.
  void sum_and_store(std::span<double> row, int64_t terms, Random random) const;
  // For a tensor that may have a dtype of its own.
  void store_as(DType dtype, std::span<double> row, Random random) const;
  // Frameworks multiply position by frequency in f32, which costs late positions some digits.
  double angle(double exact, Random& random) const;

  DType keys = DType::f64;
  DType values = DType::f64;
  DType logits = DType::f64;
  uint64_t seed = 0;

 private:
  std::optional<Precision> precision_;
  double angle_error_ = 0;
};

}  // namespace kg
