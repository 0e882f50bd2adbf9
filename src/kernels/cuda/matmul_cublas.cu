// cuBLAS as an original. It is opened in prepare, so the other kernels load without it.
#if __has_include(<cublas_api.h>)

#include <cublas_v2.h>
#include <dlfcn.h>

#include <climits>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "launch.cuh"
#include "matmul.cuh"

namespace kg::gpu {
namespace {

// Spelled out because the header overloads the name.
using GemmEx = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                              const void*, const void*, cudaDataType, int, const void*,
                              cudaDataType, int, const void*, void*, cudaDataType, int,
                              cublasComputeType_t, cublasGemmAlgo_t);

struct Blas {
  template <typename Function>
  static Function* find(const char* name) {
    static void* const library =
        dlopen(("libcublas.so." + std::to_string(CUBLAS_VER_MAJOR)).c_str(), RTLD_NOW | RTLD_LOCAL);
    return library == nullptr ? nullptr : reinterpret_cast<Function*>(dlsym(library, name));
  }

  ~Blas() {
    if (handle != nullptr) destroy(handle);
  }

  decltype(&cublasCreate_v2) create = find<decltype(cublasCreate_v2)>("cublasCreate_v2");
  decltype(&cublasDestroy_v2) destroy = find<decltype(cublasDestroy_v2)>("cublasDestroy_v2");
  decltype(&cublasSetStream_v2) set_stream =
      find<decltype(cublasSetStream_v2)>("cublasSetStream_v2");
  decltype(&cublasSetMathMode) set_math = find<decltype(cublasSetMathMode)>("cublasSetMathMode");
  GemmEx* gemm = find<GemmEx>("cublasGemmEx");
  cublasHandle_t handle = nullptr;
};

// A matrix in BLAS's terms: column-major, or the transpose of one that is.
struct Operand {
  void* data;
  cublasOperation_t operation;
  int leading;
};

std::optional<Operand> operand_for(const View& matrix) {
  for (const int inner : {0, 1}) {
    const int64_t length = matrix.shape[inner];
    const int64_t leading = matrix.shape[1 - inner] == 1 ? length : matrix.strides[1 - inner];
    if ((length == 1 || matrix.strides[inner] == 1) && leading >= length && leading <= INT_MAX) {
      return Operand{matrix.data, inner == 0 ? CUBLAS_OP_N : CUBLAS_OP_T,
                     static_cast<int>(leading)};
    }
  }
  return std::nullopt;
}

// The same product, as out^T = b^T a^T.
Matmul transposed(Matmul p) {
  std::swap(p.a, p.b);
  std::swap(p.m, p.n);
  for (View* matrix : {&p.a, &p.b, &p.out}) {
    std::swap(matrix->shape[0], matrix->shape[1]);
    std::swap(matrix->strides[0], matrix->strides[1]);
  }
  return p;
}

cudaDataType blas_type(const View& matrix) {
  if (matrix.type == Type::f32) return CUDA_R_32F;
  return matrix.type == Type::f16 ? CUDA_R_16F : CUDA_R_16BF;
}

int blas_result(const kg_call* call, cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return KG_OK;
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) return KG_UNSUPPORTED;
  return call->fail(call, ("cuBLAS returned status " + std::to_string(status)).c_str());
}

int gemm(const kg_call* call, const Matmul& p) {
  const auto a = operand_for(p.a);
  const auto b = operand_for(p.b);
  const auto out = operand_for(p.out);
  if (!a || !b || !out || most(p.m, most(p.n, p.k)) > INT_MAX) return KG_UNSUPPORTED;
  if (out->operation == CUBLAS_OP_T) return gemm(call, transposed(p));
  const Blas& blas = *static_cast<const Blas*>(call->state);
  const float one = 1;
  const float zero = 0;
  return blas_result(
      call, blas.gemm(blas.handle, a->operation, b->operation, static_cast<int>(p.m),
                      static_cast<int>(p.n), static_cast<int>(p.k), &one, a->data, blas_type(p.a),
                      a->leading, b->data, blas_type(p.b), b->leading, &zero, out->data,
                      blas_type(p.out), out->leading, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

}  // namespace

KG_EXPORT int matmul_cublas_prepare(const kg_call* call, void** state) {
  auto blas = std::make_unique<Blas>();
  if (!blas->create || !blas->destroy || !blas->set_stream || !blas->set_math || !blas->gemm) {
    return call->fail(call, "cuBLAS cannot be loaded; add its folder to this kernel's \"path\"");
  }
  cublasStatus_t status = blas->create(&blas->handle);
  if (status == CUBLAS_STATUS_SUCCESS) {
    status = blas->set_stream(blas->handle, static_cast<cudaStream_t>(call->stream));
  }
  if (status == CUBLAS_STATUS_SUCCESS) {
    // By default it may add the parts of a split sum in the tensors' 16 bits.
    status = blas->set_math(blas->handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  }
  if (status == CUBLAS_STATUS_SUCCESS) *state = blas.release();
  return blas_result(call, status);
}

KG_EXPORT int matmul_cublas(const kg_call* call) {
  const Matmul p(call);
  if (!supported(call, p.a, p.b, p.out) || p.a.type != p.b.type) return KG_UNSUPPORTED;
  // An empty matrix has no valid leading dimension.
  return p.m == 0 || p.n == 0 || p.k == 0 ? matmul_simple(call) : gemm(call, p);
}

KG_EXPORT void matmul_cublas_release(void* state) { delete static_cast<Blas*>(state); }

}  // namespace kg::gpu

#endif
