#include "judge/rows.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/random.hpp"
#include "ops/custom.hpp"

namespace kg {

RowView::RowView(Shape shape, const Sampling& sampling)
    : shape_(std::move(shape)), order_(sampling.axes), row_cost_(sampling.row_cost) {
  for (const int axis : order_) rows_ *= shape_[axis];
  for (int axis = 0; axis < std::ssize(shape_); ++axis) {
    if (std::ranges::find(sampling.axes, axis) != sampling.axes.end()) continue;
    order_.push_back(axis);
    width_ *= shape_[axis];
  }
  for (const int axis : order_) ordered_shape_.push_back(shape_[axis]);
  if (width_ == 0) rows_ = 0;
}

std::vector<double> RowView::read(const Tensor& tensor, std::span<const int64_t> rows) const {
  const Tensor ordered = in_row_order(tensor);
  std::vector<double> values(rows.size() * width_);
  for (size_t begin = 0, end = 0; begin < rows.size(); begin = end) {
    for (++end; end < rows.size() && rows[end] == rows[end - 1] + 1;) ++end;
    ordered.read(rows[begin] * width_,
                 std::span(values).subspan(begin * width_, (end - begin) * width_));
  }
  return values;
}

int64_t RowView::position(int64_t row, int64_t column) const {
  if (std::ranges::is_sorted(order_)) return row * width_ + column;
  const Shape index = unravel(row * width_ + column, ordered_shape_);
  const Shape strides = row_major_strides(shape_);
  int64_t position = 0;
  for (size_t i = 0; i < order_.size(); ++i) position += index[i] * strides[order_[i]];
  return position;
}

int64_t RowView::row_of(int64_t position) const {
  const Shape index = unravel(position, shape_);
  int64_t ordered = 0;
  for (const int axis : order_) ordered = ordered * shape_[axis] + index[axis];
  return ordered / width_;
}

std::vector<int64_t> RowView::sample(uint64_t seed) const {
  // About ten milliseconds of reference, and enough elements for a sharp test of their spread.
  constexpr double whole_cost = 2e8;
  constexpr int64_t whole_elements = 1 << 18;
  constexpr double sample_cost = 6e7;
  constexpr int64_t sample_elements = 1 << 15;
  constexpr int64_t fewest_rows = 16;

  int64_t count = rows_;
  if (rows_ * row_cost_ > whole_cost || rows_ * width_ > whole_elements) {
    const int64_t rows_that_fit = sample_elements / width_;
    const double affordable = std::min<double>(sample_cost / row_cost_, rows_that_fit);
    count = std::min(rows_, std::max(fewest_rows, static_cast<int64_t>(affordable)));
  }
  std::vector<int64_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  if (count == rows_) return rows;
  Random random(derive_seed(seed, "rows"));
  for (int64_t& row : rows) {
    const int64_t begin = rows_ * row / count;
    row = begin + random.below(rows_ * (row + 1) / count - begin);
  }
  rows.front() = 0;
  rows.back() = rows_ - 1;
  return rows;
}

std::vector<Expected> values_from(const RowView& view, std::span<const int64_t> rows,
                                  const Tensor& values) {
  const std::vector<double> numbers = view.read(values, rows);
  std::vector<Expected> expected;
  expected.reserve(numbers.size());
  for (const double number : numbers) expected.push_back({number});
  for (int64_t i = 0; has_residues(values.dtype()) && i < std::ssize(expected); ++i) {
    expected[i].residue =
        residue_at(values, view.position(rows[i / view.width()], i % view.width()));
  }
  return expected;
}

std::vector<Expected> expectations_from(const Problem& problem, const TensorSpec& output,
                                        const RowView& view, std::span<const int64_t> rows,
                                        const Tensor& values, const Tensor* scales) {
  if (!is_floating(values.dtype())) return values_from(view, rows, values);
  return custom_expectations(problem, output, view.read(values, rows),
                             scales != nullptr ? view.read(*scales, rows) : std::vector<double>());
}

int32_t residue_at(const Tensor& tensor, int64_t position) {
  int64_t value = 0;
  std::array<std::byte, sizeof value> scratch;
  std::memcpy(&value, tensor.codes(position, 1, scratch.data()), sizeof value);
  const long double whole = tensor.dtype() == DType::u64
                                ? static_cast<long double>(static_cast<uint64_t>(value))
                                : static_cast<long double>(value);
  return static_cast<int32_t>(whole - static_cast<double>(whole));
}

}  // namespace kg
