// Defines the tensor that the driver works with, in any dtype and layout, and its copies,
// comparisons and digests.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "tensor/layout.hpp"

namespace kg {

// A strided view that may keep its memory alive. Copying a Tensor copies no elements.
// Positions are row-major over the logical shape, whatever the strides.
struct Tensor {
  Layout layout;
  std::byte* data = nullptr;
  std::shared_ptr<void> owner;
  int64_t first_bit = 0;  // where a slice of packed elements starts within its first byte

  // Row-major, with undefined contents.
  static Tensor allocate(DType dtype, const Shape& shape);
  static Tensor from_values(DType dtype, const Shape& shape, std::span<const double> values);

  DType dtype() const { return layout.dtype; }
  const Shape& shape() const { return layout.shape; }
  int64_t count() const { return layout.count(); }
  // The same memory seen through another layout.
  Tensor viewed_as(Layout other) const { return {std::move(other), data, owner, first_bit}; }
  // The same, stretched to `shape` by NumPy's rules.
  Tensor broadcast_to(const Shape& shape) const { return viewed_as(layout.broadcast_to(shape)); }
  // A complex tensor as real numbers, with a last axis for the two parts; any other as it is.
  Tensor parts() const;

  void read(int64_t position, std::span<double> values) const;
  // Rounds to nearest even. Integers truncate and saturate.
  void write(int64_t position, std::span<const double> values) const;
  double at(int64_t position) const;
  std::vector<double> values() const;

  // `count` elements as contiguous codes: in place where they lie so, else copied into `scratch`.
  const std::byte* codes(int64_t position, int64_t count, std::byte* scratch) const;
  void write_codes(int64_t position, int64_t count, const std::byte* codes) const;
  // A row-major copy.
  Tensor clone() const;
  Tensor converted(DType dtype) const;
};

using Tensors = std::map<std::string, Tensor, std::less<>>;

// Undoes parts().
Tensor complex_from(const Tensor& parts);

// Both need equal shapes and dtypes. Along a broadcast axis of `to`, index 0 is taken.
void copy(const Tensor& from, const Tensor& to);
// Both need equal shapes.
bool same_bits(const Tensor& a, const Tensor& b);

Tensors clone_all(const Tensors& tensors);
// Whether each of `a` is the same in `b`.
bool all_same_bits(const Tensors& a, const Tensors& b);

// Whether it is broadcast to more bytes than can be gone through in about a second.
bool is_vastly_broadcast(const Layout& layout);

// Over the elements in row-major order, little-endian, and packed if their dtype is.
std::string sha256_of_elements(const Tensor& tensor);
// The same, but of a vastly broadcast tensor it covers the stored elements and the two shapes.
std::string sha256(const Tensor& tensor);

}  // namespace kg
