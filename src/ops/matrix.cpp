#include "ops/matrix.hpp"

#include <Eigen/Core>

namespace kg {
namespace {

using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Eigen::Map<const RowMajor> view(const Matrix& matrix) {
  return {matrix.values().data(), matrix.rows(), matrix.columns()};
}

Eigen::Map<RowMajor> view(Matrix& matrix) {
  return {matrix.values().data(), matrix.rows(), matrix.columns()};
}

}  // namespace

Matrix Matrix::read(const Tensor& tensor, int64_t first_row, int64_t rows) {
  Matrix result(rows, tensor.shape().back());
  tensor.read(first_row * result.columns(), result.values());
  return result;
}

Matrix Matrix::gather(const Tensor& tensor, std::span<const int64_t> rows) {
  Matrix result(std::ssize(rows), tensor.shape().back());
  for (int64_t i = 0; i < result.rows(); ++i)
    tensor.read(rows[i] * result.columns(), result.row(i));
  return result;
}

Matrix Matrix::squared() const {
  Matrix result = *this;
  view(result).array() *= view(*this).array();
  return result;
}

Matrix Matrix::transposed() const {
  Matrix result(columns_, rows_);
  view(result) = view(*this).transpose();
  return result;
}

std::vector<double> Matrix::column_means() const {
  std::vector<double> means(columns_);
  Eigen::Map<Eigen::RowVectorXd> sums(means.data(), columns_);
  for (int64_t i = 0; i < rows_; ++i)
    sums += view(*this).row(i) * (1.0 / static_cast<double>(rows_));
  return means;
}

Matrix product(const Matrix& a, const Matrix& b) {
  Matrix result(a.rows(), b.columns());
  add_product(result, a, b, 0, a.columns());
  return result;
}

Matrix product_with_transposed(const Matrix& a, const Matrix& b) {
  Matrix result(a.rows(), b.rows());
  view(result).noalias() += view(a) * view(b).transpose();
  return result;
}

void add_product(Matrix& sum, const Matrix& a, const Matrix& b, int64_t begin, int64_t end) {
  view(sum).noalias() +=
      view(a).middleCols(begin, end - begin) * view(b).middleRows(begin, end - begin);
}

}  // namespace kg
