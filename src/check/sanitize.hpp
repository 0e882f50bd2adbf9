#pragma once

#include "check/check.hpp"

namespace kg {

// Runs the candidate on the declared values under compute-sanitizer's memcheck and racecheck.
void sanitize(const CaseContext& context, const Examination& exam);

}  // namespace kg
