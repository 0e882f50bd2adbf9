/* Reading and writing any of a case's tensors, slowly and with no code of the harness's. */
#include <kernelgate/kernel.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline int does(const kg_call* call, const char* trait) {
  return strstr(call->text(call, "traits", ""), trait) != NULL;
}

static inline const kg_tensor* part(const kg_call* call, const char* name, const char* suffix) {
  char whole[64];
  snprintf(whole, sizeof whole, "%s%s", name, suffix);
  return call->tensor(call, whole);
}

static inline int mantissa_bits(const kg_tensor* t) {
  switch (t->dtype.code) {
    case KG_FLOAT4_E2M1:
      return 1;
    case KG_FLOAT6_E3M2:
    case KG_FLOAT8_E5M2:
      return 2;
    case KG_BFLOAT:
      return 7;
    case KG_FLOAT:
      return 10;
    default:
      return 3;
  }
}

static inline int bias_of(const kg_tensor* t) {
  return (1 << (t->dtype.bits - mantissa_bits(t) - 2)) - (t->dtype.code != KG_FLOAT8_E4M3FNUZ);
}

static inline int is_whole(const kg_tensor* t) { return t->dtype.code <= KG_UINT; }

static inline float value_of(const kg_tensor* t, unsigned code) {
  const int bits = t->dtype.bits, m = mantissa_bits(t);
  if (t->dtype.code == KG_UINT) return (float)code;
  if (t->dtype.code == KG_INT) return (float)((int)code - (int)(code >> (bits - 1) << bits));
  if (t->dtype.code == KG_FLOAT8_E8M0) return code == 255 ? NAN : ldexpf(1, (int)code - 127);
  const int exponent = (int)(code & ((1U << (bits - 1)) - 1)) >> m;
  const unsigned digits = code & ((1U << m) - 1);
  float size = ldexpf((float)(digits + (exponent ? 1U << m : 0)),
                      (exponent ? exponent : 1) - bias_of(t) - m);
  const int is_ieee = bits == 16 || t->dtype.code == KG_FLOAT8_E5M2;
  if (is_ieee && exponent == 2 * bias_of(t) + 1) size = digits ? NAN : INFINITY;
  if (t->dtype.code == KG_FLOAT8_E4M3 && (code & 127) == 127) size = NAN;
  if (t->dtype.code == KG_FLOAT8_E4M3FNUZ && code == 128) size = NAN;
  return code >> (bits - 1) ? -size : size;
}

/* To the nearest; a float that overflows gets the code after its largest. */
static inline unsigned code_of(const kg_tensor* t, float value) {
  const int bits = t->dtype.bits, m = mantissa_bits(t), least = 1 - bias_of(t);
  if (is_whole(t)) return (unsigned)lrintf(value) & ((1U << bits) - 1);
  if (t->dtype.code == KG_FLOAT8_E8M0) return (unsigned)(ilogbf(value) + 127);
  const unsigned top = (1U << (bits - 1)) - 1;
  if (isnan(value)) return top;
  const int exponent = ilogbf(value) < least ? least : ilogbf(value) > 128 ? 128 : ilogbf(value);
  const float code = (float)((exponent - least) << m) + rintf(ldexpf(fabsf(value), m - exponent));
  const unsigned size = (unsigned)fminf(code, (float)(bits == 16 ? top >> m << m : top));
  return size | (value < 0 && size > 0 ? top + 1 : 0);
}

static inline float load(const kg_tensor* t, int64_t at) {
  if (t->dtype.bits == 32) return ((const float*)t->data)[at];
  return value_of(t, t->dtype.bits == 16 ? ((const uint16_t*)t->data)[at] : kg_code(t, at));
}

static inline void store(const kg_tensor* t, int64_t at, double value) {
  if (t->dtype.bits == 32 && is_whole(t)) {
    ((int32_t*)t->data)[at] = (int32_t)value;
  } else if (t->dtype.bits == 32) {
    ((float*)t->data)[at] = (float)value;
  } else if (t->dtype.bits == 16) {
    ((uint16_t*)t->data)[at] = (uint16_t)code_of(t, (float)value);
  } else {
    const unsigned code = code_of(t, (float)value);
    for (int64_t i = 0, bit = at * t->dtype.bits; i < t->dtype.bits; ++i, ++bit) {
      uint8_t* byte = (uint8_t*)t->data + bit / 8;
      *byte = (uint8_t)((*byte & ~(1U << bit % 8)) | (code >> i & 1) << bit % 8);
    }
  }
}

static inline float rounded_to(const kg_tensor* t, float value) {
  return t->dtype.bits == 32 ? value : value_of(t, code_of(t, value));
}

/* A quantised matrix, with its blocks along `axis`. */
typedef struct {
  const kg_tensor *codes, *scales, *zeros;
  float global;
  int64_t block[2];
  int axis, is_swizzled;
} matrix;

static inline matrix matrix_of(const kg_call* call, const char* name, int axis) {
  const kg_tensor* global = part(call, name, "_global_scale");
  matrix x = {part(call, name, ""),
              part(call, name, "_scales"),
              part(call, name, "_zeros"),
              global ? load(global, 0) : 1,
              {1, 1},
              axis,
              0};
  char key[64], *rest = NULL;
  snprintf(key, sizeof key, "%s_block", name);
  x.block[0] = strtoll(call->text(call, key, "1x1000000"), &rest, 10);
  x.block[1] = strtoll(rest + 1, NULL, 10);
  snprintf(key, sizeof key, "%s_layout", name);
  x.is_swizzled = strcmp(call->text(call, key, ""), "swizzled") == 0;
  return x;
}

/* Where the scale or the zero point of a block lies. */
static inline int64_t place_of(const matrix* x, const kg_tensor* t, int64_t i, int64_t j) {
  if (!x->is_swizzled) return i * t->strides[0] + j * t->strides[1];
  const int64_t row = x->axis ? i : j, column = x->axis ? j : i;
  return (row / 128 * (t->shape[1] / 4) + column / 4) * 512 + row % 32 * 16 + row % 128 / 32 * 4 +
         column % 4;
}
