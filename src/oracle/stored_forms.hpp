// Adjusts the truth for outputs that are stored as complex numbers or as quantised codes.
#pragma once

#include "judge/judge.hpp"

namespace kg {

// A complex element is as precise as its size allows, and not each part by itself. A quantised one
// has no NaN to carry, and a probe that leaves its format's range has no defined result. The
// problem is the logical one, and must outlive the result.
Reference fitted_to_stored_forms(Reference reference, const Problem& problem, bool is_probe);

}  // namespace kg
