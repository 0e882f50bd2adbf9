// Measures error budgets for a chain of products too long to analyse by hand. The chain runs once
// exactly, and a few times with errors like a kernel's own, whose effects set the budget.
#pragma once

#include "ops/authoring.hpp"
#include "ops/matrix.hpp"

namespace kg {

// fp64 arithmetic. In a trial, each result also gets a seeded error as large as a right kernel's.
class TrialArithmetic {
 public:
  TrialArithmetic(const Precision& precision, double repetition, int trial)
      : precision_(precision), repetition_(repetition), trial_(trial) {}

  // A short formula's result, which may be stored.
  double rounded(double value) const { return disturbed(value, variance_of_storing(value)); }
  // One that stays in the accumulator's type.
  double computed(double value) const {
    return disturbed(value, square(precision_.arithmetic * value));
  }
  // A sum of products, which may be stored.
  double summed(const Terms& terms) const;
  Matrix product(const Matrix& a, const Matrix& b) const;

 private:
  double disturbed(double value, double variance) const;
  double variance_of_storing(double value) const;

  const Precision& precision_;
  double repetition_;
  int trial_;  // 0 is the exact run
};

using MatricesByName = std::map<std::string, Matrix, std::less<>>;

struct Trials {
  Precision precision;
  double repetition = 0;  // the chance that two input values are equal
  double flops = 0;       // of one run; cheap chains get more trials
  double sources = 1;     // the fewest roundings that every element may depend on
};

// The truth and budget of each matrix that `chain` returns.
ExpectedByOutput expect_by_trials(
    const Trials& trials, const std::function<MatricesByName(const TrialArithmetic&)>& chain);

}  // namespace kg
