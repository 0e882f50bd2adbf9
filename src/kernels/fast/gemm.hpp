// Multiplies matrices by packed panels, for the tuned matmul, attention and decoder builtins.
#pragma once

#include "kernels/fast/buffer.hpp"
#include "kernels/fast/simd.hpp"
#include "kernels/support/view.hpp"

namespace kg::kernels {

// A cache-sized block b [depth, columns], laid out in f32 to be the right side of many products.
class RightFactor {
 public:
  // `rows` is how many rows will be multiplied by it in all: a few do not repay rearranging it.
  void assign(const View& b, int64_t rows);
  // The product may use less than all of b's depth and columns. Rows of c must be padded.
  void multiply(const Product& product) const;

 private:
  void keep_columns(const View& columns);
  void pack(const View& b);
  void pack_columns(const View& columns, float* panel);

  Buffer packed_;
  Buffer staging_;
  Panels panels_{};
  bool by_columns_ = false;  // then panels_ is the transpose, as one row-major panel
};

// out = a b, summed in f32, in an order that does not depend on `threads`. Dtypes and strides are
// free, but out must not overlap a or b.
void gemm(const View& a, const View& b, const View& out, int threads);

}  // namespace kg::kernels
