// Softmax and the norms: a thread for each row in the simple kernels, a block in the tuned ones.
#include "cooperate.cuh"

namespace kg::gpu {
namespace {

struct Rows {
  View x, weight, bias, out;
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

struct Exponentials {
  float shift, sum;
};

__device__ Exponentials sum_exponentials(const Rows& p, int64_t row) {
  float maximum = -INFINITY;
  for (int64_t c = 0; c < p.columns; ++c) maximum = fmaxf(maximum, p.input(row, c));
  const float shift = shift_for(maximum);
  double sum = 0;
  for (int64_t c = 0; c < p.columns; ++c) sum += expf(p.input(row, c) - shift);
  return {shift, static_cast<float>(sum)};
}

__global__ void softmax_by_thread(Rows p) {
  for (int64_t row = thread_in_grid(); row < p.rows; row += threads_in_grid()) {
    const auto [shift, sum] = sum_exponentials(p, row);
    for (int64_t c = 0; c < p.columns; ++c) {
      p.put(row, c, normalise(expf(p.input(row, c) - shift), sum));
    }
  }
}

__global__ void logsumexp_by_thread(Rows p) {
  for (int64_t row = thread_in_grid(); row < p.rows; row += threads_in_grid()) {
    const auto [shift, sum] = sum_exponentials(p, row);
    p.put(0, row, shift + logf(sum));  // a vector is viewed as one row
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

__global__ void layernorm_by_thread(Rows p) {
  for (int64_t row = thread_in_grid(); row < p.rows; row += threads_in_grid()) {
    double mean = 0;
    for (int64_t c = 0; c < p.columns; ++c) mean += p.input(row, c);
    mean /= static_cast<double>(p.columns);
    const auto centred = [&](int64_t c) { return static_cast<float>(p.input(row, c) - mean); };
    double squares = 0;
    for (int64_t c = 0; c < p.columns; ++c) squares += centred(c) * centred(c);
    const float scale = inverse_rms(static_cast<float>(squares), p);
    for (int64_t c = 0; c < p.columns; ++c) {
      const float scaled = centred(c) * scale * p.weight.load(p.weight.offset(c, 0));
      p.put(row, c, scaled + p.bias.load(p.bias.offset(c, 0)));
    }
  }
}

enum class Per { thread, block };

int launch_rows(const kg_call* call, void (*kernel)(Rows), Per row_per) {
  const View x = view_of(call, "x", 2);
  const Rows p{x,
               view_of(call, "weight", 1),
               view_of(call, "bias", 1),
               view_of(call, "out", 2),
               x.shape[0],
               x.shape[1],
               static_cast<float>(call->number(call, "eps", 1e-5))};
  const auto usable = [&](const char* name, const View& view) {
    return call->tensor(call, name) == nullptr || view.floating();
  };
  if (!supported(call, p.x, p.out) || !usable("weight", p.weight) || !usable("bias", p.bias))
    return KG_UNSUPPORTED;
  if (p.out.shape[1] == 0) return KG_OK;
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

KG_EXPORT int logsumexp_simple(const kg_call* call) {
  return launch_rows(call, logsumexp_by_thread, Per::thread);
}

KG_EXPORT int layernorm_simple(const kg_call* call) {
  return launch_rows(call, layernorm_by_thread, Per::thread);
}

KG_EXPORT int rmsnorm_simple(const kg_call* call) {
  return launch_rows(call, rmsnorm_by_thread, Per::thread);
}

KG_EXPORT int rmsnorm_tuned(const kg_call* call) {
  return launch_rows(call, rmsnorm_by_block, Per::block);
}

}  // namespace kg::gpu
