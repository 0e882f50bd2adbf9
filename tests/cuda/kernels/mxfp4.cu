// A matmul of MXFP4 operands whose blocks of 32 run along k, and two ways to misread them.
#include <cuda_runtime.h>
#include <kernelgate/kernel.h>

#include <cmath>
#include <cstdint>

namespace {

constexpr int kThreads = 64;
constexpr int kBlock = 32;

enum class Fault { none, swapped_nibbles, first_scale };

// Seen as rows that run along k, which are a's rows and b's columns.
struct Operand {
  const uint8_t *codes, *scales;
  int rows;
};

__device__ float value_at(Operand operand, int index, bool is_swapped, int scale_index) {
  const int code = operand.codes[index / 2] >> (4 * ((index % 2) ^ int{is_swapped}));
  const int exponent = (code >> 1) & 3;
  const int halves = exponent == 0 ? code & 1 : (2 + (code & 1)) << (exponent - 1);
  return ldexpf(static_cast<float>(code & 8 ? -halves : halves), operand.scales[scale_index] - 128);
}

__global__ void multiply(Operand a, Operand b, int depth, float* out, Fault fault) {
  const int cell = blockIdx.x * kThreads + threadIdx.x;
  if (cell >= a.rows * b.rows) return;
  const int row = cell / b.rows * depth, column = cell % b.rows * depth;
  float total = 0;
  for (int k = 0; k < depth; ++k) {
    const int scaled_as = fault == Fault::first_scale ? 0 : k;
    total += value_at(a, row + k, fault == Fault::swapped_nibbles, (row + scaled_as) / kBlock) *
             value_at(b, column + k, false, (column + k) / kBlock);
  }
  out[cell] = total;
}

int run(const kg_call* call, Fault fault) {
  const auto bytes = [&](const char* name) {
    return static_cast<const uint8_t*>(call->tensor(call, name)->data);
  };
  const auto size = [&](const char* name) { return static_cast<int>(call->number(call, name, 0)); };
  const Operand a{bytes("a"), bytes("a_scales"), size("m")};
  const Operand b{bytes("b"), bytes("b_scales"), size("n")};
  const int blocks = (a.rows * b.rows + kThreads - 1) / kThreads;
  multiply<<<blocks, kThreads, 0, static_cast<cudaStream_t>(call->stream)>>>(
      a, b, size("k"), static_cast<float*>(call->tensor(call, "out")->data), fault);
  const cudaError_t status = cudaGetLastError();
  return status == cudaSuccess ? KG_OK : call->fail(call, cudaGetErrorString(status));
}

}  // namespace

KG_EXPORT int right(const kg_call* call) { return run(call, Fault::none); }
KG_EXPORT int swapped_nibbles(const kg_call* call) { return run(call, Fault::swapped_nibbles); }
KG_EXPORT int first_scale(const kg_call* call) { return run(call, Fault::first_scale); }
