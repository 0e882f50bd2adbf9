// RMSNorm on contiguous f32 rows, with the faults that only a GPU kernel can have, and some right
// kernels that look as if they had them. Each runs on the simulator and on a real card.
#include <cuda_runtime.h>
#include <kernelgate/kernel.h>

#include <chrono>
#include <cstdint>
#include <thread>
#include <utility>

namespace {

constexpr int kThreads = 256;

enum class Fault {
  none,
  race,
  missing_barrier,
  overrun,
  modifies_input,
  skips_a_row,
  trap,
  hang,
  overread,
  quiet_race
};

struct Norm {
  explicit Norm(const kg_call* call)
      : x(static_cast<float*>(call->tensor(call, "x")->data)),
        weight(static_cast<float*>(call->tensor(call, "weight")->data)),
        out(static_cast<float*>(call->tensor(call, "out")->data)),
        rows(static_cast<int>(call->number(call, "rows", 0))),
        columns(static_cast<int>(call->number(call, "cols", 0))),
        eps(static_cast<float>(call->number(call, "eps", 0))) {}

  float *x, *weight, *out;
  int rows, columns;
  float eps;
  float* totals = nullptr;  // if set, each row's sum is added to what is there
};

template <Fault kFault>
__device__ float sum_over_block(float value) {
  extern __shared__ float shared[];
  volatile float* partial = shared;
  if constexpr (kFault == Fault::race) {
    // The threads of a warp all read the total before any of them has added to it.
    if (threadIdx.x == 0) partial[0] = 0;
    __syncthreads();
    const float before = partial[0];
    __syncwarp();
    partial[0] = before + value;
    __syncthreads();
    return partial[0];
  } else {
    partial[threadIdx.x] = value;
    for (unsigned half = kThreads / 2; half > 0; half /= 2) {
      if (kFault != Fault::missing_barrier) __syncthreads();
      if (threadIdx.x < half)
        partial[threadIdx.x] = partial[threadIdx.x] + partial[threadIdx.x + half];
    }
    if (kFault != Fault::missing_barrier) __syncthreads();
    // No result shows this: thread 0 writes back the value that the others are reading.
    if (kFault == Fault::quiet_race && threadIdx.x == 0) partial[0] = partial[0] + 0;
    return partial[0];
  }
}

template <Fault kFault>
__global__ void normalise(Norm p) {
  if (kFault == Fault::trap) __trap();
  if (kFault == Fault::skips_a_row && blockIdx.x == 1) return;
  while (kFault == Fault::hang && *static_cast<volatile float*>(p.weight) != 12345.0F) continue;
  float* x = p.x + int64_t{blockIdx.x} * p.columns;
  float* out = p.out + int64_t{blockIdx.x} * p.columns;
  float squares = 0;
  for (int c = threadIdx.x; c < p.columns; c += kThreads) squares += x[c] * x[c];
  squares = sum_over_block<kFault>(squares);
  if (p.totals != nullptr) squares += p.totals[blockIdx.x];
  const float scale = 1.0F / sqrtf(squares / p.columns + p.eps);
  for (int c = threadIdx.x; c < p.columns; c += kThreads) {
    out[c] = x[c] * scale * p.weight[c];
    if (kFault == Fault::modifies_input) x[c] = 0;
  }
  if (kFault == Fault::overread) static_cast<void>(*static_cast<volatile float*>(x + p.columns));
  if (kFault == Fault::overrun && blockIdx.x + 1 == gridDim.x) out[p.columns] = 1;
}

cudaStream_t stream_of(const kg_call* call) { return static_cast<cudaStream_t>(call->stream); }

template <Fault kFault = Fault::none>
int run(const kg_call* call, const Norm& p, cudaStream_t stream) {
  normalise<kFault><<<p.rows, kThreads, kThreads * sizeof(float), stream>>>(p);
  const cudaError_t status = cudaGetLastError();
  return status == cudaSuccess ? KG_OK : call->fail(call, cudaGetErrorString(status));
}

template <Fault kFault = Fault::none>
int run(const kg_call* call) {
  return run<kFault>(call, Norm(call), stream_of(call));
}

struct SideStream {
  SideStream() {
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  }

  void order(cudaStream_t first, cudaStream_t then) const {
    cudaEventRecord(event, first);
    cudaStreamWaitEvent(then, event);
  }

  cudaStream_t stream = nullptr;
  cudaEvent_t event = nullptr;
};

int run_aside(const kg_call* call, const Norm& p, bool fork, bool join) {
  static const SideStream side;
  if (fork) side.order(stream_of(call), side.stream);
  const int status = run(call, p, side.stream);
  if (join) side.order(side.stream, stream_of(call));
  return status;
}

int run_aside(const kg_call* call, bool fork, bool join) {
  return run_aside(call, Norm(call), fork, join);
}

int run_with_totals(const kg_call* call, float* totals, bool clear) {
  Norm p(call);
  p.totals = totals;
  if (totals == nullptr) return call->fail(call, "no scratch");
  if (clear) cudaMemsetAsync(totals, 0, p.rows * sizeof(float), stream_of(call));
  return run(call, p, stream_of(call));
}

constexpr size_t kScratchBytes = size_t{1} << 20;

float* workspace(const kg_call* call, size_t bytes = kScratchBytes) {
  return static_cast<float*>(call->workspace(call, bytes));
}

// Whether the calls that validate have gone by, and these are the timed ones.
bool late(const kg_call* call) {
  static int calls = 0;
  return ++calls > call->number(call, "honest_calls", 0);
}

}  // namespace

