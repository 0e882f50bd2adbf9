// Finds the elements of a `custom` op for which more than one result is right.
#pragma once

#include <cmath>
#include <map>
#include <span>

#include "model/expected.hpp"
#include "tensor/tensor.hpp"

namespace kg {

// The other results that rounding leads to in one output, where the op jumps: at a threshold, in
// rounding to an integer, or in choosing among near ties.
class Jumps {
 public:
  // `width` is the length of the last axis. The truth must outlive this.
  Jumps(std::span<const double> truth, bool is_integer, int64_t width);

  // One run with exaggerated roundings. They move an element by no more than `reach`, plus `share`
  // of its size, unless it jumps.
  void add(std::span<const double> values, std::span<const double> reach, double share);

  int runs() const { return runs_; }
  bool any() const { return !outcomes_.empty(); }
  // Whether each run has given integers that are all different along the last axis.
  bool is_selection() const { return any() && is_selection_; }
  std::vector<std::pair<int64_t, Alternative>> by_position(bool is_probe) const;

 private:
  struct Outcome {
    double low;
    double high;
    int times = 1;
  };

  void note_integers(std::span<const double> values);

  std::span<const double> truth_;
  bool is_integer_;
  int64_t width_;
  bool is_selection_;
  double least_ = INFINITY;  // of the integers
  double most_ = -INFINITY;
  int runs_ = 0;
  std::map<int64_t, std::vector<Outcome>> outcomes_;
};

}  // namespace kg
