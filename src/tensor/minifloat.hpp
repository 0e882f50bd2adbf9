#pragma once

#include <bit>
#include <cstdint>

namespace kg {

// A binary float narrower than f32. Both directions are free of branches, so loops over them
// become vector code.
template <typename Storage, int mantissa_bits, bool has_infinity = true>
struct Minifloat {
  using Bits = Storage;

  static constexpr int sign_bit = 8 * sizeof(Bits) - 1;
  static constexpr int bias = (1 << (sign_bit - mantissa_bits - 1)) - 1;
  static constexpr int dropped_bits = 23 - mantissa_bits;
  static constexpr uint32_t magnitude_mask = (1U << sign_bit) - 1;
  static constexpr uint32_t rebias = static_cast<uint32_t>(127 - bias) << 23;
  static constexpr uint32_t overflow =
      has_infinity ? magnitude_mask >> mantissa_bits << mantissa_bits : magnitude_mask;
  static constexpr uint32_t quiet_nan = overflow | 1U << (mantissa_bits - 1);
  static constexpr uint32_t f32_infinity = 0x7F800000;
  // An f32 whose last place is our least subnormal: adding it rounds, subtracting it scales.
  static constexpr uint32_t subnormal_anchor = rebias + ((1U + dropped_bits) << 23);

  [[gnu::always_inline]] static uint32_t select(bool condition, uint32_t yes, uint32_t no) {
    const uint32_t mask = -static_cast<uint32_t>(condition);
    return (yes & mask) | (no & ~mask);
  }

  [[gnu::always_inline]] static float widen(Bits bits) {
    if constexpr (rebias == 0) return std::bit_cast<float>(uint32_t{bits} << dropped_bits);
    const uint32_t magnitude = bits & magnitude_mask;
    const float subnormal =
        std::bit_cast<float>(subnormal_anchor + magnitude) - std::bit_cast<float>(subnormal_anchor);
    uint32_t wide = select(magnitude < 1U << mantissa_bits, std::bit_cast<uint32_t>(subnormal),
                           (magnitude << dropped_bits) + rebias);
    wide |= select(magnitude >= overflow, f32_infinity, 0);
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
      bits = select(magnitude < rebias + (1U << 23),
                    std::bit_cast<uint32_t>(anchored) - subnormal_anchor, bits);
    }
    bits = select(magnitude > f32_infinity, quiet_nan, select(bits > overflow, overflow, bits));
    return static_cast<Bits>(bits | wide >> 31 << sign_bit);
  }
};

using F16 = Minifloat<uint16_t, 10>;
using BF16 = Minifloat<uint16_t, 7>;
using F8E4M3 = Minifloat<uint8_t, 3, false>;
using F8E5M2 = Minifloat<uint8_t, 2>;

}  // namespace kg
