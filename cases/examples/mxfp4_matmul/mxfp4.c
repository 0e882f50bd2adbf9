/* out = a b, for MXFP4 operands whose blocks of 32 run along k. */
#include <kernelgate/kernel.h>
#include <math.h>

enum { BLOCK = 32 };

/* Twice the value of each code, which makes them all whole. */
static const int8_t DOUBLED[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

static int block_dot(const uint8_t* a, const uint8_t* b) {
  int sum = 0;
  for (int i = 0; i < BLOCK / 2; ++i)
    sum += DOUBLED[a[i] & 15] * DOUBLED[b[i] & 15] + DOUBLED[a[i] >> 4] * DOUBLED[b[i] >> 4];
  return sum;
}

static int exponent_at(const kg_tensor* scales, int64_t row, int64_t column) {
  return (int)kg_code(scales, row * scales->strides[0] + column * scales->strides[1]) - 127;
}

KG_EXPORT int matmul(const kg_call* call) {
  const kg_tensor *a = call->tensor(call, "a"), *a_scales = call->tensor(call, "a_scales");
  const kg_tensor *b = call->tensor(call, "b"), *b_scales = call->tensor(call, "b_scales");
  const kg_tensor* out = call->tensor(call, "out");
  const int64_t k = a->shape[1];
  if (k % BLOCK != 0 || a->strides[1] != 1 || b->strides[0] != 1) return KG_UNSUPPORTED;
  if (out->dtype.code != KG_FLOAT || out->dtype.bits != 32) return KG_UNSUPPORTED;

  for (int64_t i = 0; i < out->shape[0]; ++i) {
    for (int64_t j = 0; j < out->shape[1]; ++j) {
      const uint8_t* row = (const uint8_t*)a->data + i * a->strides[0] / 2;
      const uint8_t* column = (const uint8_t*)b->data + j * b->strides[1] / 2;
      float total = 0;
      for (int64_t block = 0; block < k / BLOCK; ++block) {
        const int sum = block_dot(row + block * BLOCK / 2, column + block * BLOCK / 2);
        const int exponent = exponent_at(a_scales, i, block) + exponent_at(b_scales, block, j);
        total += ldexpf((float)sum, exponent - 2);
      }
      ((float*)out->data)[i * out->strides[0] + j * out->strides[1]] = total;
    }
  }
  return KG_OK;
}
