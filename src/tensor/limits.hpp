// Bounds the size of a tensor, so that other code can compute offsets without checking for
// overflow.
#pragma once

#include <algorithm>

#include "tensor/layout.hpp"

namespace kg {

// For a tensor's elements, and also for the memory that its strides span.
constexpr int64_t max_tensor_bytes = int64_t{1} << 40;

// Whether a shape is small enough that no arithmetic on it can overflow. An empty axis counts as 1,
// as it does in dense strides.
inline bool within_limits(DType dtype, const Shape& shape) {
  int64_t room = max_tensor_bytes / code_bytes(dtype);
  for (const int64_t size : shape) room = size < 0 ? 0 : room / std::max<int64_t>(size, 1);
  return shape.size() <= max_rank && room > 0;
}

}  // namespace kg
