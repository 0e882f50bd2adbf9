// Implements --sanitize, which finds stray accesses and races that leave no trace in the results.
#pragma once

#include "check/check.hpp"

namespace kg {

// Runs the candidate again under the sanitizers of its device, after the checks.
void sanitize(const CaseContext& context, const Examination& exam);

// On the declared values, under compute-sanitizer's memcheck and racecheck.
Observations sanitize_on_device(const CaseContext& context, const Examination& exam,
                                const Kernel& kernel);

}  // namespace kg
