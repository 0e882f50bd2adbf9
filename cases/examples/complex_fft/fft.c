/* The discrete Fourier transform of each row, whose length is a power of two. */
#include <complex.h>
#include <kernelgate/kernel.h>

static void transform(const float complex* x, int64_t step, float complex* out, int64_t n) {
  if (n == 1) {
    *out = *x;
    return;
  }
  const int64_t half = n / 2;
  transform(x, 2 * step, out, half);
  transform(x + step, 2 * step, out + half, half);
  for (int64_t i = 0; i < half; ++i) {
    const float complex even = out[i];
    const float complex odd = cexpf(-3.14159265F * I * (float)i / (float)half) * out[i + half];
    out[i] = even + odd;
    out[i + half] = even - odd;
  }
}

KG_EXPORT int fft(const kg_call* call) {
  const kg_tensor *x = call->tensor(call, "x"), *out = call->tensor(call, "out");
  const int64_t n = x->shape[1];
  if (x->dtype.code != KG_COMPLEX || x->dtype.bits != 64) return KG_UNSUPPORTED;
  if (n == 0 || (n & (n - 1)) != 0 || out->strides[1] != 1) return KG_UNSUPPORTED;
  for (int64_t row = 0; row < x->shape[0]; ++row) {
    transform((const float complex*)x->data + row * x->strides[0], x->strides[1],
              (float complex*)out->data + row * out->strides[0], n);
  }
  return KG_OK;
}
