// RoPE and SwiGLU: a thread for each pair, and for each element.
#include <cmath>

#include "launch.cuh"

namespace kg::gpu {
namespace {

struct Rope {
  View x, out;
  int64_t rows;  // of all heads together
  int64_t pairs_turned;
  double theta, position;
  bool interleaved;

  // The last of an odd head has one element.
  __host__ __device__ int64_t pairs() const { return cdiv(x.shape[3], 2); }
};

__global__ void rotate_pairs(Rope p) {
  for (int64_t i = thread_in_grid(); i < p.rows * p.pairs(); i += threads_in_grid()) {
    const int64_t pair = i % p.pairs();
    const int64_t row = i / p.pairs() % p.x.shape[2];
    const int64_t head = i / p.pairs() / p.x.shape[2] % p.x.shape[1];
    const int64_t batch = i / p.pairs() / p.x.shape[2] / p.x.shape[1];
    const auto get = [&](int64_t c) { return p.x.load(p.x.offset(batch, head, row, c)); };
    const auto put = [&](int64_t c, float v) { p.out.store(p.out.offset(batch, head, row, c), v); };
    if (pair >= p.pairs_turned) {
      for (int64_t c = 2 * pair; c < least(2 * pair + 2, p.x.shape[3]); ++c) put(c, get(c));
      continue;
    }
    // In f32, late positions would lose most of their angle.
    const double frequency = pow(p.theta, -static_cast<double>(pair) / p.pairs_turned);
    double sine = 0;
    double cosine = 0;
    sincospi((p.position + row) * frequency * M_1_PI, &sine, &cosine);
    const int64_t first = p.interleaved ? 2 * pair : pair;
    const int64_t second = first + (p.interleaved ? 1 : p.pairs_turned);
    const float a = get(first);
    const float b = get(second);
    put(first, static_cast<float>(a * cosine - b * sine));
    put(second, static_cast<float>(a * sine + b * cosine));
  }
}

struct Swiglu {
  View gate, up, out;
};

__global__ void gate_elements(Swiglu p) {
  const int64_t columns = p.out.shape[1];
  for (int64_t i = thread_in_grid(); i < p.out.shape[0] * columns; i += threads_in_grid()) {
    const int64_t row = i / columns;
    const int64_t column = i % columns;
    const float gate = p.gate.load(p.gate.offset(row, column));
    const float decay = expf(-fabsf(gate));  // which cannot overflow
    const float silu = (gate < 0 ? gate * decay : gate) / (1 + decay);
    p.out.store(p.out.offset(row, column), silu * p.up.load(p.up.offset(row, column)));
  }
}

}  // namespace

KG_EXPORT int rope_simple(const kg_call* call) {
  const View x = view_of(call, "x", 4);
  const auto rotary_dim = static_cast<int64_t>(call->number(call, "rotary_dim", x.shape[3]));
  const Rope p{x,
               view_of(call, "out", 4),
               x.shape[0] * x.shape[1] * x.shape[2],
               rotary_dim / 2,
               call->number(call, "theta", 10000),
               call->number(call, "position", 0),
               call->number(call, "interleaved", 0) != 0};
  if (!supported(call, p.x, p.out)) return KG_UNSUPPORTED;
  if (rotary_dim < 0 || rotary_dim > x.shape[3] || rotary_dim % 2 != 0)
    return call->fail(call, "rotary_dim must be even, and lie in 0..head_dim");
  return launch_plain(call, rotate_pairs, p.rows * p.pairs(), p);
}

KG_EXPORT int swiglu_simple(const kg_call* call) {
  const Swiglu p{view_of(call, "gate", 2), view_of(call, "up", 2), view_of(call, "out", 2)};
  if (!supported(call, p.gate, p.up, p.out)) return KG_UNSUPPORTED;
  return launch_plain(call, gate_elements, p.out.shape[0] * p.out.shape[1], p);
}

}  // namespace kg::gpu
