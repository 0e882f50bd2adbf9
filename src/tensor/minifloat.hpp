// Converts the floats narrower than f32, by their row of the dtype table. Both directions are free
// of branches, so loops over them become vector code.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "tensor/dtype.hpp"

namespace kg {

[[gnu::always_inline]] inline uint32_t select_bits(bool condition, uint32_t yes, uint32_t no) {
  const uint32_t mask = -static_cast<uint32_t>(condition);
  return (yes & mask) | (no & ~mask);
}

constexpr uint32_t f32_infinity = 0x7F800000;
constexpr uint32_t f32_nan = 0x7FC00000;

template <DType dtype>
struct Minifloat {
  using Bits = std::conditional_t<(bits_of(dtype) > 8), uint16_t, uint8_t>;

  static constexpr Encoding encoding = info(dtype).encoding;
  static constexpr int mantissa_bits = info(dtype).mantissa_bits;
  static constexpr int sign_bit = bits_of(dtype) - 1;
  static constexpr int dropped_bits = 23 - mantissa_bits;
  static constexpr uint32_t magnitude_mask = (1U << sign_bit) - 1;
  static constexpr uint32_t rebias = static_cast<uint32_t>(126 + info(dtype).min_exponent) << 23;
  // What a value beyond the range becomes.
  static constexpr uint32_t overflow = encoding == Encoding::ieee
                                           ? magnitude_mask >> mantissa_bits << mantissa_bits
                                       : encoding == Encoding::nan_for_zero ? magnitude_mask + 1
                                                                            : magnitude_mask;
  static constexpr uint32_t nan = encoding == Encoding::ieee ? overflow | 1U << (mantissa_bits - 1)
                                  : has_nan(dtype)           ? overflow
                                                             : 0;
  // An f32 whose last place is our least subnormal: adding it rounds, subtracting it scales.
  static constexpr uint32_t subnormal_anchor = rebias + ((1U + dropped_bits) << 23);

  [[gnu::always_inline]] static float widen(Bits bits) {
    if constexpr (rebias == 0) return std::bit_cast<float>(uint32_t{bits} << dropped_bits);
    const uint32_t magnitude = bits & magnitude_mask;
    const float subnormal =
        std::bit_cast<float>(subnormal_anchor + magnitude) - std::bit_cast<float>(subnormal_anchor);
    uint32_t wide = select_bits(magnitude < 1U << mantissa_bits, std::bit_cast<uint32_t>(subnormal),
                                (magnitude << dropped_bits) + rebias);
    if constexpr (encoding == Encoding::nan_for_zero) {
      wide |= select_bits(bits == nan, f32_nan, 0);
    } else if constexpr (has_nan(dtype)) {
      wide |= select_bits(magnitude >= overflow, f32_infinity, 0);
    }
    return std::bit_cast<float>(wide | uint32_t{bits} >> sign_bit << 31);
  }

  [[gnu::always_inline]] static Bits narrow(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    const uint32_t magnitude = wide & 0x7FFFFFFF;
    const uint32_t to_even = (1U << (dropped_bits - 1)) - 1 + (magnitude >> dropped_bits & 1);
    uint32_t bits = (magnitude - rebias + to_even) >> dropped_bits;
    if constexpr (rebias != 0) {
      const float anchored =
          std::bit_cast<float>(magnitude) + std::bit_cast<float>(subnormal_anchor);
      bits = select_bits(magnitude < rebias + (1U << 23),
                         std::bit_cast<uint32_t>(anchored) - subnormal_anchor, bits);
    }
    bits = select_bits(magnitude > f32_infinity, nan, select_bits(bits > overflow, overflow, bits));
    const bool has_sign = encoding != Encoding::nan_for_zero || bits != 0;
    return static_cast<Bits>(bits | select_bits(has_sign, wide >> 31 << sign_bit, 0));
  }
};

// It is f32's exponent alone, but its least code is 2^-127 and not zero. Ties round up.
template <>
struct Minifloat<DType::f8e8m0> {
  using Bits = uint8_t;
  static constexpr uint32_t half = 1U << 22;

  [[gnu::always_inline]] static float widen(Bits bits) {
    return std::bit_cast<float>(uint32_t{bits} << 23 |
                                select_bits(bits == 0 || bits == 0xFF, half, 0));
  }

  [[gnu::always_inline]] static Bits narrow(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    const uint32_t bits = select_bits(wide < half + half / 2, 0, (wide + half) >> 23);
    return static_cast<Bits>(select_bits(wide == 0 || wide >= f32_infinity, 0xFF, bits));
  }
};

}  // namespace kg
