#include "tensor/convert.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <tuple>
#include <utility>

#include "tensor/minifloat.hpp"
#include "tensor/simd_targets.hpp"

#ifndef KERNELGATE_CONVERT_DISPATCH  // Highway includes this file once for each target
#define KERNELGATE_CONVERT_DISPATCH
namespace kg {

constexpr bool is_minifloat(DType dtype) { return is_floating(dtype) && bits_of(dtype) < 32; }

// Calls visit with the dtype as a constant.
template <typename Visit>
[[gnu::always_inline]] inline void with_constant(DType dtype, Visit visit) {
  [&]<size_t... rows>(std::index_sequence<rows...>) {
    ((dtype == all_dtypes[rows].dtype
          ? visit(std::integral_constant<DType, all_dtypes[rows].dtype>())
          : void()),
     ...);
  }
  (std::make_index_sequence<all_dtypes.size()>());
}

}  // namespace kg
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/convert.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace kg::HWY_NAMESPACE {

template <typename Format>
void widen_all(const std::byte* HWY_RESTRICT from, float* HWY_RESTRICT to, size_t count) {
  const auto* bits = reinterpret_cast<const typename Format::Bits*>(from);
  for (size_t i = 0; i < count; ++i) to[i] = Format::widen(bits[i]);
}

template <typename Format>
void narrow_all(const float* HWY_RESTRICT from, std::byte* HWY_RESTRICT to, size_t count) {
  auto* bits = reinterpret_cast<typename Format::Bits*>(to);
  for (size_t i = 0; i < count; ++i) bits[i] = Format::narrow(from[i]);
}

void widen_floats(DType dtype, const std::byte* from, float* to, size_t count) {
  with_constant(dtype, [&](auto type) {
    if constexpr (is_minifloat(type)) widen_all<Minifloat<type>>(from, to, count);
  });
}

void narrow_floats(DType dtype, const float* from, std::byte* to, size_t count) {
  with_constant(dtype, [&](auto type) {
    if constexpr (is_minifloat(type)) narrow_all<Minifloat<type>>(from, to, count);
  });
}

}  // namespace kg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kg {

HWY_EXPORT(widen_floats);
HWY_EXPORT(narrow_floats);

namespace {

constexpr size_t block = 1024;

// The C++ type that holds one code of a dtype that is no minifloat, or one part of it.
template <DType dtype>
auto native_type() {
  constexpr int64_t bytes = code_bytes(part_type(dtype));
  using Signed = std::tuple_element_t<std::countr_zero(static_cast<unsigned>(bytes)),
                                      std::tuple<int8_t, int16_t, int32_t, int64_t>>;
  if constexpr (is_floating(part_type(dtype))) {
    return std::conditional_t<bytes == 4, float, double>();
  } else {
    return std::conditional_t<info(dtype).encoding == Encoding::signed_integer, Signed,
                              std::make_unsigned_t<Signed>>();
  }
}

template <DType dtype, typename Native = decltype(native_type<dtype>())>
Native to_native(double value) {
  if constexpr (dtype == DType::boolean) {
    return value != 0 ? 1 : 0;
  } else if constexpr (is_integer(dtype)) {
    constexpr int unused_bits = 8 * sizeof(Native) - bits_of(dtype);
    constexpr Native least = std::numeric_limits<Native>::min() >> unused_bits;
    constexpr Native most = std::numeric_limits<Native>::max() >> unused_bits;
    const Native whole = std::isnan(value)                     ? 0
                         : value <= static_cast<double>(least) ? least
                         : value >= static_cast<double>(most)  ? most
                                                               : static_cast<Native>(value);
    return is_packed(dtype) ? static_cast<Native>(whole & 0xFF >> unused_bits) : whole;
  } else {
    return static_cast<Native>(value);
  }
}

template <typename Wide>
void decode_native(DType dtype, const std::byte* from, std::span<Wide> to) {
  with_constant(dtype, [&](auto type) {
    if constexpr (!is_minifloat(type)) {
      using Native = decltype(native_type<type>());
      const auto* codes = reinterpret_cast<const Native*>(from);
      for (size_t i = 0; i < to.size(); ++i) {
        Native code = codes[is_complex(type) ? 2 * i : i];
        if constexpr (type == DType::i4) code = static_cast<Native>(((code & 15) ^ 8) - 8);
        to[i] = static_cast<Wide>(code);
      }
    }
  });
}

template <typename Wide>
void encode_native(DType dtype, std::span<const Wide> from, std::byte* to) {
  with_constant(dtype, [&](auto type) {
    if constexpr (!is_minifloat(type)) {
      auto* codes = reinterpret_cast<decltype(native_type<type>())*>(to);
      for (const Wide value : from) {
        *codes++ = to_native<type>(value);
        if constexpr (is_complex(type)) *codes++ = 0;
      }
    }
  });
}

// An odd last bit marks an inexact value, so that rounding again gives what one rounding would.
float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  auto bits = std::bit_cast<uint32_t>(nearest);
  bits -= static_cast<uint32_t>(std::abs(nearest) > std::abs(value));
  return std::bit_cast<float>(bits | static_cast<uint32_t>(nearest != value));
}

}  // namespace

bool fits_float(DType dtype) { return dtype == DType::f32 || bits_of(dtype) < 32; }

void decode(DType dtype, const std::byte* from, std::span<float> to) {
  if (!is_minifloat(dtype)) return decode_native(dtype, from, to);
  HWY_DYNAMIC_DISPATCH(widen_floats)(dtype, from, to.data(), to.size());
}

void encode(DType dtype, std::span<const float> from, std::byte* to) {
  if (!is_minifloat(dtype)) return encode_native(dtype, from, to);
  HWY_DYNAMIC_DISPATCH(narrow_floats)(dtype, from.data(), to, from.size());
}

void decode(DType dtype, const std::byte* from, std::span<double> to) {
  if (!is_minifloat(dtype)) return decode_native(dtype, from, to);
  std::array<float, block> floats;
  for (size_t at = 0; at < to.size(); at += block) {
    const std::span part(floats.data(), std::min(block, to.size() - at));
    decode(dtype, from + at * code_bytes(dtype), part);
    std::ranges::copy(part, &to[at]);
  }
}

void encode(DType dtype, std::span<const double> from, std::byte* to) {
  if (!is_minifloat(dtype)) return encode_native(dtype, from, to);
  std::array<float, block> floats;
  for (size_t at = 0; at < from.size(); at += block) {
    const auto part = from.subspan(at, std::min(block, from.size() - at));
    std::ranges::transform(part, floats.begin(), round_to_odd);
    encode(dtype, std::span<const float>(floats.data(), part.size()), to + at * code_bytes(dtype));
  }
}

void round_to(DType dtype, std::span<double> values) {
  alignas(double) std::array<std::byte, block * most_code_bytes> stored;
  for (size_t at = 0; at < values.size(); at += block) {
    const auto part = values.subspan(at, std::min(block, values.size() - at));
    encode(dtype, part, stored.data());
    decode(dtype, stored.data(), part);
  }
}

}  // namespace kg
#endif
