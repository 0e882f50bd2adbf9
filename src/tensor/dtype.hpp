// Lists the element types. Each is one row of `all_dtypes`, from which its conversions are
// generated.
#pragma once

#include <array>
#include <cfloat>
#include <cstdint>
#include <optional>
#include <string_view>

#include "abi/kernelgate/kernel.h"

namespace kg {

// clang-format off
enum class DType : uint8_t {
  f64, f32, f16, bf16, f8e4m3, f8e5m2, f8e4m3fnuz, f8e5m2fnuz, f8e8m0, f6e2m3, f6e3m2, f4e2m1,
  i64, i32, i16, i8, i4, u64, u32, u16, u8, u4, boolean, c64, c128,
};
// clang-format on

// How bits stand for a value. The floating ones come first.
enum class Encoding : uint8_t {
  ieee,          // the top exponent holds the infinities and NaNs
  nan_on_top,    // no infinity; NaN has every exponent and mantissa bit set
  nan_for_zero,  // no infinity; NaN takes the place of minus zero
  all_finite,
  exponent,  // a power of two with no sign and no zero; NaN has every bit set
  signed_integer,
  unsigned_integer,
  truth,
  complex,  // a real part and an imaginary part
};

struct DTypeInfo {
  DType dtype;
  std::string_view name;
  int bits;
  Encoding encoding;
  int mantissa_bits;  // stored bits; this and the next two are a part's, for a complex type
  int min_exponent;   // of the least normal number
  double largest;     // finite value
  uint8_t dlpack_code;
  std::string_view npy_code;          // empty if a .npy header cannot name it
  std::string_view safetensors_name;  // likewise
  std::string_view spellings;         // others that a case may use, with spaces between them
};

// clang-format off
inline constexpr auto all_dtypes = [] {
  using enum DType;
  using enum Encoding;
  return std::to_array<DTypeInfo>({
    {f64, "f64", 64, ieee, 52, -1022, DBL_MAX, KG_FLOAT, "f8", "F64", "float64 fp64 double"},
    {f32, "f32", 32, ieee, 23, -126, FLT_MAX, KG_FLOAT, "f4", "F32", "float32 fp32 float single"},
    {f16, "f16", 16, ieee, 10, -14, 65504, KG_FLOAT, "f2", "F16", "float16 fp16 half"},
    {bf16, "bf16", 16, ieee, 7, -126, 0x1.FEp127, KG_BFLOAT, "", "BF16", "bfloat16"},
    {f8e4m3, "f8e4m3", 8, nan_on_top, 3, -6, 448, KG_FLOAT8_E4M3, "", "F8_E4M3",
     "float8_e4m3fn float8_e4m3 f8_e4m3 fp8_e4m3 fp8e4m3 f8e4m3fn e4m3"},
    {f8e5m2, "f8e5m2", 8, ieee, 2, -14, 57344, KG_FLOAT8_E5M2, "f1", "F8_E5M2",
     "float8_e5m2 f8_e5m2 fp8_e5m2 fp8e5m2 e5m2"},
    {f8e4m3fnuz, "f8e4m3fnuz", 8, nan_for_zero, 3, -7, 240, KG_FLOAT8_E4M3FNUZ, "", "F8_E4M3FNUZ",
     "float8_e4m3fnuz e4m3fnuz"},
    {f8e5m2fnuz, "f8e5m2fnuz", 8, nan_for_zero, 2, -15, 57344, KG_FLOAT8_E5M2FNUZ, "",
     "F8_E5M2FNUZ", "float8_e5m2fnuz e5m2fnuz"},
    {f8e8m0, "f8e8m0", 8, exponent, 0, -127, 0x1p127, KG_FLOAT8_E8M0, "", "F8_E8M0",
     "float8_e8m0fnu f8e8m0fnu e8m0 ue8m0"},
    {f6e2m3, "f6e2m3", 6, all_finite, 3, 0, 7.5, KG_FLOAT6_E2M3, "", "F6_E2M3",
     "float6_e2m3fn f6e2m3fn e2m3"},
    {f6e3m2, "f6e3m2", 6, all_finite, 2, -2, 28, KG_FLOAT6_E3M2, "", "F6_E3M2",
     "float6_e3m2fn f6e3m2fn e3m2"},
    {f4e2m1, "f4e2m1", 4, all_finite, 1, 0, 6, KG_FLOAT4_E2M1, "", "F4",
     "float4_e2m1fn float4_e2m1fn_x2 f4e2m1fn fp4 e2m1"},
    {i64, "i64", 64, signed_integer, 0, 0, 0x1p63, KG_INT, "i8", "I64", "int64 long"},
    {i32, "i32", 32, signed_integer, 0, 0, INT32_MAX, KG_INT, "i4", "I32", "int32 int"},
    {i16, "i16", 16, signed_integer, 0, 0, INT16_MAX, KG_INT, "i2", "I16", "int16 short"},
    {i8, "i8", 8, signed_integer, 0, 0, INT8_MAX, KG_INT, "i1", "I8", "int8"},
    {i4, "i4", 4, signed_integer, 0, 0, 7, KG_INT, "", "", "int4"},
    {u64, "u64", 64, unsigned_integer, 0, 0, 0x1p64, KG_UINT, "u8", "U64", "uint64"},
    {u32, "u32", 32, unsigned_integer, 0, 0, UINT32_MAX, KG_UINT, "u4", "U32", "uint32"},
    {u16, "u16", 16, unsigned_integer, 0, 0, UINT16_MAX, KG_UINT, "u2", "U16", "uint16"},
    {u8, "u8", 8, unsigned_integer, 0, 0, UINT8_MAX, KG_UINT, "u1", "U8", "uint8"},
    {u4, "u4", 4, unsigned_integer, 0, 0, 15, KG_UINT, "", "", "uint4"},
    {boolean, "bool", 8, truth, 0, 0, 1, KG_BOOL, "b1", "BOOL", "bool_"},
    {c64, "c64", 64, complex, 23, -126, FLT_MAX, KG_COMPLEX, "c8", "C64", "complex64 cfloat"},
    {c128, "c128", 128, complex, 52, -1022, DBL_MAX, KG_COMPLEX, "c16", "", "complex128 cdouble"},
  });
}();
// clang-format on

constexpr const DTypeInfo& info(DType dtype) { return all_dtypes[static_cast<size_t>(dtype)]; }
constexpr std::string_view name_of(DType dtype) { return info(dtype).name; }
constexpr int bits_of(DType dtype) { return info(dtype).bits; }

// Real, as opposed to complex.
constexpr bool is_floating(DType dtype) { return info(dtype).encoding <= Encoding::exponent; }
constexpr bool is_complex(DType dtype) { return info(dtype).encoding == Encoding::complex; }
constexpr bool is_integer(DType dtype) {
  return info(dtype).encoding == Encoding::signed_integer ||
         info(dtype).encoding == Encoding::unsigned_integer;
}
constexpr bool has_infinity(DType dtype) { return info(dtype).encoding == Encoding::ieee; }
constexpr bool has_nan(DType dtype) {
  return is_floating(dtype) && info(dtype).encoding != Encoding::all_finite;
}
// The dtype of a complex one's parts, and any other itself.
constexpr DType part_type(DType dtype) {
  return dtype == DType::c64 ? DType::f32 : dtype == DType::c128 ? DType::f64 : dtype;
}

// Its elements share bytes, the first in the lowest bits, as in DLPack and PyTorch.
constexpr bool is_packed(DType dtype) { return bits_of(dtype) < 8; }
// What this many elements in a row take.
constexpr int64_t bytes_for(DType dtype, int64_t count) { return (count * bits_of(dtype) + 7) / 8; }
// What one element takes when it is unpacked, as a code.
constexpr int64_t code_bytes(DType dtype) { return bytes_for(dtype, 1); }
constexpr int64_t most_code_bytes = code_bytes(DType::c128);

// The largest relative error of rounding to nearest: 2^-8 for bf16, 0 for integers.
double roundoff(DType dtype);

// Half the least subnormal: the largest absolute error of rounding a tiny value.
double underflow(DType dtype);

// The gap between the dtype's numbers at the size of `value`, its ULP; 1 for integers.
double last_place(DType dtype, double value);
// The least finite value.
double lowest(DType dtype);

// Our names, and NumPy's, PyTorch's and JAX's, in any letter case.
std::optional<DType> parse_dtype(std::string_view text);

}  // namespace kg
