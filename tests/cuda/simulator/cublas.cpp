// Stands in for libcublas: an f32 product by BLAS's rules, to check what matmul_cublas asks of it.
#include <cublas_v2.h>

#include <cstdint>

#include "threads.hpp"

struct cublasContext {
  cudaStream_t stream = nullptr;
};

namespace {

struct Matrix {
  const void* data;
  bool transposed;
  int64_t leading;

  float at(int row, int column) const {
    return static_cast<const float*>(
        data)[transposed ? column + row * leading : row + column * leading];
  }
};

}  // namespace

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t /*handle*/, cublasMath_t /*mode*/) {
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t a_operation,
                            cublasOperation_t b_operation, int m, int n, int k, const void* alpha,
                            const void* a, cudaDataType a_type, int lda, const void* b,
                            cudaDataType b_type, int ldb, const void* beta, void* c,
                            cudaDataType c_type, int ldc, cublasComputeType_t /*compute*/,
                            cublasGemmAlgo_t /*algorithm*/) {
  const Matrix left{a, a_operation != CUBLAS_OP_N, lda};
  const Matrix right{b, b_operation != CUBLAS_OP_N, ldb};
  if (lda < (left.transposed ? k : m) || ldb < (right.transposed ? n : k) || ldc < m) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  if (a_type != CUDA_R_32F || b_type != CUDA_R_32F || c_type != CUDA_R_32F ||
      *static_cast<const float*>(beta) != 0) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  const float scale = *static_cast<const float*>(alpha);
  sim::launch({dim3(m, n), dim3(1)}, handle->stream, [=] {
    const auto row = static_cast<int>(blockIdx.x);
    const auto column = static_cast<int>(blockIdx.y);
    float sum = 0;
    for (int i = 0; i < k; ++i) sum += left.at(row, i) * right.at(i, column);
    static_cast<float*>(c)[row + int64_t{column} * ldc] = scale * sum;
  });
  return CUBLAS_STATUS_SUCCESS;
}
