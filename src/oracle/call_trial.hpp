// Implements Trial for a case that is not a sequence.
#pragma once

#include "oracle/trial.hpp"

namespace kg {

// For a plain case: one call a side, and the two judged together.
std::unique_ptr<Trial> call_trial(TrialSetup setup);

}  // namespace kg
