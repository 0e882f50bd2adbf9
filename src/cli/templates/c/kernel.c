/* out = a b, a row at a time.
 * To see a failure, change `t < k` to `t < k - 1` and gate again. */
#include <kernelgate/kernel.h>

static int is_f32(const kg_tensor* tensor) {
  return tensor->dtype.code == KG_FLOAT && tensor->dtype.bits == 32;
}

/* Strides count elements, and need not be row-major. */
static float* at(const kg_tensor* matrix, int64_t row, int64_t column) {
  return (float*)matrix->data + row * matrix->strides[0] + column * matrix->strides[1];
}

KG_EXPORT int matmul(const kg_call* call) {
  const kg_tensor* a = call->tensor(call, "a");
  const kg_tensor* b = call->tensor(call, "b");
  const kg_tensor* out = call->tensor(call, "out");
  if (!is_f32(a) || !is_f32(b) || !is_f32(out)) return KG_UNSUPPORTED;
  const int64_t m = a->shape[0], k = a->shape[1], n = b->shape[1];

  for (int64_t i = 0; i < m; ++i) {
    for (int64_t j = 0; j < n; ++j) *at(out, i, j) = 0;
    for (int64_t t = 0; t < k; ++t) {
      const float factor = *at(a, i, t);
      for (int64_t j = 0; j < n; ++j) *at(out, i, j) += factor * *at(b, t, j);
    }
  }
  return KG_OK;
}
