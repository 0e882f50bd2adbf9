/* residual += x, then x = rmsnorm(residual) * weight, on dense f32 rows. */
#include <kernelgate/kernel.h>
#include <math.h>

int add_rmsnorm(const kg_call* call) {
  const kg_tensor* rows = call->tensor(call, "x");
  const int64_t cols = rows->shape[1];
  const float* weight = call->tensor(call, "weight")->data;
  const double eps = call->number(call, "eps", 0);
  float* x = rows->data;
  float* residual = call->tensor(call, "residual")->data;
  for (int64_t row = 0; row < rows->shape[0]; ++row, x += cols, residual += cols) {
    double squares = 0;
    for (int64_t i = 0; i < cols; ++i) {
      residual[i] += x[i];
      squares += (double)residual[i] * residual[i];
    }
    const float inverse = (float)(1 / sqrt(squares / (double)cols + eps));
    for (int64_t i = 0; i < cols; ++i) x[i] = residual[i] * inverse * weight[i];
  }
  return KG_OK;
}
