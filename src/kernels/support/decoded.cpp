#include "kernels/support/decoded.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string>

#include "kernels/support/errors.hpp"
#include "kernels/support/formats.hpp"
#include "kernels/support/view.hpp"

namespace kg::kernels {
namespace {

using Index = std::array<int64_t, View::max_rank>;

const kg_tensor* part_of(const kg_call* call, const char* name, const char* suffix) {
  return call->tensor(call, (std::string(name) + suffix).c_str());
}

bool is_beyond_view(const kg_tensor& tensor) {
  return tensor.dtype.bits < 8 || tensor.dtype.code == KG_FLOAT8_E8M0;
}

double value_of(const kg_tensor& tensor, unsigned code) {
  switch (tensor.dtype.code) {
    case KG_INT:
      return code < 8 ? code : code - 16.0;
    case KG_FLOAT8_E8M0:
      return code == 255 ? NAN : std::ldexp(1.0, static_cast<int>(code) - 127);
    case KG_FLOAT6_E2M3:
      return small_float(code, 6, 3, 1);
    case KG_FLOAT6_E3M2:
      return small_float(code, 6, 2, 3);
    case KG_FLOAT4_E2M1:
      return small_float(code, 4, 1, 1);
    default:
      return code;
  }
}

// Calls visit(first position, length, index) for each run along the last axis.
template <class Visit>
void for_each_row(const kg_tensor& tensor, int64_t count, Visit visit) {
  Index index{};
  const int64_t width = tensor.ndim > 0 ? tensor.shape[tensor.ndim - 1] : 1;
  for (int64_t position = 0; position < count; position += width) {
    visit(position, width, index);
    for (int axis = tensor.ndim - 2; axis >= 0 && ++index[axis] == tensor.shape[axis]; --axis)
      index[axis] = 0;
  }
}

template <class T>
std::vector<T> plain_values(const kg_tensor& tensor) {
  if (!is_beyond_view(tensor)) return View(tensor).values<T>();
  if (tensor.device.type != KG_DEVICE_CPU || tensor.ndim > View::max_rank) throw Unsupported{};
  std::array<T, 256> table{};
  for (unsigned code = 0; code < 1U << tensor.dtype.bits; ++code)
    table[code] = static_cast<T>(value_of(tensor, code));
  int64_t count = 1;
  for (int axis = 0; axis < tensor.ndim; ++axis) count *= tensor.shape[axis];
  std::vector<T> values(count);
  const int64_t step = tensor.ndim > 0 ? tensor.strides[tensor.ndim - 1] : 0;
  for_each_row(tensor, count, [&](int64_t position, int64_t width, const Index& index) {
    int64_t offset = 0;
    for (int axis = 0; axis < tensor.ndim; ++axis) offset += index[axis] * tensor.strides[axis];
    for (int64_t i = 0; i < width; ++i)
      values[position + i] = table[kg_code(&tensor, offset + i * step)];
  });
  return values;
}

// Finds a block's scale among all of them in row-major order.
class ScalePlaces {
 public:
  ScalePlaces(const kg_call* call, const char* name, const kg_tensor& codes)
      : scales_(*part_of(call, name, "_scales")), last_(codes.ndim - 1) {
    const auto text = [&](const char* suffix) {
      return call->text(call, (std::string(name) + suffix).c_str(), "");
    };
    is_swizzled_ = text("_layout") == std::string("swizzled");
    const char* lengths = text("_block");
    for (int axis = 0; axis <= last_; ++axis) {
      char* end = nullptr;
      block_[axis] = std::max(std::strtoll(lengths, &end, 10), 1LL);
      lengths = *end == 'x' ? end + 1 : end;
    }
    is_turned_ = is_swizzled_ && block_[last_] == 1 && block_[last_ - 1] > 1;
  }

  int64_t of(Index index) const {
    for (int axis = 0; axis <= last_; ++axis) index[axis] /= block_[axis];
    int64_t place = 0;
    for (int axis = 0; axis <= last_ - (is_swizzled_ ? 2 : 0); ++axis)
      place = place * scales_.shape[axis] + index[axis];
    if (!is_swizzled_) return place;
    const int64_t row = index[is_turned_ ? last_ : last_ - 1];
    const int64_t column = index[is_turned_ ? last_ - 1 : last_];
    const int64_t tile =
        (place * scales_.shape[last_ - 1] + row) / 128 * (scales_.shape[last_] / 4) + column / 4;
    return tile * 512 + row % 32 * 16 + row / 32 % 4 * 4 + column % 4;
  }

  // Along the last axis.
  int64_t run() const { return last_ < 0 ? 1 : block_[last_]; }

 private:
  const kg_tensor& scales_;
  int last_;
  Index block_{};
  bool is_swizzled_;
  bool is_turned_;
};

}  // namespace

bool needs_decoding(const kg_call* call, const char* name) {
  return is_beyond_view(*call->tensor(call, name)) || part_of(call, name, "_scales") != nullptr;
}

template <class T>
std::vector<T> decoded(const kg_call* call, const char* name) {
  const kg_tensor& codes = *call->tensor(call, name);
  std::vector<T> values = plain_values<T>(codes);
  if (part_of(call, name, "_scales") == nullptr) return values;
  const auto part = [&](const char* suffix, size_t count, double absent) {
    const kg_tensor* found = part_of(call, name, suffix);
    return found != nullptr ? plain_values<double>(*found) : std::vector(count, absent);
  };
  const std::vector<double> scales = part("_scales", 0, 0);
  const std::vector<double> zeros = part("_zeros", scales.size(), 0);
  const double global_scale = part("_global_scale", 1, 1).at(0);
  const ScalePlaces places(call, name, codes);
  for_each_row(codes, std::ssize(values), [&](int64_t position, int64_t width, Index index) {
    for (int64_t first = 0; first < width; first += places.run()) {
      index[std::max(codes.ndim - 1, 0)] = first;
      const int64_t place = places.of(index);
      for (int64_t i = position + first; i < position + std::min(first + places.run(), width); ++i)
        values[i] = static_cast<T>((values[i] - zeros[place]) * scales[place] * global_scale);
    }
  });
  return values;
}

template std::vector<float> decoded(const kg_call*, const char*);
template std::vector<double> decoded(const kg_call*, const char*);

}  // namespace kg::kernels
