// Declares the vector loops of the tuned builtins. Highway compiles them for several instruction
// sets, and one is chosen at run time.
#pragma once

#include <cstdint>

#include "kernels/support/math.hpp"

namespace kg::kernels {

// The vector loops work on whole vectors: they may touch a row up to its padded length.
constexpr int64_t padded(int64_t length) { return round_up(length, 16); }

// c = a b, or c += a b, with a [rows, depth] and c [rows, columns] row-major.
struct Product {
  const float* a;
  int64_t a_pitch;
  float* c;
  int64_t c_pitch;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  bool accumulate;
};

// A matrix cut into panels of Simd::panel_width columns, each of them row-major.
struct Panels {
  const float* data;
  int64_t row_pitch;
  int64_t panel_pitch;
};

// The f32 inner loops, compiled for each instruction set.
struct Simd {
  int64_t panel_width;
  void (*multiply_by_panels)(const Product& product, const Panels& b);
  // The same by dot products, for a b whose columns are contiguous. Reads nothing past the depth.
  void (*multiply_by_columns)(const Product& product, const float* b, int64_t column_pitch);
  // `count` is padded in these three.
  float (*maximum)(const float* row, int64_t count);
  // Replaces each x by exp(x - shift), and returns their sum.
  float (*exponentiate)(float* row, int64_t count, float shift);
  void (*scale)(float* row, int64_t count, float factor);
};

// The best that this processor runs.
const Simd& simd();

}  // namespace kg::kernels
