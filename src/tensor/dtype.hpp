#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace kg {

enum class DType : uint8_t { f64, f32, f16, bf16, f8e4m3, f8e5m2, i64, i32, i8, u8, boolean };

struct DTypeInfo {
  DType dtype;
  std::string_view name;
  int bytes;
  uint8_t dlpack_code;
  int mantissa_bits;  // stored bits; 0 for integers
  int min_exponent;   // of the least normal number
  double largest;     // finite value
};

extern const std::array<DTypeInfo, 11> all_dtypes;

inline const DTypeInfo& info(DType dtype) { return all_dtypes[static_cast<size_t>(dtype)]; }
inline std::string_view name_of(DType dtype) { return info(dtype).name; }
inline int64_t size_of(DType dtype) { return info(dtype).bytes; }
inline bool is_floating(DType dtype) { return info(dtype).mantissa_bits > 0; }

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
