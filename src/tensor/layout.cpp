#include "tensor/layout.hpp"

#include <algorithm>
#include <numeric>

namespace kg {

std::vector<int> all_axes(size_t rank) {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

int64_t element_count(std::span<const int64_t> shape) {
  if (std::ranges::find(shape, 0) != shape.end()) return 0;
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

Shape row_major_strides(const Shape& shape) {
  return strides_in_order(shape, all_axes(shape.size()));
}

Shape strides_in_order(const Shape& shape, const std::vector<int>& order) {
  Shape strides(shape.size());
  int64_t step = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = step;
    // An op lays out its tensors before their shapes are held to the limits.
    if (__builtin_mul_overflow(step, std::max<int64_t>(shape[*axis], 1), &step)) step = INT64_MAX;
  }
  return strides;
}

Shape unravel(int64_t position, const Shape& shape) {
  Shape index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return index;
}

std::string to_string(const Shape& shape) {
  std::string text = "[";
  for (const int64_t size : shape) text.append(text.size() > 1 ? "," : "") += std::to_string(size);
  return text + "]";
}

int64_t Layout::span() const {
  if (count() == 0) return 0;
  int64_t last = 0;
  for (size_t axis = 0; axis < rank(); ++axis) last += (shape[axis] - 1) * strides[axis];
  return last + 1;
}

bool Layout::has_runs_of_whole_bytes() const {
  int adjacent_axes = 0;
  for (size_t axis = 0; axis < rank(); ++axis) {
    if (shape[axis] < 2) continue;
    if (strides[axis] == 1) {
      ++adjacent_axes;
    } else if (strides[axis] * bits_of(dtype) % 8 != 0) {
      return false;
    }
  }
  return adjacent_axes == 1 || count() < 2;
}

bool Layout::is_row_major() const {
  int64_t step = 1;
  for (size_t axis = rank(); axis-- > 0;) {
    if (shape[axis] > 1 && strides[axis] != step) return count() == 0;
    step *= shape[axis];
  }
  return true;
}

std::vector<int> Layout::storage_order() const {
  std::vector<int> order = all_axes(rank());
  std::ranges::stable_sort(order, std::greater<>(), [&](int axis) { return strides[axis]; });
  return order;
}

bool Layout::is_nested() const {
  if (count() == 0) return true;
  const std::vector<int> order = storage_order();
  int64_t inner_span = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (shape[*axis] > 1 && strides[*axis] < inner_span) return false;
    inner_span += (shape[*axis] - 1) * strides[*axis];
  }
  return true;
}

Layout Layout::permuted(const std::vector<int>& order) const {
  Layout result = *this;
  for (size_t axis = 0; axis < rank(); ++axis) {
    result.shape[axis] = shape[order[axis]];
    result.strides[axis] = strides[order[axis]];
  }
  return result;
}

Layout Layout::without_broadcast() const {
  Layout result = *this;
  for (size_t axis = 0; axis < rank(); ++axis) {
    if (strides[axis] == 0) result.shape[axis] = std::min<int64_t>(shape[axis], 1);
  }
  return result;
}

Layout Layout::broadcast_to(const Shape& target) const {
  Layout result{dtype, target, Shape(target.size(), 0)};
  const size_t added = target.size() - rank();
  for (size_t axis = 0; axis < rank(); ++axis) {
    if (shape[axis] == target[added + axis]) result.strides[added + axis] = strides[axis];
  }
  return result;
}

bool broadcasts_to(const Shape& shape, const Shape& target) {
  return shape.size() <= target.size() &&
         std::equal(shape.rbegin(), shape.rend(), target.rbegin(),
                    [](int64_t size, int64_t wanted) { return size == wanted || size == 1; });
}

}  // namespace kg
