// Builds the coarse picture of an output's errors that a finding shows.
#pragma once

#include "model/finding.hpp"
#include "model/problem.hpp"

namespace kg {

// Gathers the errors of one output's elements, each over its limit, into an ErrorMap.
class ErrorGrid {
 public:
  explicit ErrorGrid(const TensorSpec& output);

  void add_wrong(int64_t position) { ++cell_at(position).wrong; }
  void add_error(int64_t position, double overshoot);

  const std::vector<int64_t>& histogram() const { return histogram_; }
  // Unless every element `is_checked`, a cell that has been told of none is unknown.
  ErrorMap map(bool is_checked) const;

 private:
  struct Cell {
    int64_t wrong = 0;
    int worst_bin = -1;
  };

  Cell& cell_at(int64_t position);

  int64_t columns_;
  int64_t rows_;
  int64_t grid_columns_;
  int64_t grid_rows_;
  std::vector<Cell> cells_;
  std::vector<int64_t> histogram_;
};

}  // namespace kg
