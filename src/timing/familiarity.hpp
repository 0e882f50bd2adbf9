// Finds out whether a kernel is quicker on values that it has seen before. Checked calls repeat two
// sets of values, so a kernel with a cache of results, or with branches that the processor learns,
// is quicker on them than it will be in use.
#pragma once

#include "timing/sampler.hpp"

namespace kg {

// True if either side is clearly slower on values that it has not met. Throws TimedFault if that
// explains a large speed-up. `timing` has the figures of pairs that `sampler` has just taken.
bool gains_from_familiar_values(const Examination& exam, Sampler& sampler, Random& random,
                                const Timing& timing);

}  // namespace kg
