// out = a b, a row at a time.
// To see a failure, change `t < k` to `t < k - 1` and gate again.
#include <kernelgate/kernel.h>

namespace {

struct Matrix {
  const kg_tensor* tensor;

  bool is_f32() const { return tensor->dtype.code == KG_FLOAT && tensor->dtype.bits == 32; }
  // Strides count elements, and need not be row-major.
  float& operator()(int64_t row, int64_t column) const {
    return static_cast<float*>(
        tensor->data)[row * tensor->strides[0] + column * tensor->strides[1]];
  }
};

}  // namespace

KG_EXPORT int matmul(const kg_call* call) {
  const Matrix a{call->tensor(call, "a")};
  const Matrix b{call->tensor(call, "b")};
  const Matrix out{call->tensor(call, "out")};
  if (!a.is_f32() || !b.is_f32() || !out.is_f32()) return KG_UNSUPPORTED;
  const int64_t m = a.tensor->shape[0], k = a.tensor->shape[1], n = b.tensor->shape[1];

  for (int64_t i = 0; i < m; ++i) {
    for (int64_t j = 0; j < n; ++j) out(i, j) = 0;
    for (int64_t t = 0; t < k; ++t) {
      const float factor = a(i, t);
      for (int64_t j = 0; j < n; ++j) out(i, j) += factor * b(t, j);
    }
  }
  return KG_OK;
}
