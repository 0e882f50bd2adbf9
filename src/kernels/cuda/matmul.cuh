// Holds a matmul call's tensors and sizes, for the simple, tiled and cuBLAS kernels.
#pragma once

#include "view.cuh"

namespace kg::gpu {

struct Matmul {
  explicit Matmul(const kg_call* call)
      : a(view_of(call, "a", 2)),
        b(view_of(call, "b", 2)),
        out(view_of(call, "out", 2)),
        m(a.shape[0]),
        n(b.shape[1]),
        k(a.shape[1]) {}

  View a, b, out;
  int64_t m, n, k;
};

KG_EXPORT int matmul_simple(const kg_call* call);

}  // namespace kg::gpu
