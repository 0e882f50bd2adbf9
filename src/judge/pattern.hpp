// Puts into words where an output's wrong elements lie, which often points at the faulty tile or
// index.
#pragma once

#include "judge/error_grid.hpp"

namespace kg {

// Collects the wrong elements of one output, to say where they lie.
class WrongElements {
 public:
  explicit WrongElements(const TensorSpec& output);

  void add(int64_t position);
  // Of any element, over its limit. It is wrong beyond 1.
  void add(int64_t position, double overshoot) {
    if (overshoot > 1) add(position);
    grid_.add_error(position, overshoot);
  }
  const std::vector<int64_t>& histogram() const { return grid_.histogram(); }
  int64_t count() const { return count_; }

  // "only batch 1, only the last 3 rows"; empty when chance explains the places.
  std::string pattern() const;
  ErrorMap map(bool is_checked = true) const;

 private:
  std::string axis_pattern(size_t axis) const;

  const TensorSpec& output_;
  std::vector<std::vector<bool>> hit_;  // for each axis, the indices with a wrong element
  ErrorGrid grid_;
  int64_t count_ = 0;
};

// "out[0,3,17]"
std::string element_name(const TensorSpec& tensor, int64_t position);

}  // namespace kg
