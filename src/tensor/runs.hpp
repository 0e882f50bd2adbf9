// Breaks a strided tensor into evenly spaced runs, so that copies and conversions can be simple
// loops.
#pragma once

#include <algorithm>
#include <array>

#include "tensor/layout.hpp"

namespace kg {

// Walks `count` elements from a row-major position, as visit(offset, length, stride) for each
// evenly spaced run. Offsets and strides are in elements.
template <typename Visit>
void for_each_run(const Layout& layout, int64_t position, int64_t count, Visit visit) {
  if (count == 0) return;
  // Innermost first, with axes that continue one another merged.
  std::array<int64_t, max_rank> sizes{1};
  std::array<int64_t, max_rank> strides{1};
  size_t rank = 0;
  for (size_t axis = layout.rank(); axis-- > 0;) {
    if (layout.shape[axis] == 1) continue;
    if (rank > 0 && layout.strides[axis] == sizes[rank - 1] * strides[rank - 1]) {
      sizes[rank - 1] *= layout.shape[axis];
    } else {
      sizes[rank] = layout.shape[axis];
      strides[rank++] = layout.strides[axis];
    }
  }
  std::array<int64_t, max_rank> index{};
  int64_t offset = 0;
  for (size_t axis = 0; axis < rank && position > 0; position /= sizes[axis++]) {
    index[axis] = position % sizes[axis];
    offset += index[axis] * strides[axis];
  }
  while (count > 0) {
    const int64_t length = std::min(count, sizes[0] - index[0]);
    visit(offset, length, strides[0]);
    count -= length;
    offset -= index[0] * strides[0];
    index[0] = 0;
    for (size_t axis = 1; axis < rank; ++axis) {
      offset += strides[axis];
      if (++index[axis] < sizes[axis]) break;
      offset -= sizes[axis] * strides[axis];
      index[axis] = 0;
    }
  }
}

}  // namespace kg
