#include "tensor/convert.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "tensor/minifloat.hpp"
#include "tensor/simd_targets.hpp"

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
  if (dtype == DType::f16) widen_all<F16>(from, to, count);
  if (dtype == DType::bf16) widen_all<BF16>(from, to, count);
  if (dtype == DType::f8e4m3) widen_all<F8E4M3>(from, to, count);
  if (dtype == DType::f8e5m2) widen_all<F8E5M2>(from, to, count);
}

void narrow_floats(DType dtype, const float* from, std::byte* to, size_t count) {
  if (dtype == DType::f16) narrow_all<F16>(from, to, count);
  if (dtype == DType::bf16) narrow_all<BF16>(from, to, count);
  if (dtype == DType::f8e4m3) narrow_all<F8E4M3>(from, to, count);
  if (dtype == DType::f8e5m2) narrow_all<F8E5M2>(from, to, count);
}

}  // namespace kg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kg {

HWY_EXPORT(widen_floats);
HWY_EXPORT(narrow_floats);

namespace {

constexpr size_t block = 1024;

bool is_minifloat(DType dtype) { return is_floating(dtype) && size_of(dtype) < 4; }

// Calls visit(T{}) with the C++ type of a dtype that has one.
template <typename Visit>
void with_native_type(DType dtype, Visit visit) {
  if (dtype == DType::f64) visit(double{});
  if (dtype == DType::f32) visit(float{});
  if (dtype == DType::i64) visit(int64_t{});
  if (dtype == DType::i32) visit(int32_t{});
  if (dtype == DType::i8) visit(int8_t{});
  if (dtype == DType::u8 || dtype == DType::boolean) visit(uint8_t{});
}

template <typename To>
To saturate(double value) {
  if constexpr (std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<double>(Limits::min())) return Limits::min();
    if (value >= static_cast<double>(Limits::max())) return Limits::max();
  }
  return static_cast<To>(value);
}

template <typename Wide>
void decode_native(DType dtype, const std::byte* from, std::span<Wide> to) {
  with_native_type(dtype, [&]<typename T>(T) {
    std::copy_n(reinterpret_cast<const T*>(from), to.size(), to.begin());
  });
}

template <typename Wide>
void encode_native(DType dtype, std::span<const Wide> from, std::byte* to) {
  if (dtype == DType::boolean) {
    std::ranges::transform(from, to, [](Wide value) { return std::byte{value != 0}; });
    return;
  }
  with_native_type(dtype, [&]<typename T>(T) {
    std::ranges::transform(from, reinterpret_cast<T*>(to), [](Wide x) { return saturate<T>(x); });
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

bool fits_float(DType dtype) { return dtype == DType::f32 || size_of(dtype) < 4; }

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
    decode(dtype, from + at * size_of(dtype), part);
    std::ranges::copy(part, &to[at]);
  }
}

void encode(DType dtype, std::span<const double> from, std::byte* to) {
  if (!is_minifloat(dtype)) return encode_native(dtype, from, to);
  std::array<float, block> floats;
  for (size_t at = 0; at < from.size(); at += block) {
    const auto part = from.subspan(at, std::min(block, from.size() - at));
    std::ranges::transform(part, floats.begin(), round_to_odd);
    encode(dtype, std::span<const float>(floats.data(), part.size()), to + at * size_of(dtype));
  }
}

void round_to(DType dtype, std::span<double> values) {
  alignas(double) std::array<std::byte, block * sizeof(double)> stored;
  for (size_t at = 0; at < values.size(); at += block) {
    const auto part = values.subspan(at, std::min(block, values.size() - at));
    encode(dtype, part, stored.data());
    decode(dtype, stored.data(), part);
  }
}

}  // namespace kg
#endif
