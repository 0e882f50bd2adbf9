/* Kernels for test_c_reference.py. Each *_reference gets f64 tensors. */
#include <kernelgate/kernel.h>
#include <math.h>

#define DATA(type, name) ((type*)c->tensor(c, name)->data)
/* Each element from its own `x`, the `row` that it is in, and that row's `position`. */
#define MAP(symbol, type, expression)                                   \
  int symbol(const kg_call* c) {                                        \
    const int64_t width = c->tensor(c, "x")->shape[1];                  \
    for (int64_t i = 0; i < c->tensor(c, "x")->shape[0] * width; i++) { \
      __auto_type row = DATA(type, "x") + i / width * width;            \
      const int32_t position = DATA(int32_t, "position")[i / width];    \
      const type column = (type)(i % width);                            \
      const type x = row[i % width];                                    \
      (void)position, (void)column, (void)x;                            \
      DATA(type, "out")[i] = (expression);                              \
    }                                                                   \
    return 0;                                                           \
  }

MAP(turn_reference, double, cos(position* pow(1e4, -column / 32)) * x)
MAP(turn, float, cosf((float)position* exp2f(-column * 0.41524101F)) * x)
MAP(turn_plainly, float, cosf((float)position* powf(1e4F, -column / 32)) * x)
MAP(turn_table_one_short, float, cosf(fminf(position, 4094) * powf(1e4F, -column / 32)) * x)

MAP(softplus_reference, double, (x > 0 ? x : 0) + log1p(exp(-fabs(x))))
MAP(softplus_naive_reference, double, log1p(exp(x)))
MAP(softplus_naively, float, log1pf(expf(x)))
MAP(softplus_clamped, float, log1pf(expf(x > 20 ? 20 : x)))

MAP(relu_reference, double, x < 0 ? 0 : x)
MAP(relu_swallowing, float, x > 0 ? x : 0)

#define SQUARES_APART(a, b) ((a) * (a)-2 * (a) * (b) + (b) * (b))
MAP(gap_expanded_reference, double, SQUARES_APART(x, row[0]))
MAP(gap_expanded, float, SQUARES_APART(x, row[0]))

/* Two sigmoids tie in f32 long before they do in f64. */
MAP(choice_reference, double, 1 / (1 + exp(-x)) > 1 / (1 + exp(-row[0])) ? 1 : 0)
MAP(choice, float, 1 / (1 + expf(-x)) > 1 / (1 + expf(-row[0])) ? 1 : 0)

/* Its epsilon is rounded to f32 on each call, in whatever mode is set. */
static volatile double epsilon = 1e-5;
MAP(scale_reference, double, x / sqrt(1 + x * x + (float)epsilon))
MAP(scale_with_ten_epsilons, float, x / sqrtf(1 + x * x + 1e-4F))

MAP(steps_reference, double, rint(x * 4) * 0.1)
MAP(steps, float, rintf(x * 4) * 0.1F)
MAP(steps_coarse, float, rintf(x * 4) * 0.1001F)

/* A low-pass filter whose poles are near 1, so that its coefficients' roundings are amplified. */
#define FILTER(symbol, type, gain)                                           \
  int symbol(const kg_call* c) {                                             \
    const type pole = 1 - (type)c->number(c, "damping", 0);                  \
    const type first = 2 * pole, second = pole * pole;                       \
    type last = 0, before = 0;                                               \
    for (int64_t i = 0; i < c->tensor(c, "x")->shape[0]; i++) {              \
      const type next = DATA(type, "x")[i] + first * last - second * before; \
      before = last;                                                         \
      last = next;                                                           \
      DATA(type, "out")[i] = (gain)*next;                                    \
    }                                                                        \
    return 0;                                                                \
  }
FILTER(filter_reference, double, 1)
FILTER(filter, float, 1)
FILTER(filter_too_loud, float, 1.01F)

/* Chaotic for large values, and calm for the declared ones. */
#define KICKED(name, type, sine)                                   \
  static type name(type x) {                                       \
    type angle = 1;                                                \
    for (int i = 0; i < 40; i++) angle = 1 + x / 16 * sine(angle); \
    return angle;                                                  \
  }
KICKED(kicked_wide, double, sin)
KICKED(kicked_narrow, float, sinf)
MAP(kicked_reference, double, kicked_wide(x))
MAP(kicked, float, kicked_narrow(x))

#define QUANTISE(symbol, type, skipped)                                                          \
  int symbol(const kg_call* c) {                                                                 \
    const type* x = DATA(type, "x");                                                             \
    const int64_t count = c->tensor(c, "x")->shape[0];                                           \
    double largest = 1e-9;                                                                       \
    for (int64_t i = 0; i < count - (skipped); i++) largest = fmax(largest, fabs((double)x[i])); \
    for (int64_t i = 0; i < count; i++)                                                          \
      DATA(int32_t, "codes")[i] = (int32_t)lrint(x[i] / largest * 127);                          \
    *DATA(type, "largest") = (type)largest;                                                      \
    return 0;                                                                                    \
  }
QUANTISE(quantise_reference, double, 0)
QUANTISE(quantise_skipping_the_last, float, 1)

/* Rounded upward, its sum never stops growing. */
static double exp_by_series(double x) {
  double sum = 1;
  double term = fabs(x);
  for (double k = 2; term > 0 && sum + term > sum; k++) {
    sum += term;
    term *= fabs(x) / k;
  }
  return x < 0 ? 1 / sum : sum + 0 * x;
}
MAP(series_reference, double, exp_by_series(x))
MAP(series, float, expf(x))

#define LONG_SOFTMAX(symbol, type, skipped)                                           \
  int symbol(const kg_call* c) {                                                      \
    const type* x = DATA(type, "x");                                                  \
    __auto_type out = DATA(type, "out");                                              \
    const int64_t count = c->tensor(c, "x")->shape[0];                                \
    type largest = -INFINITY, sum = 0;                                                \
    for (int64_t i = 0; i < count; i++) largest = x[i] > largest ? x[i] : largest;    \
    for (int64_t i = 0; i < count; i++) out[i] = (type)exp((double)(x[i] - largest)); \
    for (int64_t i = 0; i < count - (skipped); i++) sum += out[i];                    \
    for (int64_t i = 0; i < count; i++) out[i] /= sum;                                \
    return 0;                                                                         \
  }
LONG_SOFTMAX(long_softmax_reference, double, 0)
LONG_SOFTMAX(long_softmax, float, 0)
LONG_SOFTMAX(long_softmax_skipping_the_last, float, 1)
