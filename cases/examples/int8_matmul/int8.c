/* out = a b in f32, from i8 codes with one f32 scale for each row of a and each column of b. */
#include <kernelgate/kernel.h>

KG_EXPORT int matmul(const kg_call* call) {
  const kg_tensor *a = call->tensor(call, "a"), *a_scales = call->tensor(call, "a_scales");
  const kg_tensor *b = call->tensor(call, "b"), *b_scales = call->tensor(call, "b_scales");
  const kg_tensor* out = call->tensor(call, "out");
  if (a->strides[1] != 1 || b->strides[0] != 1) return KG_UNSUPPORTED;
  if (out->dtype.code != KG_FLOAT || out->dtype.bits != 32) return KG_UNSUPPORTED;

  for (int64_t i = 0; i < out->shape[0]; ++i) {
    for (int64_t j = 0; j < out->shape[1]; ++j) {
      const int8_t* row = (const int8_t*)a->data + i * a->strides[0];
      const int8_t* column = (const int8_t*)b->data + j * b->strides[1];
      int32_t sum = 0;
      for (int64_t t = 0; t < a->shape[1]; ++t) sum += row[t] * column[t];
      const float scale = ((const float*)a_scales->data)[i * a_scales->strides[0]] *
                          ((const float*)b_scales->data)[j * b_scales->strides[1]];
      ((float*)out->data)[i * out->strides[0] + j * out->strides[1]] = (float)sum * scale;
    }
  }
  return KG_OK;
}
