// Gives the references matrix products in fp64.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tensor/tensor.hpp"

namespace kg {

// A row-major fp64 matrix. Its products run on Eigen, which only matrix.cpp has to compile.
class Matrix {
 public:
  Matrix(int64_t rows = 0, int64_t columns = 0)
      : rows_(rows), columns_(columns), values_(rows * columns) {}
  // `rows` whole runs along the tensor's last axis, from `first_row` on.
  static Matrix read(const Tensor& tensor, int64_t first_row, int64_t rows);
  // The listed runs along the tensor's last axis.
  static Matrix gather(const Tensor& tensor, std::span<const int64_t> rows);

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  double& operator()(int64_t row, int64_t column) { return values_[row * columns_ + column]; }
  double operator()(int64_t row, int64_t column) const { return values_[row * columns_ + column]; }
  std::span<double> row(int64_t index) {
    return {values_.data() + index * columns_, static_cast<size_t>(columns_)};
  }
  std::span<const double> row(int64_t index) const {
    return {values_.data() + index * columns_, static_cast<size_t>(columns_)};
  }
  std::span<double> values() { return values_; }
  std::span<const double> values() const { return values_; }

  Matrix squared() const;  // element by element
  Matrix transposed() const;
  std::vector<double> column_means() const;

 private:
  int64_t rows_;
  int64_t columns_;
  std::vector<double> values_;
};

Matrix product(const Matrix& a, const Matrix& b);
Matrix product_with_transposed(const Matrix& a, const Matrix& b);
// Adds the terms `begin` to `end` of the product to `sum`.
void add_product(Matrix& sum, const Matrix& a, const Matrix& b, int64_t begin, int64_t end);

}  // namespace kg
