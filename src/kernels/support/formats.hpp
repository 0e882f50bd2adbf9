// Converts between float and each stored dtype for the builtins. It is apart from src/tensor on
// purpose, so that a fault in one shows against the other.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

// Each format has a stored type, Bits, and converts it with decode and encode. Encoding rounds to
// nearest, ties to even.
namespace kg::kernels {

// Narrows so that a second rounding, to 22 bits or fewer, equals rounding `value` directly.
inline float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || std::isnan(value)) return nearest;
  const uint32_t overshot = std::abs(nearest) > std::abs(value) ? 1 : 0;
  return std::bit_cast<float>((std::bit_cast<uint32_t>(nearest) - overshot) | 1);
}

template <class Stored>
struct Native {
  using Bits = Stored;

  static Stored decode(Bits bits) { return bits; }
  template <class T>
  static Bits encode(T value) {
    if constexpr (std::is_integral_v<Stored>) {
      using Limits = std::numeric_limits<Stored>;
      if (value >= static_cast<T>(Limits::max())) return Limits::max();
      if (!(value > static_cast<T>(Limits::min()))) return Limits::min();
      value = std::nearbyint(value);
    }
    return static_cast<Stored>(value);
  }
};

struct BFloat16 {
  using Bits = uint16_t;

  static float decode(Bits bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }
  static Bits encode(double value) { return encode(round_to_odd(value)); }
  static Bits encode(float value) {
    const auto bits = std::bit_cast<uint32_t>(value);
    const uint32_t rounded = bits + 0x7FFF + ((bits >> 16) & 1);
    return (std::isnan(value) ? bits | 0x400000 : rounded) >> 16;
  }
};

// A format with fewer exponent bits than f32. One without infinity overflows to NaN.
template <class Stored, int mantissa_bits, bool has_infinity>
class Minifloat {
 public:
  using Bits = Stored;

  static float decode(Bits bits) {
    const int32_t magnitude = bits & nan;
    const int32_t widened = magnitude << dropped_bits;
    const auto subnormal = std::bit_cast<int32_t>(static_cast<float>(magnitude) * least_subnormal);
    const int32_t finite = magnitude < (1 << mantissa_bits) ? subnormal : widened + rebias;
    const int32_t result = magnitude >= overflow ? widened | f32_infinity : finite;
    return std::bit_cast<float>(result | ((bits & sign_bit) << sign_shift));
  }
  static Bits encode(double value) { return encode(round_to_odd(value)); }
  static Bits encode(float value) {
    const int32_t magnitude = std::min(std::bit_cast<int32_t>(std::abs(value)), f32_infinity);
    const int32_t half = (1 << (dropped_bits - 1)) - 1 + ((magnitude >> dropped_bits) & 1);
    const int32_t normal = std::min((magnitude - rebias + half) >> dropped_bits, overflow);
    // Adding a number whose last place is the least subnormal does the rounding.
    constexpr float aligner = least_subnormal * 0x1p23F;
    const int32_t subnormal =
        std::bit_cast<int32_t>(std::abs(value) + aligner) - std::bit_cast<int32_t>(aligner);
    const int32_t number = magnitude < rebias + (1 << 23) ? subnormal : normal;
    return (std::isnan(value) ? nan : number) | (std::signbit(value) ? sign_bit : 0);
  }

 private:
  static constexpr int width = 8 * sizeof(Stored);
  static constexpr int sign_shift = 32 - width;
  static constexpr int dropped_bits = 23 - mantissa_bits;
  static constexpr int bias = (1 << (width - mantissa_bits - 2)) - 1;
  static constexpr int32_t rebias = (127 - bias) << 23;
  static constexpr int32_t f32_infinity = 0x7F800000;
  static constexpr int32_t sign_bit = 1 << (width - 1);
  static constexpr int32_t nan = sign_bit - 1;
  static constexpr int32_t overflow = has_infinity ? sign_bit - (1 << mantissa_bits) : nan;
  static constexpr float least_subnormal = 1.0F / (1 << (bias - 1 + mantissa_bits));
};

// The value of a sign, an exponent and a mantissa, for a format in which these are all numbers.
inline float small_float(unsigned code, int width, int mantissa_bits, int bias) {
  const unsigned unit = 1U << mantissa_bits;
  const auto exponent = static_cast<int>(code % (1U << (width - 1)) / unit);
  const auto digits = static_cast<float>(code % unit + (exponent > 0 ? unit : 0));
  return std::ldexp(code >> (width - 1) != 0 ? -digits : digits,
                    std::max(exponent, 1) - bias - mantissa_bits);
}

// An 8-bit format that has NaN in place of minus zero, and overflows to it.
template <int mantissa_bits>
struct Fnuz {
  using Bits = uint8_t;
  static constexpr int bias = 1 << (6 - mantissa_bits);
  static constexpr Bits nan = 0x80;

  static float decode(Bits bits) {
    return bits == nan ? NAN : small_float(bits, 8, mantissa_bits, bias);
  }
  static Bits encode(double value) {
    if (!std::isfinite(value)) return nan;
    const int exponent = std::max(std::ilogb(value), 1 - bias);
    const double code = std::ldexp(exponent + bias - 1, mantissa_bits) +
                        std::nearbyint(std::ldexp(std::abs(value), mantissa_bits - exponent));
    if (code >= nan) return nan;
    return static_cast<Bits>(code + (value < 0 && code > 0 ? nan : 0));
  }
};

using Float16 = Minifloat<uint16_t, 10, true>;
using Float8E5M2 = Minifloat<uint8_t, 2, true>;
using Float8E4M3 = Minifloat<uint8_t, 3, false>;

}  // namespace kg::kernels
