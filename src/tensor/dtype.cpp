#include "tensor/dtype.hpp"

#include <cfloat>
#include <cmath>
#include <string>
#include <utility>

#include "abi/kernelgate/kernel.h"
#include "base/text.hpp"

namespace kg {

const std::array<DTypeInfo, 11> all_dtypes{{
    {DType::f64, "f64", 8, KG_FLOAT, 52, -1022, DBL_MAX},
    {DType::f32, "f32", 4, KG_FLOAT, 23, -126, FLT_MAX},
    {DType::f16, "f16", 2, KG_FLOAT, 10, -14, 65504},
    {DType::bf16, "bf16", 2, KG_BFLOAT, 7, -126, 0x1.FEp127},
    {DType::f8e4m3, "f8e4m3", 1, KG_FLOAT8_E4M3, 3, -6, 448},
    {DType::f8e5m2, "f8e5m2", 1, KG_FLOAT8_E5M2, 2, -14, 57344},
    {DType::i64, "i64", 8, KG_INT, 0, 0, 0x1p63},
    {DType::i32, "i32", 4, KG_INT, 0, 0, INT32_MAX},
    {DType::i8, "i8", 1, KG_INT, 0, 0, INT8_MAX},
    {DType::u8, "u8", 1, KG_UINT, 0, 0, UINT8_MAX},
    {DType::boolean, "bool", 1, KG_BOOL, 0, 0, 1},
}};

double roundoff(DType dtype) {
  return is_floating(dtype) ? std::ldexp(1.0, -info(dtype).mantissa_bits - 1) : 0;
}

double underflow(DType dtype) { return std::ldexp(roundoff(dtype), info(dtype).min_exponent); }

double last_place(DType dtype, double value) {
  if (!is_floating(dtype)) return 1;
  const DTypeInfo& type = info(dtype);
  const int exponent = std::ilogb(std::min(std::abs(value), type.largest));
  return std::ldexp(1.0, std::max(exponent, type.min_exponent) - type.mantissa_bits);
}

double lowest(DType dtype) {
  if (dtype == DType::u8 || dtype == DType::boolean) return 0;
  return -info(dtype).largest - (is_floating(dtype) ? 0 : 1);
}

std::optional<DType> parse_dtype(std::string_view text) {
  using enum DType;
  constexpr auto spellings = std::to_array<std::pair<std::string_view, DType>>({
      {"float64", f64},
      {"fp64", f64},
      {"double", f64},
      {"float32", f32},
      {"fp32", f32},
      {"float", f32},
      {"single", f32},
      {"float16", f16},
      {"fp16", f16},
      {"half", f16},
      {"bfloat16", bf16},
      {"float8_e4m3fn", f8e4m3},
      {"float8_e4m3", f8e4m3},
      {"f8_e4m3", f8e4m3},
      {"fp8_e4m3", f8e4m3},
      {"fp8e4m3", f8e4m3},
      {"f8e4m3fn", f8e4m3},
      {"e4m3", f8e4m3},
      {"float8_e5m2", f8e5m2},
      {"f8_e5m2", f8e5m2},
      {"fp8_e5m2", f8e5m2},
      {"fp8e5m2", f8e5m2},
      {"e5m2", f8e5m2},
      {"int64", i64},
      {"long", i64},
      {"int32", i32},
      {"int", i32},
      {"int8", i8},
      {"uint8", u8},
      {"bool_", boolean},
  });
  const std::string lowered = lowercase(trim(text));
  std::string_view name = lowered;
  for (const std::string_view prefix :
       {"torch.", "jax.", "numpy.", "np.", "jnp.", "ml_dtypes.", "tl."}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  for (const DTypeInfo& known : all_dtypes) {
    if (known.name == name) return known.dtype;
  }
  for (const auto& [spelling, dtype] : spellings) {
    if (spelling == name) return dtype;
  }
  return std::nullopt;
}

}  // namespace kg
