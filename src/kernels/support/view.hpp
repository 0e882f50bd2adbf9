// Lets a builtin read and write a tensor of any dtype and strides as plain floats or doubles.
#pragma once

#include <kernelgate/kernel.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace kg::kernels {

enum class Format : uint8_t {
  f64,
  f32,
  f16,
  bf16,
  f8e4m3,
  f8e4m3fnuz,
  f8e5m2fnuz,
  f8e5m2,
  i64,
  i32,
  i16,
  i8,
  u64,
  u32,
  u16,
  u8
};

// A strided tensor of any dtype. It owns nothing, and converts values as they are loaded or stored.
class View {
 public:
  static constexpr int max_rank = 5;

  View() = default;
  explicit View(const kg_tensor& tensor);  // throws Unsupported
  // A row-major copy of an input's values. Storing into it throws Unsupported.
  template <class T>
  static View of_copy(std::vector<T>& values, std::span<const int64_t> shape);
  // A row-major f32 matrix whose rows start `pitch` elements apart.
  View(float* data, int64_t rows, int64_t columns, int64_t pitch);

  int rank() const { return rank_; }
  int64_t size(int axis) const { return shape_[axis]; }
  int64_t stride(int axis) const { return strides_[axis]; }
  std::span<const int64_t> shape() const { return {shape_.data(), static_cast<size_t>(rank_)}; }
  int64_t count() const;
  Format format() const { return format_; }
  const void* data() const { return data_; }
  // Whether f32 holds every value of its dtype.
  bool fits_f32() const { return format_ >= Format::f32 && format_ <= Format::f8e5m2; }

  // Fixes the first axis.
  View operator[](int64_t index) const {
    View part = *this;
    part.data_ += index * strides_[0] * element_bytes_;
    for (int axis = 1; axis < max_rank; ++axis) {
      part.shape_[axis - 1] = shape_[axis];
      part.strides_[axis - 1] = strides_[axis];
    }
    --part.rank_;
    return part;
  }
  View slice(int axis, int64_t first, int64_t count) const {
    View part = *this;
    part.data_ += first * strides_[axis] * element_bytes_;
    part.shape_[axis] = count;
    return part;
  }
  View transposed() const;  // swaps the last two axes
  bool broadcasts_to(std::span<const int64_t> shape) const;
  View broadcast_to(std::span<const int64_t> shape) const;

  // Copy the elements to or from row-major float or double, in which the rows of the last axis
  // start `pitch` elements apart, or follow one another.
  template <class T>
  void load(T* to, int64_t pitch) const;
  template <class T>
  void store(const T* from, int64_t pitch) const;
  template <class T>
  void load(T* to) const {
    load(to, row_length());
  }
  template <class T>
  void store(const T* from) const {
    store(from, row_length());
  }
  template <class T>
  std::vector<T> values() const {
    std::vector<T> all(count());
    load(all.data());
    return all;
  }

 private:
  int64_t row_length() const { return rank_ == 0 ? 1 : shape_[rank_ - 1]; }
  // Calls visit(format, stored bits, the matching element of `plain`) for every element.
  template <class T, class Visit>
  void pair_with(T* plain, int64_t pitch, Visit visit) const;

  std::byte* data_ = nullptr;
  Format format_ = Format::f32;
  int element_bytes_ = sizeof(float);
  int rank_ = 0;
  bool is_copy_ = false;
  std::array<int64_t, max_rank> shape_{};
  std::array<int64_t, max_rank> strides_{};
};

// Calls body(T{}) with the type to compute in: float if it holds every tensor's values, or double.
template <class Body, class... Views>
void with_compute_type(Body body, const Views&... views) {
  if ((views.fits_f32() && ...)) {
    body(float{});
  } else {
    body(double{});
  }
}

}  // namespace kg::kernels
