#pragma once

#include "tensor/tensor.hpp"

namespace kg {

// A view of `count` indices of one axis.
inline Tensor slice(Tensor whole, size_t axis, int64_t first, int64_t count) {
  whole.data += first * whole.layout.strides[axis] * size_of(whole.dtype());
  whole.layout.shape[axis] = count;
  return whole;
}

}  // namespace kg
