// Implements the fill "every", which tests elementwise maths exhaustively where the dtype is small
// enough.
#pragma once

#include "tensor/fill.hpp"

namespace kg {

// Those in the fill's range: all of a dtype of 16 bits or fewer, and otherwise each power of two,
// its two neighbours and the middle of its binade, with zero and the range's ends.
std::vector<double> values_to_cover(DType dtype, const Fill& fill);

// Those values in a seeded order. Any room left is spread evenly over the binades.
Tensor with_every_value(DType dtype, const Shape& shape, const Fill& fill, uint64_t seed);

}  // namespace kg
