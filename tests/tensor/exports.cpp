#include "abi/kernelgate/kernel.h"
#include "tensor/convert.hpp"
#include "tensor/difference.hpp"

namespace {

kg::DType dtype_named(const char* name) { return kg::parse_dtype(name).value(); }

}  // namespace

KG_EXPORT void decode_float32(const char* dtype, const std::byte* from, float* to, size_t count) {
  kg::decode(dtype_named(dtype), from, std::span(to, count));
}

KG_EXPORT void decode_float64(const char* dtype, const std::byte* from, double* to, size_t count) {
  kg::decode(dtype_named(dtype), from, std::span(to, count));
}

KG_EXPORT void encode_float32(const char* dtype, const float* from, std::byte* to, size_t count) {
  kg::encode(dtype_named(dtype), std::span(from, count), to);
}

KG_EXPORT void encode_float64(const char* dtype, const double* from, std::byte* to, size_t count) {
  kg::encode(dtype_named(dtype), std::span(from, count), to);
}

// Writes allclose, relative L2, the largest difference and finiteness.
KG_EXPORT void compare(const char* dtype, std::byte* a, std::byte* b, size_t count, double rtol,
                       double atol, double* figures) {
  const auto layout = kg::Layout::dense(dtype_named(dtype), {static_cast<int64_t>(count)});
  const kg::Difference total = kg::compare({layout, a}, {layout, b}, {rtol, atol}, 16).total;
  figures[0] = static_cast<double>(total.allclose);
  figures[1] = total.relative_l2();
  figures[2] = total.max_abs;
  figures[3] = static_cast<double>(total.finite);
}
