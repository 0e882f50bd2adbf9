// A code of a quantised output stands for an interval: the values that a careful quantiser could
// have rounded to it. The output errs by how far the truth lies outside that, so either code passes
// near a tie, and so does any usual way to choose a scale.
//
// A scale that is too small shows because the outermost codes reach only as far as a careful
// quantiser clips. One that is too large shows because the block's codes then stay small, and its
// intervals are narrowed to those that its own largest value would justify.
#pragma once

#include "judge/rows.hpp"

namespace kg {

// The logical values of a call's outputs, and each quantised one's intervals under other keys. The
// inputs may hold its scales. A probe's values may be smaller than any that the kernel is meant
// for.
Tensors judged_values(const Problem& problem, const Tensors& inputs, const Tensors& outputs,
                      bool is_probe);

// One output among such values.
class JudgedOutput {
 public:
  JudgedOutput(const TensorSpec& spec, const Tensors& judged);

  const Tensor& values() const { return values_; }
  bool has_intervals() const { return low_.data != nullptr; }
  // The listed rows, with each element as near to the truth as its interval allows.
  std::vector<double> read(const RowView& view, std::span<const int64_t> rows,
                           std::span<const Expected> truth) const;
  // For an output that stands in for the truth: allows for all that its codes may have been.
  void widen(const RowView& view, std::span<const int64_t> rows, std::span<Expected> truth) const;

 private:
  Tensor values_;
  Tensor low_;
  Tensor high_;
  Tensor before_;  // as the call found it, for a state whose untouched rows must keep their values
};

}  // namespace kg
