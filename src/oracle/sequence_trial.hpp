// Implements Trial for a case whose kernel is called many times and carries state.
#pragma once

#include "oracle/step_judge.hpp"

namespace kg {

// For a sequence: each side is judged step by step, on its own. A decoder has a transcript.
std::unique_ptr<Trial> sequence_trial(TrialSetup setup, GetTranscript transcript);

}  // namespace kg
