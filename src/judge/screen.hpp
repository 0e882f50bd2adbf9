// Picks the rows of a large output that are most likely to be wrong, without a reference or an
// original.
#pragma once

#include "judge/rows.hpp"

namespace kg {

// A few rows that are unlike the rest, from one cheap pass over the tensor: the smallest and the
// largest, those with most zeros, copies of the row before, and those out of line with both
// neighbours. They are no evidence, only the best places to spend a reference on.
std::vector<int64_t> unusual_rows(const RowView& view, const Tensor& tensor);

}  // namespace kg
