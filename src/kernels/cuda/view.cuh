// Lets the CUDA kernels read and write strided tensors as floats. The dtype is a run-time switch in
// each load and store: all threads take the same branch, and one compiled kernel serves every type.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <kernelgate/kernel.h>

#include <cstdint>

namespace kg::gpu {

enum class Type : int { f32, f16, bf16, boolean, i32, other };

struct View {
  void* data = nullptr;
  Type type = Type::other;
  int64_t shape[4] = {};
  int64_t strides[4] = {};

  __device__ int64_t offset(int64_t i, int64_t j, int64_t k = 0, int64_t l = 0) const {
    return i * strides[0] + j * strides[1] + k * strides[2] + l * strides[3];
  }

  __device__ float load(int64_t at) const {
    if (type == Type::f32) return static_cast<const float*>(data)[at];
    if (type == Type::f16) return __half2float(static_cast<const __half*>(data)[at]);
    return __bfloat162float(static_cast<const __nv_bfloat16*>(data)[at]);
  }

  __device__ void store(int64_t at, float value) const {
    if (type == Type::f32) {
      static_cast<float*>(data)[at] = value;
    } else if (type == Type::f16) {
      static_cast<__half*>(data)[at] = __float2half_rn(value);
    } else {
      static_cast<__nv_bfloat16*>(data)[at] = __float2bfloat16_rn(value);
    }
  }

  bool floating() const { return type == Type::f32 || type == Type::f16 || type == Type::bf16; }
};

inline Type type_of(const kg_tensor& tensor) {
  const auto is = [&](int code, int bits) {
    return tensor.dtype.code == code && tensor.dtype.bits == bits;
  };
  if (is(KG_FLOAT, 32)) return Type::f32;
  if (is(KG_FLOAT, 16)) return Type::f16;
  if (is(KG_BFLOAT, 16)) return Type::bf16;
  if (is(KG_BOOL, 8)) return Type::boolean;
  return is(KG_INT, 32) ? Type::i32 : Type::other;
}

// The named tensor, broadcast to `rank` axes. Its type is `other` if it is absent or has more.
inline View view_of(const kg_call* call, const char* name, int rank) {
  const kg_tensor* tensor = call->tensor(call, name);
  if (tensor == nullptr || tensor->ndim > rank) return {};
  View view{tensor->data, type_of(*tensor)};
  for (int axis = 0; axis < rank; ++axis) {
    const int own = axis - (rank - tensor->ndim);
    view.shape[axis] = own < 0 ? 1 : tensor->shape[own];
    view.strides[axis] = view.shape[axis] == 1 ? 0 : tensor->strides[own];
  }
  return view;
}

// Whether the call is a forward pass on the device, over tensors that load() and store() handle.
template <typename... Views>
bool supported(const kg_call* call, const Views&... views) {
  return call->stream != nullptr && call->tensor(call, "grad_out") == nullptr &&
         (views.floating() && ...);
}

}  // namespace kg::gpu
