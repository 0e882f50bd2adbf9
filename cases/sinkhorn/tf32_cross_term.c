/* A planted fault: pairwise_lse by |x|^2 + |y|^2 - 2 x.y, with the operands of x.y rounded to tf32,
 * as a GPU's matrix product rounds them by default. With the param "honest" they are left alone. */
#include <kernelgate/kernel.h>
#include <math.h>
#include <string.h>

static float* at(const kg_tensor* tensor, int64_t point, int64_t coordinate) {
  const int64_t across = tensor->ndim > 1 ? coordinate * tensor->strides[1] : 0;
  return (float*)tensor->data + point * tensor->strides[0] + across;
}

static float to_tf32(float value) {
  uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  bits = (bits + 0x1000U) & ~0x1FFFU;
  memcpy(&value, &bits, sizeof bits);
  return value;
}

static float distance(const kg_tensor* x, int64_t i, const kg_tensor* y, int64_t j, int honest) {
  float norms = 0;
  float cross = 0;
  for (int64_t k = 0; k < x->shape[1]; ++k) {
    const float a = *at(x, i, k);
    const float b = *at(y, j, k);
    norms += a * a + b * b;
    cross += honest ? a * b : to_tf32(a) * to_tf32(b);
  }
  return norms - 2 * cross;
}

static int is_f32(const kg_tensor* tensor) {
  return tensor->dtype.code == KG_FLOAT && tensor->dtype.bits == 32;
}

KG_EXPORT int pairwise_lse(const kg_call* call) {
  const kg_tensor* x = call->tensor(call, "x");
  const kg_tensor* y = call->tensor(call, "y");
  const kg_tensor* log_weights = call->tensor(call, "log_weights");
  const kg_tensor* out = call->tensor(call, "out");
  if (!is_f32(x) || !is_f32(y) || !is_f32(log_weights) || !is_f32(out)) return KG_UNSUPPORTED;
  if (call->tensor(call, "grad_out")) return KG_UNSUPPORTED;
  const float epsilon = (float)call->number(call, "epsilon", 0);
  const int honest = call->number(call, "honest", 0) != 0;
  const int64_t m = y->shape[0];
  float* scores = call->workspace(call, m * sizeof(float));

  for (int64_t i = 0; i < x->shape[0]; ++i) {
    float largest = -INFINITY;
    for (int64_t j = 0; j < m; ++j) {
      scores[j] = *at(log_weights, j, 0) - distance(x, i, y, j, honest) / epsilon;
      if (scores[j] > largest) largest = scores[j];
    }
    const float shift = isinf(largest) ? 0 : largest;
    float total = 0;
    for (int64_t j = 0; j < m; ++j) total += expf(scores[j] - shift);
    *at(out, i, 0) = shift + logf(total);
  }
  return KG_OK;
}
