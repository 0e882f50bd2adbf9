// Gives the builtins simple matrix algebra, which shares no code with the references' Matrix.
#pragma once

#include "kernels/support/math.hpp"

namespace kg::kernels {

// A row-major matrix that owns its values, for kernels written as plain algebra.
template <class T>
struct Dense {
  Dense(int64_t rows = 0, int64_t columns = 0)
      : rows(rows), columns(columns), values(rows * columns) {}

  T* row(int64_t i) { return values.data() + i * columns; }
  const T* row(int64_t i) const { return values.data() + i * columns; }

  Dense part(int64_t top, int64_t height, int64_t left, int64_t width) const {
    Dense result(height, width);
    for (int64_t i = 0; i < height; ++i) std::copy_n(row(top + i) + left, width, result.row(i));
    return result;
  }
  Dense part(int64_t top, int64_t height) const { return part(top, height, 0, columns); }
  void put(int64_t top, int64_t left, const Dense& part) {
    for (int64_t i = 0; i < part.rows; ++i)
      std::copy_n(part.row(i), part.columns, row(top + i) + left);
  }
  void append(const Dense& more) {
    rows += more.rows;
    columns = more.columns;
    values.insert(values.end(), more.values.begin(), more.values.end());
  }

  Dense transposed() const {
    Dense result(columns, rows);
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) result.row(j)[i] = row(i)[j];
    }
    return result;
  }
  Dense operator*(const Dense& right) const {
    Dense result(rows, right.columns);
    for (int64_t i = 0; i < rows; ++i)
      combine_rows(row(i), columns, right.values.data(), right.columns, result.row(i),
                   right.columns);
    return result;
  }
  Dense& operator+=(const Dense& other) {
    for (size_t i = 0; i < values.size(); ++i) values[i] += other.values[i];
    return *this;
  }

  int64_t rows;
  int64_t columns;
  std::vector<T> values;
};

}  // namespace kg::kernels
