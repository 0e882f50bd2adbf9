// Collects from a suite the settings that `tune` is to try, and splits its cases into those for
// tuning and those held out.
#pragma once

#include "suite/suite.hpp"

namespace kg {

// What `tune`, `tune_by` and `held_out` ask of a run.
struct TuningPlan {
  // Every combination, in the order that breaks a tie: by param name, numbers rising and other
  // values as listed.
  std::vector<Params> settings;
  std::string criterion;  // empty when no case names one
  std::vector<Case> tuning;
  std::vector<Case> held_out;
};

// Throws Error unless the cases tune one kernel over one set of values.
TuningPlan plan_tuning(std::span<const Case> cases);

// The case with these params for its candidate alone, as `--set` would give it.
Case with_setting(const Case& one, const Params& setting);

}  // namespace kg
