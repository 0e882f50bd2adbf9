#pragma once

#include <functional>

#include "judge/policy.hpp"

namespace kg {

// Checks a case that is not the user's, with no timing and nothing saved.
using CheckCase = std::function<Evidence(const Case&)>;

// Checks the case's neighbours until one fails, shrinks that one, and adds it to the evidence. If
// the declared case has already failed, shrinks that instead. Huge strides put elements past
// `reach`.
void explore(const Case& declared, const CheckCase& check_case, const Policy& policy, int64_t reach,
             Evidence& evidence);

}  // namespace kg
