// Writes out the truth and the allowed errors as whole tensors, which --save keeps beside a
// failure.
#pragma once

#include "judge/judge.hpp"
#include "judge/rows.hpp"
#include "judge/standard.hpp"

namespace kg {

// "reference.NAME", "budget.NAME" and "tight_budget.NAME", in the output's shape. They hold NaN
// outside these rows.
Tensors truth_tensors(const TensorSpec& output, const RowView& view, const Standard& standard,
                      const Reference& reference, const std::vector<int64_t>& rows);

}  // namespace kg
