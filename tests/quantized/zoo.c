/* Kernels on quantised matrices. The param "traits" names a right way of working, or a fault. */
#include "codes.h"

static const kg_tensor bf16 = {.dtype = {KG_BFLOAT, 16, 1}};

/* A row of a or a column of b. */
typedef struct {
  float *codes, *scales;
} line;

static void read_line(const kg_call* call, const matrix* x, int64_t which, line to) {
  const kg_tensor* t = x->codes;
  const int64_t k = t->shape[x->axis], length = x->block[x->axis], blocks = (k - 1) / length + 1;
  const int is_b = x->axis == 0, exchanges = is_b && does(call, "nibbles_exchanged");
  const int takes_next = is_b && does(call, "next_scale"), is_plain = does(call, "plain_layout");
  const int loses_zero = does(call, "lost_zero"), drops_tail = does(call, "whole_blocks");
  const int flushes = does(call, "normal_scales"), negates = is_b && does(call, "sign_trick");
  const int flushes_codes = does(call, "normal_codes"), clamps_codes = does(call, "top_lost");
  const int loses_global = does(call, "lost_global"), is_unsigned = does(call, "unsigned_nibbles");
  for (int64_t at = 0; at < k; ++at) {
    const int64_t offset = which * t->strides[!x->axis] + at * t->strides[x->axis];
    float code = load(t, offset ^ exchanges), scale = 1;
    if (is_b && flushes_codes && fabsf(code) < 0x1p-6F) code = 0;
    if (is_b && clamps_codes) code = fminf(code, 240);
    if (negates && code == -128) code = 128;
    if (is_b && is_unsigned && code < 0) code += 16;
    if (x->scales) {
      const int64_t block = (at / length + takes_next) % blocks,
                    across = which / x->block[!x->axis];
      const int64_t i = is_b ? block : across, j = is_b ? across : block;
      scale = load(x->scales,
                   is_plain ? across * x->scales->shape[1] + block : place_of(x, x->scales, i, j));
      if (flushes && scale < 0x1p-6F) scale = 0;
      if (!loses_global) scale *= x->global;
      if (x->zeros && !loses_zero) code -= load(x->zeros, place_of(x, x->zeros, i, j));
      if (drops_tail && at >= k / length * length) code = 0;
    }
    to.codes[at] = code;
    to.scales[at] = scale;
  }
}

static double cut(double value, int exponent, int bits) {
  return ldexp(trunc(ldexp(value, bits - exponent)), exponent - bits);
}

/* Each 32 terms are cut at 13 bits below the largest of them and the sum, as is the new sum. */
static float on_tensor_core(const float* a, const float* b, int64_t count) {
  double sum = 0;
  for (int64_t first = 0; first < count; first += 32) {
    const int64_t end = first + 32 < count ? first + 32 : count;
    double largest = fabs(sum);
    for (int64_t i = first; i < end; ++i) largest = fmax(largest, fabs((double)a[i] * b[i]));
    if (largest == 0) continue;
    sum = cut(sum, ilogb(largest), 13);
    for (int64_t i = first; i < end; ++i) sum += cut((double)a[i] * b[i], ilogb(largest), 13);
    if (isnormal(sum)) sum = cut(sum, ilogb(sum), 13);
  }
  return (float)sum;
}

typedef enum { in_f32, in_i32, in_pairs, in_bf16, in_13_bits } summing;

static double sum_codes(summing how, const float* a, const float* b, int64_t count) {
  if (how == in_13_bits) return on_tensor_core(a, b, count);
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) {
    double term = (double)a[i] * b[i];
    if (how == in_pairs && ++i < count) term = fmax(-32768, fmin(term + a[i] * b[i], 32767));
    sum += term;
    if (how == in_f32) sum = (float)sum;
    if (how == in_bf16) sum = rounded_to(&bf16, (float)sum);
  }
  return sum;
}

KG_EXPORT int matmul(const kg_call* call) {
  const matrix a = matrix_of(call, "a", 1), b = matrix_of(call, "b", 0);
  const kg_tensor* out = call->tensor(call, "out");
  const int64_t m = out->shape[0], n = out->shape[1], k = a.codes->shape[1];
  float* memory = call->workspace(call, (size_t)(2 * k * (m + 1)) * sizeof(float));
  const line column = {memory + 2 * k * m, memory + 2 * k * m + k};
  for (int64_t i = 0; i < m; ++i)
    read_line(call, &a, i, (line){memory + 2 * k * i, memory + 2 * k * i + k});
  const summing how = does(call, "in_i32")             ? in_i32
                      : does(call, "saturating_pairs") ? in_pairs
                      : does(call, "in_bf16")          ? in_bf16
                      : does(call, "tensor_core")      ? in_13_bits
                                                       : in_f32;
  const int dequantizes = does(call, "dequantizes"), has_bias = does(call, "by_a_bias");
  int64_t run = (int64_t)call->number(call, "run", (double)k);
  if (a.scales && a.block[1] < run) run = a.block[1];
  if (b.scales && b.block[0] < run) run = b.block[0];
  for (int64_t j = 0; j < n; ++j) {
    read_line(call, &b, j, column);
    for (int64_t t = 0; dequantizes && t < k; ++t) {
      const float zero = has_bias ? load(b.zeros, place_of(&b, b.zeros, t / b.block[0], j)) : 0;
      const float bias = rounded_to(out, -zero * column.scales[t]);
      column.codes[t] = rounded_to(out, (column.codes[t] + zero) * column.scales[t] + bias);
      column.scales[t] = 1;
    }
    for (int64_t i = 0; i < m; ++i) {
      const float* row = memory + 2 * k * i;
      double total = 0;
      for (int64_t t = 0; t < k; t += run) {
        const double sum = sum_codes(how, row + t, column.codes + t, t + run < k ? run : k - t);
        total =
            is_whole(out) ? total + sum : (float)total + (float)sum * row[k + t] * column.scales[t];
        if (how == in_bf16) total = rounded_to(&bf16, (float)total);
      }
      store(out, i * out->strides[0] + j * out->strides[1], total);
    }
  }
  return KG_OK;
}

