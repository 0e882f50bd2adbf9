#pragma once

#include "run/validation.hpp"

namespace kg {

constexpr double default_time_budget_s = 3;

// Times a case whose validation has passed. A fault in a timed call, or a slowdown, is added to the
// validation's findings; after a fault of the candidate there is no timing. `alpha` is this case's
// share of the chance of a false verdict.
std::optional<Timing> time_case(const CaseContext& context, Validation& validation, double alpha);

// Parts of that which the timing of sequences shares.
Timing blank_timing(const CaseContext& context, const Validation& validation, double alpha,
                    bool paired);
void explain_inconclusive(Timing& timing, double seconds_a_pair);
Finding slowdown(const Timing& timing);

// Whether it took too few pairs for any verdict.
bool is_starved(const Timing& timing);

}  // namespace kg
