// Cuts an output into the rows that a reference can compute separately, and samples them where all
// would cost too much.
#pragma once

#include "model/op.hpp"

namespace kg {

// An output seen as the rows that its reference is computed by.
class RowView {
 public:
  RowView(Shape shape, const Sampling& sampling);

  int64_t rows() const { return rows_; }
  int64_t width() const { return width_; }
  double row_cost() const { return row_cost_; }

  // A view whose row-major order goes through the rows in turn.
  Tensor in_row_order(const Tensor& tensor) const {
    return tensor.viewed_as(tensor.layout.permuted(order_));
  }
  // The listed rows one after another.
  std::vector<double> read(const Tensor& tensor, std::span<const int64_t> rows) const;
  // Between (row, column) and the row-major position in the output.
  int64_t position(int64_t row, int64_t column) const;
  int64_t row_of(int64_t position) const;

  // All rows when that is cheap; else the first, the last, and seeded ones spread evenly.
  std::vector<int64_t> sample(uint64_t seed) const;

 private:
  Shape shape_;
  std::vector<int> order_;  // the row axes, then the others
  Shape ordered_shape_;
  int64_t rows_ = 1;
  int64_t width_ = 1;
  double row_cost_;
};

// The truth for some rows of a `custom` output, from a tensor that a user's kernel computed.
std::vector<Expected> values_from(const RowView& view, std::span<const int64_t> rows,
                                  const Tensor& values);
// The same with guessed budgets. The tensor of its error scales may be null.
std::vector<Expected> expectations_from(const Problem& problem, const TensorSpec& output,
                                        const RowView& view, std::span<const int64_t> rows,
                                        const Tensor& values, const Tensor* scales);

// What a 64-bit integer at a position loses by being read as a double.
inline bool has_residues(DType dtype) { return is_integer(dtype) && bits_of(dtype) == 64; }
int32_t residue_at(const Tensor& tensor, int64_t position);

}  // namespace kg
