#pragma once

#include "run/trial.hpp"

namespace kg {

// Validates the case's neighbours until one fails, shrinks that one, and adds it to `findings`. If
// the declared case has already failed, shrinks that instead. Returns how many neighbours it ran.
int64_t explore(const CaseContext& context, std::vector<Finding>& findings);

}  // namespace kg
