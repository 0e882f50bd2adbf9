// Runs the one timing loop. A kernel's speed depends on the memory that it happens to get, so the
// placement is the unit: each gives one ratio, and the interval is over those.
//
// The first placement is in the workers that were validated, and is the longest. It finds how many
// calls make a sample, and looks for faults that take many calls to show. The rest are short.
#pragma once

#include "timing/sampler.hpp"

namespace kg {

// Takes pairs until they give a verdict or the budget is spent. It fills `timing.round` and each
// phase's, and sets the figures that follow from them. On a device's own clock, a sample has at
// most about `most_queued_calls`.
void take_placements(const CaseContext& context, const Examination& exam, Sampler& sampler,
                     Random& random, Timing& timing, int64_t most_queued_calls);

}  // namespace kg
