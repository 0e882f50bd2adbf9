// Compares two tensors element by element, for the figures of a report and to find where they
// disagree most.
#pragma once

#include <vector>

#include "tensor/tensor.hpp"

namespace kg {

struct Closeness {
  double rtol = 0;
  double atol = 0;
};

// How values `a` differ from values `b`. Equal infinities agree, and so do two NaNs.
struct Difference {
  double squared_error = 0;  // over the elements where both are finite, as is the next
  double squared_b = 0;
  double max_abs = 0;  // NaN or infinite when a pair that is not finite disagrees
  bool allclose = true;
  bool finite = true;  // a has no NaN, and is infinite only where b is the same infinity

  void add(double a, double b, const Closeness& closeness);
  void merge(const Difference& other);
  double relative_l2() const;
};

bool is_close(double a, double b, const Closeness& closeness);

struct TensorDifference {
  Difference total;
  // Positions where the two disagree most, beyond rounding and for their neighbours' size. Worst
  // first, and no two from the same thousand elements.
  std::vector<int64_t> suspects;
};

// One pass over two tensors of the same shape.
// The result is the same on every machine.
TensorDifference compare(const Tensor& a, const Tensor& b, const Closeness& closeness,
                         size_t max_suspects);

}  // namespace kg
