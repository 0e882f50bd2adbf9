#include "kernels/support/view.hpp"

#include <algorithm>
#include <utility>

#include "kernels/support/errors.hpp"
#include "kernels/support/formats.hpp"

namespace kg::kernels {
namespace {

Format format_of(const kg_tensor& tensor) {
  struct Coded {
    int code;
    int bits;
    Format format;
  };
  using enum Format;
  constexpr auto known = std::to_array<Coded>({
      {KG_FLOAT, 32, f32},
      {KG_BFLOAT, 16, bf16},
      {KG_FLOAT, 16, f16},
      {KG_FLOAT, 64, f64},
      {KG_FLOAT8_E4M3, 8, f8e4m3},
      {KG_FLOAT8_E5M2, 8, f8e5m2},
      {KG_FLOAT8_E4M3FNUZ, 8, f8e4m3fnuz},
      {KG_FLOAT8_E5M2FNUZ, 8, f8e5m2fnuz},
      {KG_INT, 16, i16},
      {KG_UINT, 64, u64},
      {KG_UINT, 32, u32},
      {KG_UINT, 16, u16},
      {KG_INT, 64, i64},
      {KG_INT, 32, i32},
      {KG_INT, 8, i8},
      {KG_UINT, 8, u8},
      {KG_BOOL, 8, u8},
  });
  for (const auto& [code, bits, format] : known) {
    if (tensor.dtype.code == code && tensor.dtype.bits == bits) return format;
  }
  throw Unsupported{};
}

template <class Body>
void with_format(Format format, Body body) {
  switch (format) {
    case Format::f64:
      return body(Native<double>{});
    case Format::f32:
      return body(Native<float>{});
    case Format::f16:
      return body(Float16{});
    case Format::bf16:
      return body(BFloat16{});
    case Format::f8e4m3:
      return body(Float8E4M3{});
    case Format::f8e5m2:
      return body(Float8E5M2{});
    case Format::f8e4m3fnuz:
      return body(Fnuz<3>{});
    case Format::f8e5m2fnuz:
      return body(Fnuz<2>{});
    case Format::i16:
      return body(Native<int16_t>{});
    case Format::u64:
      return body(Native<uint64_t>{});
    case Format::u32:
      return body(Native<uint32_t>{});
    case Format::u16:
      return body(Native<uint16_t>{});
    case Format::i64:
      return body(Native<int64_t>{});
    case Format::i32:
      return body(Native<int32_t>{});
    case Format::i8:
      return body(Native<int8_t>{});
    case Format::u8:
      return body(Native<uint8_t>{});
  }
}

// The branch gives contiguous rows a loop of their own, which the compiler vectorises.
template <class Bits, class Body>
void for_each_element(Bits* row, int64_t count, int64_t stride, Body body) {
  if (stride == 1) {
    for (int64_t i = 0; i < count; ++i) body(row[i], i);
  } else {
    for (int64_t i = 0; i < count; ++i) body(row[i * stride], i);
  }
}

}  // namespace

View::View(const kg_tensor& tensor)
    : data_(static_cast<std::byte*>(tensor.data)),
      format_(format_of(tensor)),
      element_bytes_(tensor.dtype.bits / 8),
      rank_(tensor.ndim) {
  if (tensor.device.type != KG_DEVICE_CPU || rank_ > max_rank) throw Unsupported{};
  std::copy_n(tensor.shape, rank_, shape_.begin());
  std::copy_n(tensor.strides, rank_, strides_.begin());
}

View::View(float* data, int64_t rows, int64_t columns, int64_t pitch)
    : data_(reinterpret_cast<std::byte*>(data)),
      rank_(2),
      shape_{rows, columns},
      strides_{pitch, 1} {}

template <class T>
View View::of_copy(std::vector<T>& values, std::span<const int64_t> shape) {
  View view;
  view.data_ = reinterpret_cast<std::byte*>(values.data());
  view.format_ = sizeof(T) == 4 ? Format::f32 : Format::f64;
  view.element_bytes_ = sizeof(T);
  view.rank_ = static_cast<int>(shape.size());
  view.is_copy_ = true;
  int64_t step = 1;
  for (size_t axis = shape.size(); axis-- > 0; step *= shape[axis]) {
    view.shape_[axis] = shape[axis];
    view.strides_[axis] = step;
  }
  return view;
}

int64_t View::count() const {
  int64_t product = 1;
  for (const int64_t size : shape()) product *= size;
  return product;
}

View View::transposed() const {
  View turned = *this;
  std::swap(turned.shape_[rank_ - 2], turned.shape_[rank_ - 1]);
  std::swap(turned.strides_[rank_ - 2], turned.strides_[rank_ - 1]);
  return turned;
}

bool View::broadcasts_to(std::span<const int64_t> target) const {
  return rank_ <= std::ssize(target) &&
         std::ranges::equal(shape(), target.last(rank_),
                            [](int64_t own, int64_t wanted) { return own == 1 || own == wanted; });
}

View View::broadcast_to(std::span<const int64_t> target) const {
  View wide = *this;
  wide.rank_ = static_cast<int>(target.size());
  for (int axis = 0; axis < wide.rank_; ++axis) {
    const int own = axis - (wide.rank_ - rank_);
    wide.shape_[axis] = target[axis];
    wide.strides_[axis] = own >= 0 && shape_[own] != 1 ? strides_[own] : 0;
  }
  return wide;
}

template <class T, class Visit>
void View::pair_with(T* plain, int64_t pitch, Visit visit) const {
  const int64_t length = row_length();
  if (count() == 0) return;
  if (rank_ > 2) {
    const int64_t rows_each = count() / length / shape_[0];
    for (int64_t i = 0; i < shape_[0]; ++i) {
      (*this)[i].pair_with(plain + i * rows_each * pitch, pitch, visit);
    }
    return;
  }
  const int64_t rows = rank_ == 2 ? shape_[0] : 1;
  const int64_t step = rank_ == 0 ? 1 : strides_[rank_ - 1];
  with_format(format_, [&](auto format) {
    auto* stored = reinterpret_cast<typename decltype(format)::Bits*>(data_);
    for (int64_t row = 0; row < rows; ++row) {
      for_each_element(stored + row * strides_[0], length, step,
                       [&](auto& bits, int64_t i) { visit(format, bits, plain[row * pitch + i]); });
    }
  });
}

template <class T>
void View::load(T* to, int64_t pitch) const {
  pair_with(to, pitch, [](auto format, auto& bits, T& value) { value = format.decode(bits); });
}

template <class T>
void View::store(const T* from, int64_t pitch) const {
  if (is_copy_) throw Unsupported{};
  pair_with(from, pitch, [](auto format, auto& bits, T value) { bits = format.encode(value); });
}

template View View::of_copy(std::vector<float>&, std::span<const int64_t>);
template View View::of_copy(std::vector<double>&, std::span<const int64_t>);
template void View::load(float*, int64_t) const;
template void View::load(double*, int64_t) const;
template void View::store(const float*, int64_t) const;
template void View::store(const double*, int64_t) const;

}  // namespace kg::kernels
