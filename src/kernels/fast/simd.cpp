#include "kernels/fast/simd.hpp"

#include "kernels/fast/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/fast/simd.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which includes this file once for each instruction set.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace kg::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> tag;
using Vector = hn::Vec<decltype(tag)>;
constexpr int64_t lanes = hn::MaxLanes(tag);

// A tile's sums fill three quarters of the registers: 24 of AVX-512's 32, 12 of AVX2's 16.
constexpr int tile_rows = 6;
constexpr int tile_vectors = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;
constexpr int64_t panel_width = tile_vectors * lanes;

float sum_of_lanes(Vector parts) { return hn::GetLane(hn::SumOfLanes(tag, parts)); }

template <int rows, int vectors>
void multiply_tile(const Product& tile, const float* b, int64_t b_pitch) {
  Vector sums[rows * vectors];
#pragma GCC unroll 24
  for (Vector& sum : sums) sum = hn::Zero(tag);
  for (int64_t step = 0; step < tile.depth; ++step, b += b_pitch) {
#pragma GCC unroll 6
    for (int i = 0; i < rows; ++i) {
      const Vector a = hn::Set(tag, tile.a[i * tile.a_pitch + step]);
#pragma GCC unroll 4
      for (int j = 0; j < vectors; ++j) {
        Vector& sum = sums[i * vectors + j];
        sum = hn::MulAdd(a, hn::LoadU(tag, b + j * lanes), sum);
      }
    }
  }
  float* const c = tile.c;
  const int64_t c_pitch = tile.c_pitch;
  const bool accumulate = tile.accumulate;
#pragma GCC unroll 24
  for (int at = 0; at < rows * vectors; ++at) {
    float* to = c + at / vectors * c_pitch + at % vectors * lanes;
    hn::StoreU(accumulate ? hn::Add(sums[at], hn::LoadU(tag, to)) : sums[at], tag, to);
  }
}

// Picks the smallest tile that covers what is left at the edges.
template <int rows = tile_rows, int vectors = tile_vectors>
void multiply_fitted_tile(const Product& tile, const float* b, int64_t b_pitch) {
  if constexpr (rows > 1) {
    if (tile.rows < rows) return multiply_fitted_tile<rows - 1, vectors>(tile, b, b_pitch);
  }
  if constexpr (vectors > 1) {
    if (tile.columns <= (vectors - 1) * lanes) {
      return multiply_fitted_tile<rows, vectors - 1>(tile, b, b_pitch);
    }
  }
  multiply_tile<rows, vectors>(tile, b, b_pitch);
}

void multiply_by_panels(const Product& product, const Panels& b) {
  Product tile = product;
  for (int64_t left = 0; left < product.columns; left += panel_width) {
    const float* panel = b.data + left / panel_width * b.panel_pitch;
    tile.columns = product.columns - left;
    for (int64_t top = 0; top < product.rows; top += tile_rows) {
      tile.a = product.a + top * product.a_pitch;
      tile.c = product.c + top * product.c_pitch + left;
      tile.rows = product.rows - top;
      multiply_fitted_tile(tile, panel, b.row_pitch);
    }
  }
}

float dot(const float* a, const float* b, int64_t count) {
  Vector even = hn::Zero(tag);
  Vector odd = hn::Zero(tag);
  int64_t i = 0;
  for (; i + 2 * lanes <= count; i += 2 * lanes) {
    even = hn::MulAdd(hn::LoadU(tag, a + i), hn::LoadU(tag, b + i), even);
    odd = hn::MulAdd(hn::LoadU(tag, a + i + lanes), hn::LoadU(tag, b + i + lanes), odd);
  }
  if (i + lanes <= count) {
    even = hn::MulAdd(hn::LoadU(tag, a + i), hn::LoadU(tag, b + i), even);
    i += lanes;
  }
  float total = sum_of_lanes(hn::Add(even, odd));
  for (; i < count; ++i) total += a[i] * b[i];
  return total;
}

void multiply_by_columns(const Product& product, const float* b, int64_t column_pitch) {
  for (int64_t j = 0; j < product.columns; ++j) {
    for (int64_t i = 0; i < product.rows; ++i) {
      const float sum = dot(product.a + i * product.a_pitch, b + j * column_pitch, product.depth);
      float& c = product.c[i * product.c_pitch + j];
      c = product.accumulate ? c + sum : sum;
    }
  }
}

float maximum(const float* row, int64_t count) {
  Vector largest = hn::Set(tag, minus_infinity<float>);
  for (int64_t i = 0; i < count; i += lanes) largest = hn::Max(largest, hn::LoadU(tag, row + i));
  return hn::GetLane(hn::MaxOfLanes(tag, largest));
}

float exponentiate(float* row, int64_t count, float shift) {
  Vector total = hn::Zero(tag);
  for (int64_t i = 0; i < count; i += lanes) {
    const Vector x = hn::Sub(hn::LoadU(tag, row + i), hn::Set(tag, shift));
    const Vector power = hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(tag, x));  // Exp drops a NaN
    hn::StoreU(power, tag, row + i);
    total = hn::Add(total, power);
  }
  return sum_of_lanes(total);
}

void scale(float* row, int64_t count, float factor) {
  for (int64_t i = 0; i < count; i += lanes) {
    hn::StoreU(hn::Mul(hn::LoadU(tag, row + i), hn::Set(tag, factor)), tag, row + i);
  }
}

}  // namespace

Simd loops() {
  return {panel_width, multiply_by_panels, multiply_by_columns, maximum, exponentiate, scale};
}

}  // namespace kg::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kg::kernels {

HWY_EXPORT(loops);

const Simd& simd() {
  static const Simd best = HWY_DYNAMIC_DISPATCH(loops)();
  return best;
}

}  // namespace kg::kernels
#endif
