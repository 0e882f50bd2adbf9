// Turns each element's allowed error into a score for a whole output, by three tests: the worst
// element, the root mean square and the bias.
#pragma once

#include <span>

#include "model/expected.hpp"
#include "tensor/dtype.hpp"

namespace kg {

// Each part is an error over its limit, so above 1 is outside the budget.
struct Score {
  double worst = 0;                // the single worst element
  double spread = 0;               // the root mean square
  double bias = 0;                 // the tendency to be too large, or too small
  double bias_beyond_staging = 0;  // the same, allowing for what rounding between stages can cause
  bool toward_zero = false;

  double total() const;
};

// How far the elements of one output may be from the truth.
class Budget {
 public:
  // A careful kernel; or one that rounds between stages, where the case allows that.
  static Budget tight(DType dtype, bool storage_intermediates);
  // Twice what a kernel that rounds between stages needs. No right kernel is outside it.
  static Budget loose(DType dtype);

  // The largest error that one element may have.
  double limit(const Expected& expected) const;
  // The element's error over that limit; infinite when it is wrongly NaN or infinite.
  double overshoot(const Expected& expected, double got) const;
  // For a fair sample of rows of `width` elements.
  Score score(std::span<const Expected> expected, std::span<const double> got, int64_t width) const;

 private:
  struct Scale {
    double size;  // the error's unit
    double shared;
    double drift;
  };

  Budget(DType dtype, bool staged, double factor);
  Scale scale_of(const Expected& expected) const;
  double signed_error(const Expected& expected, double got, const Scale& scale) const;
  bool is_cut_toward_zero(std::span<const Expected> expected, std::span<const double> got) const;

  DType dtype_;
  bool staged_;
  double factor_;
  double roundoff_;
  double floor_;
};

}  // namespace kg
