// A C reference with no original has no witness. Its budgets hold what its own steps would lose in
// f32, so a fault on a generic probe can count all the same if it is far beyond them. Three doubts
// remain, and each frees some elements:
//
// - An exponential may leave f32's range. It then leaves f64's on values eight times as large.
// - A library function may ignore the rounding mode, and hide a cancellation such as 1 - tanh(x).
// - Scores that are flat or saturated may tie in f32 alone, and so change a choice.
#pragma once

#include "judge/judge.hpp"

namespace kg {

// A kernel this many budgets out has overflowed or gone wrong. One that is just outside may only
// show that the budget does not suit the values.
constexpr double gross_overshoot = 64;

class GrossFaults {
 public:
  // `truth_on` gives the truth for other inputs.
  GrossFaults(const Problem& problem, const Tensors& declared, const Tensors& inputs,
              const std::function<Reference(const Tensors&)>& truth_on,
              std::function<bool(const std::string& output)> has_jumps);

  // The probe's truth, with room for all but those. It must not outlive this.
  Reference widened(Reference reference) const;
  bool counts(const Observation& seen) const;

 private:
  Reference stretched_;  // it has no rows if the values are too extreme to tell
  double input_size_ = 1;
  bool is_rescaled_ = false;
  std::function<bool(const std::string&)> has_jumps_;
};

}  // namespace kg
