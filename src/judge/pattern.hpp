#pragma once

#include "model/finding.hpp"
#include "model/problem.hpp"

namespace kg {

// Collects the wrong elements of one output, to say where they lie.
class WrongElements {
 public:
  explicit WrongElements(const TensorSpec& output);

  void add(int64_t position);
  int64_t count() const { return count_; }

  // "only batch 1, only the last 3 rows"; empty when chance explains the places.
  std::string pattern() const;
  ErrorMap map() const;

 private:
  std::string axis_pattern(size_t axis) const;

  const TensorSpec& output_;
  std::vector<std::vector<bool>> hit_;  // for each axis, the indices with a wrong element
  int64_t columns_;
  int64_t rows_;
  int64_t grid_columns_;
  int64_t grid_rows_;
  std::vector<int64_t> grid_;
  int64_t count_ = 0;
};

// "out[0,3,17]"
std::string element_name(const TensorSpec& tensor, int64_t position);

}  // namespace kg
