#include "tensor/dtype.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "base/text.hpp"

namespace kg {

static_assert(std::ranges::is_sorted(all_dtypes, {}, &DTypeInfo::dtype) &&
              all_dtypes.size() == static_cast<size_t>(all_dtypes.back().dtype) + 1);

double roundoff(DType dtype) {
  return is_floating(part_type(dtype)) ? std::ldexp(1.0, -info(dtype).mantissa_bits - 1) : 0;
}

double underflow(DType dtype) { return std::ldexp(roundoff(dtype), info(dtype).min_exponent); }

double last_place(DType dtype, double value) {
  if (!is_floating(part_type(dtype))) return 1;
  const DTypeInfo& type = info(dtype);
  const int exponent = std::ilogb(std::min(std::abs(value), type.largest));
  return std::ldexp(1.0, std::max(exponent, type.min_exponent) - type.mantissa_bits);
}

double lowest(DType dtype) {
  const DTypeInfo& type = info(dtype);
  if (type.encoding == Encoding::unsigned_integer || dtype == DType::boolean) return 0;
  if (type.encoding == Encoding::exponent) return std::ldexp(1.0, type.min_exponent);
  return -type.largest - (is_integer(dtype) ? 1 : 0);
}

std::optional<DType> parse_dtype(std::string_view text) {
  const std::string lowered = lowercase(trim(text));
  std::string_view name = lowered;
  for (const std::string_view prefix :
       {"torch.", "jax.", "numpy.", "np.", "jnp.", "ml_dtypes.", "tl."}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  for (const DTypeInfo& known : all_dtypes) {
    if (known.name == name) return known.dtype;
  }
  for (const DTypeInfo& known : all_dtypes) {
    if (std::ranges::count(split(known.spellings, ' '), name) > 0) return known.dtype;
  }
  return std::nullopt;
}

}  // namespace kg
