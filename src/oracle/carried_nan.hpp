// Tells a NaN that came in with the inputs from a result that is undefined or masked out.
#pragma once

#include "judge/judge.hpp"

namespace kg {

// The truth for other inputs, which are told apart by a role.
using OtherTruth = std::function<Reference(const std::string& role, Tensors inputs)>;

// Sets Expected::carries_nan where the truth is a number once the inputs' NaNs are, and depends on
// which. Only the outputs that `is_watched` accepts are looked at.
Reference marking_carried_nans(Reference reference, Tensors inputs, OtherTruth other,
                               std::function<bool(const std::string&)> is_watched);

}  // namespace kg
