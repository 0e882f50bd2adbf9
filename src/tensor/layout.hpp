// Describes how a tensor lies in memory, by its dtype, shape and strides, without its data.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tensor/dtype.hpp"

namespace kg {

using Shape = std::vector<int64_t>;

constexpr size_t max_rank = 16;

int64_t element_count(std::span<const int64_t> shape);
std::vector<int> all_axes(size_t rank);  // 0, 1, ...
Shape row_major_strides(const Shape& shape);
// Dense strides with the axes stored in `order`, outermost first.
Shape strides_in_order(const Shape& shape, const std::vector<int>& order);
// The index of the element at a row-major position.
Shape unravel(int64_t position, const Shape& shape);
std::string to_string(const Shape& shape);  // "[2,3]"

struct Layout {
  DType dtype = DType::f32;
  Shape shape;
  Shape strides;  // in elements, never negative; 0 broadcasts

  static Layout dense(DType dtype, const Shape& shape) {
    return {dtype, shape, row_major_strides(shape)};
  }

  size_t rank() const { return shape.size(); }
  int64_t count() const { return element_count(shape); }
  int64_t bytes() const { return bytes_for(dtype, count()); }
  // Elements from the first to the last, gaps included; 0 when empty.
  int64_t span() const;
  int64_t span_bytes() const { return bytes_for(dtype, span()); }
  // For a packed dtype: one axis has adjacent elements, and each run along it starts a byte.
  bool has_runs_of_whole_bytes() const;
  bool is_row_major() const;
  // Axes by falling stride.
  std::vector<int> storage_order() const;
  // Each axis steps over all that the smaller ones span, so no two indices share an element.
  bool is_nested() const;

  Layout permuted(const std::vector<int>& order) const;
  // With each broadcast axis cut to length 1.
  Layout without_broadcast() const;
  // Stretched to `target` by NumPy's rules. The shapes must be compatible.
  Layout broadcast_to(const Shape& target) const;

  bool operator==(const Layout&) const = default;
};

bool broadcasts_to(const Shape& shape, const Shape& target);

}  // namespace kg
