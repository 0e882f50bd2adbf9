// Implements --explore, which checks a kernel on other sizes and layouts than the declared ones,
// and shrinks each failure to a small case.
#pragma once

#include <functional>

#include "judge/policy.hpp"

namespace kg {

// Checks a case that is not the user's, with no timing.
using CheckCase = std::function<Evidence(const Case&)>;

// Checks the case's neighbours, and adds each distinct failure to the evidence, shrunk. If
// the declared case has already failed, shrinks that instead. Huge strides put elements past
// `reach`.
void explore(const Case& declared, const CheckCase& check_case, const Policy& policy, int64_t reach,
             Evidence& evidence);

// Checks those of --neighbour, as they are. Throws Error if the case has no such one.
void check_named_neighbours(const Case& declared, const CheckCase& check_case, const Policy& policy,
                            int64_t reach, std::span<const std::string> spellings,
                            Evidence& evidence);

}  // namespace kg
