#include "tensor/fill.hpp"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <numbers>

#include "base/parallel.hpp"
#include "base/random.hpp"
#include "tensor/convert.hpp"
#include "tensor/every_value.hpp"
#include "tensor/simd_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/fill.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// Each draw is a hash of its position, shaped by operations that IEEE 754 rounds exactly. A maths
// library would give other last bits on another machine.
HWY_BEFORE_NAMESPACE();
namespace kg::HWY_NAMESPACE {

HWY_INLINE uint32_t scramble(uint32_t x) {
  x = (x ^ x >> 16) * 0x85EBCA6BU;
  x = (x ^ x >> 13) * 0xC2B2AE35U;
  return x ^ x >> 16;
}

// In (0, 1), with 23 random bits.
HWY_INLINE float to_unit(uint32_t bits) {
  return (static_cast<float>(static_cast<int32_t>(bits >> 9)) + 0.5F) * 0x1p-23F;
}

HWY_INLINE float logarithm(float x) {
  // Splits x into a power of two and a factor within sqrt(2) of 1, whose series is short.
  const auto bits = __builtin_bit_cast(int32_t, x);
  const int32_t exponent = (bits - 0x3F3504F3) >> 23;
  const auto factor = __builtin_bit_cast(float, bits - exponent * (1 << 23));
  const float t = (factor - 1) / (factor + 1);
  const float t2 = t * t;
  return static_cast<float>(exponent) * std::numbers::ln2_v<float> +
         t * (2 + t2 * (2.0F / 3 + t2 * (2.0F / 5 + t2 * (2.0F / 7))));
}

// For |x| <= pi / 2.
HWY_INLINE float sine(float x) {
  const float x2 = x * x;
  return x *
         (1 + x2 * (-1.0F / 6 + x2 * (1.0F / 120 + x2 * (-1.0F / 5040 + x2 * (1.0F / 362880)))));
}

void draw_floats(bool normal, uint64_t key, float shift, float scale, float limit,
                 float* HWY_RESTRICT out, uint32_t count) {
  const auto low = static_cast<uint32_t>(key);
  const auto high = static_cast<uint32_t>(key >> 32);
  if (normal) {  // Box and Muller's transform
    for (uint32_t i = 0; i < count; ++i) {
      const uint32_t bits = scramble(scramble(i + low) ^ high);
      const float angle = (to_unit(scramble(bits + low)) - 0.5F) * std::numbers::pi_v<float>;
      out[i] = __builtin_sqrtf(-2 * logarithm(to_unit(bits))) * sine(angle);
    }
  } else {
    for (uint32_t i = 0; i < count; ++i) out[i] = to_unit(scramble(scramble(i + low) ^ high));
  }
  for (uint32_t i = 0; i < count; ++i) {
    const float value = shift + scale * out[i];
    const float capped = value > limit ? limit : value;
    out[i] = capped < -limit ? -limit : capped;
  }
}

}  // namespace kg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kg {

HWY_EXPORT(draw_floats);

namespace {

// Changing this changes every seeded value.
constexpr int64_t block = 2048;

void fill_continuous(const Tensor& tensor, int64_t at, int64_t count, const Fill& fill,
                     uint64_t key) {
  const bool normal = fill.kind == Fill::Kind::normal;
  const double shift = fill.numbers[0];
  const double scale = normal ? fill.numbers[1] : fill.numbers[1] - shift;
  const DType dtype = tensor.dtype();
  std::array<float, block> draws;
  if (is_floating(dtype) && fits_float(dtype) && !is_packed(dtype)) {
    HWY_DYNAMIC_DISPATCH(draw_floats)
    (normal, key, shift, scale, info(dtype).largest, draws.data(), count);
    encode(dtype, std::span<const float>(draws.data(), count), tensor.data + bytes_for(dtype, at));
    return;
  }
  HWY_DYNAMIC_DISPATCH(draw_floats)(normal, key, 0, 1, FLT_MAX, draws.data(), count);
  std::array<double, block> values;
  Random low_bits(key);  // without them, a kernel that reads f64 as f32 would lose nothing
  for (int64_t i = 0; i < count; ++i) {
    values[i] = shift + scale * (draws[i] + (low_bits.uniform() - 0.5) * 0x1p-23);
    if (!is_floating(dtype)) values[i] = normal ? std::round(values[i]) : std::floor(values[i]);
  }
  tensor.write(at, std::span<const double>(values.data(), count));
}

void fill_discrete(const Tensor& tensor, int64_t at, int64_t count, const Fill& fill,
                   uint64_t key) {
  const std::vector<double>& numbers = fill.numbers;
  std::array<double, block> values;
  Random random(key);
  for (int64_t i = 0; i < count; ++i) {
    values[i] = fill.kind == Fill::Kind::integers
                    ? numbers[0] + std::floor(random.uniform() * (numbers[1] - numbers[0]))
                    : numbers[(at + i) % numbers.size()];
  }
  tensor.write(at, std::span<const double>(values.data(), count));
}

}  // namespace

Fill Fill::default_for(DType dtype) {
  if (dtype == DType::f8e8m0) return uniform(0.125, 4);
  if (is_floating(part_type(dtype))) return normal(0, 1);
  if (dtype == DType::boolean) return integers(0, 2);
  return lowest(dtype) == 0 ? integers(0, 16) : integers(-8, 8);
}

Tensor make_filled(DType dtype, const Shape& shape, const Fill& fill, uint64_t seed) {
  if (fill.kind == Fill::Kind::every) return with_every_value(dtype, shape, fill, seed);
  Tensor tensor = Tensor::allocate(dtype, shape);
  const bool continuous = fill.kind == Fill::Kind::normal || fill.kind == Fill::Kind::uniform;
  parallel_for(tensor.count(), 64 * block, [&](int64_t begin, int64_t end) {
    for (int64_t at = begin; at < end; at += block) {
      const uint64_t key = mix(mix(seed) + static_cast<uint64_t>(at));
      (continuous ? fill_continuous : fill_discrete)(tensor, at, std::min(block, end - at), fill,
                                                     key);
    }
  });
  return tensor;
}

}  // namespace kg
#endif