static float largest_code(const kg_tensor* t) {
  float largest = 0;
  for (unsigned code = 0; code < 1U << t->dtype.bits; ++code) {
    if (isfinite(value_of(t, code))) largest = fmaxf(largest, value_of(t, code));
  }
  return largest;
}

static float choose_scale(const kg_call* call, const matrix* y, float low, float high, float top) {
  float size = fmaxf(-low, high);
  if (does(call, "forgets_sign")) size = high;
  if (does(call, "epsilon")) size = fmaxf(size, 1e-4F);
  float scale = (y->zeros ? high - low : size) / top / y->global;
  if (does(call, "half_step_more")) scale = size / (top + 0.5F);
  if (does(call, "power_above")) {
    scale = exp2f(ceilf(log2f(scale)));
  } else if (y->scales->dtype.code == KG_FLOAT8_E8M0 && size > 0) {
    scale = ldexpf(1, ilogbf(size) - ilogbf(top));
  }
  scale *= does(call, "scale_doubled") ? 2 : does(call, "scale_halved") ? 0.5F : 1;
  if (y->scales->dtype.code == KG_FLOAT8_E4M3) return fminf(fmaxf(scale, 0x1p-6F), 448);
  return size == 0 && does(call, "zero_over_zero") ? NAN : fmaxf(scale, 0x1p-126F);
}

static void quantize_block(const kg_call* call, const matrix* y, int64_t i, int64_t j, float top) {
  const kg_tensor *x = call->tensor(call, "x"), *t = y->codes;
  const int64_t first = i * y->block[0], left = j * y->block[1];
  const int64_t height = (int64_t)fmin((double)y->block[0], (double)(t->shape[0] - first));
  const int64_t width = (int64_t)fmin((double)y->block[1], (double)(t->shape[1] - left));
  const int64_t count = height * width - does(call, "misses_the_last");
  const int64_t seen = does(call, "half_the_block") ? (count + 1) / 2 : count;
  float low = 0, high = 0;
  for (int64_t e = does(call, "misses_the_first"); e < seen; ++e) {
    const float value = load(x, (first + e / width) * x->strides[0] + left + e % width);
    low = fminf(low, value);
    high = fmaxf(high, value);
  }
  const int64_t place = place_of(y, y->scales, i, j);
  const int is_given = does(call, "given_scale");
  const float wanted = is_given ? load(y->scales, place) : choose_scale(call, y, low, high, top);
  if (!is_given) store(y->scales, place, wanted);
  const float scale = (does(call, "unrounded_scale") ? wanted : load(y->scales, place)) * y->global;
  const float zero = y->zeros && scale > 0 ? fminf(rintf(-low / scale), top) : 0;
  if (y->zeros) store(y->zeros, place_of(y, y->zeros, i, j), zero);
  const float bottom = t->dtype.code == KG_UINT ? 0 : -top - (float)is_whole(t);
  const int truncates = does(call, "truncates"), ties_away = does(call, "ties_away");
  const int exchanges = does(call, "nibbles_exchanged"), inverts = does(call, "reciprocal");
  const int clamps = !does(call, "no_clamp");
  for (int64_t e = 0; e < height * width; ++e) {
    const int64_t row = first + e / width, column = left + e % width;
    const float value = load(x, row * x->strides[0] + column);
    float code = scale == 0 ? 0 : inverts ? value * (1 / scale) : value / scale;
    if (is_whole(t)) code = truncates ? truncf(code) : ties_away ? roundf(code) : rintf(code);
    code = clamps ? fminf(fmaxf(code + zero, bottom), top) : code + zero;
    if (truncates && fabsf(rounded_to(t, code)) > fabsf(code))
      code = value_of(t, code_of(t, code) - 1);
    store(t, (row * t->strides[0] + column * t->strides[1]) ^ exchanges, code);
  }
}

KG_EXPORT int quantize(const kg_call* call) {
  const matrix y = matrix_of(call, "y", 1);
  const float top = largest_code(y.codes);
  for (int64_t i = 0; i * y.block[0] < y.codes->shape[0]; ++i) {
    for (int64_t j = 0; j * y.block[1] < y.codes->shape[1]; ++j)
      quantize_block(call, &y, i, j, top);
  }
  return KG_OK;
}

/* The references of custom cases, which know nothing of any format. */
KG_EXPORT int product(const kg_call* call) {
  const kg_tensor *a = call->tensor(call, "a"), *b = call->tensor(call, "b");
  const int64_t k = a->shape[1], n = b->shape[1];
  double* out = call->tensor(call, "out")->data;
  for (int64_t at = 0; at < a->shape[0] * n; ++at) {
    double sum = 0;
    for (int64_t t = 0; t < k; ++t)
      sum += ((double*)a->data)[at / n * k + t] * ((double*)b->data)[t * n + at % n];
    out[at] = sum;
  }
  return KG_OK;
}

KG_EXPORT int identity(const kg_call* call) {
  const kg_tensor* x = call->tensor(call, "x");
  memcpy(call->tensor(call, "y")->data, x->data, (size_t)(x->shape[0] * x->shape[1]) * 8);
  return KG_OK;
}
