// Weighs a candidate that is outside a budget against a witness: another kernel that is taken to be
// right, run on the same values.
#pragma once

#include "judge/assessment.hpp"

namespace kg {

struct Testimony {
  // A right original's; or else the op's simple kernel's, or the reference's in working precision.
  const Assessment* witness = nullptr;
  const Tensor* right_original = nullptr;
  size_t rows = 0;  // in the sample
  size_t elements = 0;
  bool is_exact = false;                 // they are codes, as Expected has it
  std::optional<double> declared_score;  // on a probe, the candidate's tight one before it
};

// For a built-in op's output that is outside the tight budget only.
Observation imprecision(const Problem& problem, const Assessment& ours, const Testimony& testimony);

// For an output that is outside a measured tight budget. Nothing if it is as good as the witness.
Observations beyond_measured_budget(const TensorSpec& spec, const Assessment& ours,
                                    const Testimony& testimony);

// For an output that has lost a NaN. `witness` may be null.
Observations swallowed_nan(const TensorSpec& spec, const Assessment& ours, const Tensor* witness,
                           bool witness_is_original);

}  // namespace kg
