#pragma once

#include "run/sequence/examiner.hpp"
#include "run/validation.hpp"

namespace kg {

// A side that has been validated.
struct Contestant {
  Player& player;
  Examiner& examiner;
  bool is_right = true;  // a wrong original is timed on the candidate's inputs, unchecked
};

// Times whole runs, stage by stage. A slowdown or a fault is added to the validation's findings;
// a fault of the candidate is thrown instead, as Diverged, and leaves no timing.
std::optional<Timing> time_phases(const CaseContext& context, Script& script,
                                  const Contestant& candidate, std::optional<Contestant> original,
                                  Validation& validation, double alpha);

}  // namespace kg
