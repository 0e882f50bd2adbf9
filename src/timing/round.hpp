#pragma once

#include "timing/sampler.hpp"

namespace kg {

// Takes pairs from one set of workers until they give a verdict or the budget is spent. It fills
// `timing.round` and each phase's, and sets the figures that follow from them. If a first
// round flatters either side by repeating values, one on new values replaces it.
void take_round(const CaseContext& context, const Examination& exam, Sampler& sampler,
                Random& random, Timing& timing);

}  // namespace kg
