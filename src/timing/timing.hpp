// Times one case: it picks the clock and the phases, runs the timing loop, and starts again where a
// kernel does not suit them.
#pragma once

#include "check/check.hpp"

namespace kg {

// Times a case that has been right so far, and adds the timing, a slowdown or a fault in a timed
// call to the evidence. `alpha` is this case's share of the chance of a false verdict.
void time_pairs(const CaseContext& context, const Examination& exam, double alpha);

}  // namespace kg
