// Softmax and RMSNorm: a thread for each row in the simple kernels, a block in the tuned ones.
#include "cooperate.cuh"

namespace kg::gpu {
namespace {

struct Rows {
  View x, weight, out;
  int64_t rows, columns;
  float eps;

  __device__ float input(int64_t row, int64_t column) const {
    return x.load(x.offset(row, column));
  }
  __device__ void put(int64_t row, int64_t column, float value) const {
    out.store(out.offset(row, column), value);
  }
  __device__ void put_scaled(int64_t row, int64_t column, float scale) const {
    put(row, column, input(row, column) * scale * weight.load(weight.offset(column, 0)));
  }
};

__global__ void softmax_by_thread(Rows p) {
  for (int64_t row = thread_in_grid(); row < p.rows; row += threads_in_grid()) {
    float maximum = -INFINITY;
    for (int64_t c = 0; c < p.columns; ++c) maximum = fmaxf(maximum, p.input(row, c));
    const float shift = shift_for(maximum);
    double sum = 0;
    for (int64_t c = 0; c < p.columns; ++c) sum += expf(p.input(row, c) - shift);
    for (int64_t c = 0; c < p.columns; ++c) {
      p.put(row, c, normalise(expf(p.input(row, c) - shift), static_cast<float>(sum)));
    }
  }
}

// Reads a row twice, not three times: the sum is rescaled whenever the maximum grows.
__global__ void softmax_by_block(Rows p) {
  for (int64_t row = blockIdx.x; row < p.rows; row += gridDim.x) {
    float maximum = -INFINITY;
    float sum = 0;
    for (int64_t c = threadIdx.x; c < p.columns; c += blockDim.x) {
      const float value = p.input(row, c);
      if (value > maximum) {
        sum *= expf(maximum - value);
        maximum = value;
      }
      sum += expf(value - shift_for(maximum));
    }
    const float shift = shift_for(reduce_block(maximum, Max{}));
    sum = reduce_block(sum * expf(maximum - shift), Sum{});
    for (int64_t c = threadIdx.x; c < p.columns; c += blockDim.x) {
      p.put(row, c, normalise(expf(p.input(row, c) - shift), sum));
    }
  }
}

__device__ float inverse_rms(float squares, const Rows& p) {
  return 1.0F / sqrtf(squares / static_cast<float>(p.columns) + p.eps);
}

__global__ void rmsnorm_by_thread(Rows p) {
  for (int64_t row = thread_in_grid(); row < p.rows; row += threads_in_grid()) {
    double squares = 0;
    for (int64_t c = 0; c < p.columns; ++c) squares += p.input(row, c) * p.input(row, c);
    const float scale = inverse_rms(static_cast<float>(squares), p);
    for (int64_t c = 0; c < p.columns; ++c) p.put_scaled(row, c, scale);
  }
}

__global__ void rmsnorm_by_block(Rows p) {
  for (int64_t row = blockIdx.x; row < p.rows; row += gridDim.x) {
    float squares = 0;
    for (int64_t c = threadIdx.x; c < p.columns; c += blockDim.x) {
      squares += p.input(row, c) * p.input(row, c);
    }
    const float scale = inverse_rms(reduce_block(squares, Sum{}), p);
    for (int64_t c = threadIdx.x; c < p.columns; c += blockDim.x) p.put_scaled(row, c, scale);
  }
}

enum class Per { thread, block };

int launch_rows(const kg_call* call, void (*kernel)(Rows), Per row_per) {
  const View x = view_of(call, "x", 2);
  const Rows p{x,
               view_of(call, "weight", 1),
               view_of(call, "out", 2),
               x.shape[0],
               x.shape[1],
               static_cast<float>(call->number(call, "eps", 1e-5))};
  const bool weighted = call->tensor(call, "weight") != nullptr;
  if (!supported(call, p.x, p.out) || (weighted && !p.weight.floating())) return KG_UNSUPPORTED;
  if (p.columns == 0) return KG_OK;
  if (row_per == Per::thread) return launch_plain(call, kernel, p.rows, p);
  // About four elements a thread, so that short rows do not leave most of a block idle.
  const auto warps = static_cast<int>(least(cdiv(p.columns, 4 * kWarp), 16));
  return launch(call, kernel, p.rows, warps * kWarp, p);
}

}  // namespace

KG_EXPORT int softmax_simple(const kg_call* call) {
  return launch_rows(call, softmax_by_thread, Per::thread);
}

KG_EXPORT int softmax_tuned(const kg_call* call) {
  return launch_rows(call, softmax_by_block, Per::block);
}

KG_EXPORT int rmsnorm_simple(const kg_call* call) {
  return launch_rows(call, rmsnorm_by_thread, Per::thread);
}

KG_EXPORT int rmsnorm_tuned(const kg_call* call) {
  return launch_rows(call, rmsnorm_by_block, Per::block);
}

}  // namespace kg::gpu
