// Converts runs of elements between any dtype and float or double.
#pragma once

#include <cstddef>
#include <span>

#include "tensor/dtype.hpp"

// Conversions of contiguous codes, of which a packed dtype's take a byte each. Floats round to
// nearest even, and overflow to infinity, or else to NaN, or else to their largest value. Integers
// truncate and saturate. Of a complex element they take the real part.
namespace kg {

// Whether a float holds every value of this dtype.
bool fits_float(DType dtype);

void decode(DType dtype, const std::byte* from, std::span<float> to);
void decode(DType dtype, const std::byte* from, std::span<double> to);
void encode(DType dtype, std::span<const float> from, std::byte* to);
void encode(DType dtype, std::span<const double> from, std::byte* to);
// Replaces each value with what it would read back as, once stored.
void round_to(DType dtype, std::span<double> values);

}  // namespace kg
