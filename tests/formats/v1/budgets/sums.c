/* The kernels behind the reports in this folder. */
#include <kernelgate/kernel.h>
#include <math.h>
#include <signal.h>
#include <unistd.h>

/* out[r] is the sum of row r of x. */
KG_EXPORT int rows(const kg_call* call) {
  const kg_tensor* x = call->tensor(call, "x");
  float* out = call->tensor(call, "out")->data;
  const int64_t width = x->shape[1] - (int64_t)call->number(call, "left_out", 0);
  if (call->number(call, "stop_the_run", 0) != 0) kill(getppid(), SIGKILL);
  if (call->number(call, "sleep_us", 0) != 0) usleep((useconds_t)call->number(call, "sleep_us", 0));
  for (int64_t r = 0; r < x->shape[0]; ++r) {
    float sum = 0;
    for (int64_t i = 0; i < width; ++i) sum += ((const float*)x->data)[r * x->strides[0] + i];
    out[r] = sum;
  }
  return KG_OK;
}

KG_EXPORT int rows_reference(const kg_call* call) {
  const kg_tensor* x = call->tensor(call, "x");
  double* out = call->tensor(call, "out")->data;
  double* scale = call->tensor(call, "out_scale")->data;
  for (int64_t r = 0; r < x->shape[0]; ++r) {
    double size = 0;
    out[r] = 0;
    for (int64_t i = 0; i < x->shape[1]; ++i) {
      out[r] += ((const double*)x->data)[r * x->shape[1] + i];
      size += fabs(((const double*)x->data)[r * x->shape[1] + i]);
    }
    if (call->number(call, "gives_scale", 0) != 0) scale[r] = size;
  }
  return KG_OK;
}

/* One step of a sequence: total += x. */
KG_EXPORT int add(const kg_call* call) {
  const kg_tensor* x = call->tensor(call, "x");
  float* total = call->tensor(call, "total")->data;
  if (call->number(call, "step", 0) == call->number(call, "forgets", -1)) return KG_OK;
  for (int64_t i = 0; i < x->shape[0]; ++i) total[i] += ((const float*)x->data)[i];
  return KG_OK;
}

KG_EXPORT int add_reference(const kg_call* call) {
  const kg_tensor* x = call->tensor(call, "x");
  double* total = call->tensor(call, "total")->data;
  for (int64_t i = 0; i < x->shape[0]; ++i) total[i] += ((const double*)x->data)[i];
  return KG_OK;
}
