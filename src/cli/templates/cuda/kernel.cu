// out = a b, with a thread for each element.
// To see a failure, change `t < k` to `t < k - 1` and gate again.
#include <kernelgate/kernel.h>

namespace {

// A kg_tensor's shape and strides are in host memory, so a kernel gets copies of them.
struct Matrix {
  explicit Matrix(const kg_tensor* tensor)
      : data(static_cast<float*>(tensor->data)),
        rows(tensor->shape[0]),
        columns(tensor->shape[1]),
        row_stride(tensor->strides[0]),
        column_stride(tensor->strides[1]),
        is_f32(tensor->dtype.code == KG_FLOAT && tensor->dtype.bits == 32) {}

  __device__ float& operator()(int64_t row, int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }

  float* data;
  int64_t rows, columns, row_stride, column_stride;
  bool is_f32;
};

__global__ void multiply(Matrix a, Matrix b, Matrix out) {
  const int64_t at = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (at >= out.rows * out.columns) return;
  const int64_t i = at / out.columns, j = at % out.columns, k = a.columns;
  float sum = 0;
  for (int64_t t = 0; t < k; ++t) sum += a(i, t) * b(t, j);
  out(i, j) = sum;
}

}  // namespace

KG_EXPORT int matmul(const kg_call* call) {
  const Matrix a(call->tensor(call, "a"));
  const Matrix b(call->tensor(call, "b"));
  const Matrix out(call->tensor(call, "out"));
  if (!a.is_f32 || !b.is_f32 || !out.is_f32) return KG_UNSUPPORTED;
  constexpr int kThreads = 256;
  const auto blocks = static_cast<unsigned>((out.rows * out.columns + kThreads - 1) / kThreads);
  if (blocks == 0) return KG_OK;

  // Launch on the call's stream and do not wait: kernelgate does that.
  multiply<<<blocks, kThreads, 0, static_cast<cudaStream_t>(call->stream)>>>(a, b, out);
  const cudaError_t status = cudaGetLastError();
  return status == cudaSuccess ? KG_OK : call->fail(call, cudaGetErrorString(status));
}