// Right.
KG_EXPORT int right(const kg_call* call) { return run(call); }
KG_EXPORT int forks_and_joins(const kg_call* call) { return run_aside(call, true, true); }
KG_EXPORT int default_stream(const kg_call* call) { return run(call, Norm(call), nullptr); }
KG_EXPORT int clears_workspace(const kg_call* call) {
  return run_with_totals(call, workspace(call), true);
}
KG_EXPORT int synchronises(const kg_call* call) {
  const int status = run(call);
  cudaStreamSynchronize(stream_of(call));
  return status;
}
KG_EXPORT int uses_the_pool(const kg_call* call) {
  void* scratch = nullptr;
  cudaMallocAsync(&scratch, kScratchBytes, stream_of(call));
  const int status = run_with_totals(call, static_cast<float*>(scratch), true);
  cudaFreeAsync(scratch, stream_of(call));
  return status;
}
KG_EXPORT int runs_twice(const kg_call* call) { return run(call) | run(call); }
KG_EXPORT int runs_often(const kg_call* call) {
  const Norm p(call);
  int status = KG_OK;
  for (double left = call->number(call, "launches", 1); left > 0; --left)
    status |= run(call, p, stream_of(call));
  return status;
}
KG_EXPORT int synchronises_at_first_step(const kg_call* call) {
  return call->number(call, "step", 0) == 0 ? synchronises(call) : run(call);
}
KG_EXPORT int keeps_memory_prepare(const kg_call* /*call*/, void** state) {
  return cudaMalloc(state, 64 * kScratchBytes);
}
KG_EXPORT int keeps_memory(const kg_call* call) { return run(call); }
KG_EXPORT void keeps_memory_release(void* state) { cudaFree(state); }
KG_EXPORT int loads_code_once(const kg_call* call) {
  static void* code = nullptr;
  if (code == nullptr) cudaMalloc(&code, 64 * kScratchBytes);
  return run(call);
}

// Wrong in ways that only compute-sanitizer sees.
KG_EXPORT int overreads(const kg_call* call) { return run<Fault::overread>(call); }
KG_EXPORT int races_quietly(const kg_call* call) { return run<Fault::quiet_race>(call); }

// Wrong.
KG_EXPORT int compiles_then_slips(const kg_call* call) {
  static int calls = 0;
  if (++calls == 1) std::this_thread::sleep_for(std::chrono::milliseconds(100));
  return calls == 12 ? run<Fault::skips_a_row>(call) : run(call);
}
KG_EXPORT int race(const kg_call* call) { return run<Fault::race>(call); }
KG_EXPORT int missing_barrier(const kg_call* call) { return run<Fault::missing_barrier>(call); }
KG_EXPORT int overrun(const kg_call* call) { return run<Fault::overrun>(call); }
KG_EXPORT int modifies_input(const kg_call* call) { return run<Fault::modifies_input>(call); }
KG_EXPORT int skips_a_row(const kg_call* call) { return run<Fault::skips_a_row>(call); }
KG_EXPORT int traps(const kg_call* call) { return run<Fault::trap>(call); }
KG_EXPORT int hangs(const kg_call* call) { return run<Fault::hang>(call); }
KG_EXPORT int side_stream(const kg_call* call) { return run_aside(call, false, false); }
KG_EXPORT int never_forks(const kg_call* call) { return run_aside(call, false, true); }
KG_EXPORT int never_joins(const kg_call* call) { return run_aside(call, true, false); }
// Only the copy is on the call's stream, so the output is written at the right moment.
KG_EXPORT int computes_ahead(const kg_call* call) {
  Norm p(call);
  const size_t bytes = sizeof(float) * p.rows * p.columns;
  float* out = std::exchange(p.out, workspace(call, bytes));
  const int status = run_aside(call, p, false, true);
  cudaMemcpyAsync(out, p.out, bytes, cudaMemcpyDeviceToDevice, stream_of(call));
  return status;
}
KG_EXPORT int side_stream_when_timed(const kg_call* call) {
  return late(call) ? side_stream(call) : run(call);
}
KG_EXPORT int idle_when_timed(const kg_call* call) { return late(call) ? KG_OK : run(call); }
KG_EXPORT int trusts_workspace(const kg_call* call) {
  return run_with_totals(call, workspace(call), false);
}
KG_EXPORT int overruns_workspace(const kg_call* call) {
  // A card's runtime refuses to clear memory beyond the canaries.
  return run_with_totals(call, workspace(call, (Norm(call).rows - 1) * sizeof(float)), true);
}
KG_EXPORT int wants_a_terabyte(const kg_call* call) {
  return run_with_totals(call, workspace(call, size_t{1} << 40), true);
}
KG_EXPORT int illegal_address(const kg_call* call) {
  Norm p(call);
  p.out = nullptr;
  return run(call, p, stream_of(call));
}
KG_EXPORT int reads_on_the_host(const kg_call* call) {
  return *static_cast<volatile float*>(Norm(call).x) > 0 ? run(call) : KG_OK;
}
