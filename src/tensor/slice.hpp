#pragma once

#include "tensor/tensor.hpp"

namespace kg {

// A view of `count` indices of one axis.
inline Tensor slice(Tensor whole, size_t axis, int64_t first, int64_t count) {
  const int64_t bit = whole.first_bit + first * whole.layout.strides[axis] * bits_of(whole.dtype());
  whole.data += bit / 8;
  whole.first_bit = bit % 8;
  whole.layout.shape[axis] = count;
  return whole;
}

}  // namespace kg
