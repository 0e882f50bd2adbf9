// Models the rounding error of sums and products, from which every built-in op's budget is made.
// precision.cpp has the formulas.
#pragma once

#include <span>

#include "model/expected.hpp"
#include "model/problem.hpp"

namespace kg {

// What the rounding error of a sum depends on.
struct Terms {
  double count = 0;  // those that are not zero
  double total = 0;
  double squares = 0;     // the sum of their squares
  double peak = 0;        // the largest partial sum, in size
  double repetition = 0;  // the chance that two of them are equal

  static Terms of(std::span<const double> terms);
};

// The chance that two elements are equal, from a fixed sample.
double chance_of_equal(const Tensor& tensor);
// The same for terms of a sum: 0 where they are too few for it to matter.
double repetition_in(const Tensor& tensor);

// The relative errors that a case allows a right kernel. Budgets are built from these.
struct Precision {
  // `storage` is the dtype that the op's intermediate results would be stored in.
  Precision(const Problem& problem, DType storage);

  double storage = 0;      // one rounding to the tensors' dtype
  double underflow = 0;    // the same for a tiny value, as an absolute error
  double accumulator = 0;  // one rounding to the accumulator's type
  double arithmetic = 0;   // a short formula, or a library function, in that type
  double operand = 0;      // narrowing a product's operand to `accumulate`; 0 for f32 and f64
  double cut = 0;          // cutting a term to the bits of an fp8 tensor core's sum; else 0

  // How many of a sum's terms such a core adds up before the sum moves to f32.
  double cut_run(double count) const;
  // A sum taken in any order.
  Slack sum(const Terms& terms) const;
  // The same for a sum of products, which may run on tensor cores.
  Slack dot(const Terms& terms) const;

 private:
  bool narrow_sums_ = false;
  int64_t promote_every_;
};

// A kernel may round a quantised input to its working type. This is the relative error of that: 0
// for a plain input, and for one that the type holds exactly.
double dequantizing_error(const TensorSpec& input);
// False for an input that is not quantised.
bool dequantizes_exactly(const TensorSpec& input);

// What that does to a sum of products.
class Dequantizing {
 public:
  // The products are summed along that axis of the operand.
  Dequantizing(const TensorSpec& operand, const Tensor& values, size_t summed_axis);

  Slack in(const Terms& terms) const;
  // A zero point may become a rounded bias, whose error even a value of zero has. This takes the
  // operand's largest value, and the sum and the squares of what it is multiplied by.
  Slack from_bias(double largest, double other_total, double other_squares) const;

 private:
  double error_;
  bool has_bias_ = false;
  double blocks_ = 1;  // in a sum
  double drift_ = 0;   // relative, from the part of a sum that is rounded the same way
};

// The error of one value that a whole row is computed from.
inline Slack shared_by_row(const Slack& slack) {
  return {0, slack.noise + slack.shared, slack.drift};
}

}  // namespace kg
