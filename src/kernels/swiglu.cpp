#include <cmath>

#include "kernels/support/call.hpp"

namespace kg::kernels {
namespace {

// x * sigmoid(x), with an exponential that cannot overflow.
template <class T>
T silu(T x) {
  const T decay = std::exp(-std::abs(x));
  return (x < 0 ? x * decay : x) / (1 + decay);
}

template <class T>
void swiglu_rows(const View& gate, const View& up, const View& out) {
  std::vector<T> gates(gate.size(1));
  std::vector<T> row(gate.size(1));
  for (int64_t i = 0; i < gate.size(0); ++i) {
    gate[i].load(gates.data());
    up[i].load(row.data());
    for (size_t j = 0; j < row.size(); ++j) row[j] *= silu(gates[j]);
    out[i].store(row.data());
  }
}

void swiglu_simple(const Call& call) {
  const View gate = call.tensor_sized_by("gate", {"rows", "cols"});
  const View up = call.tensor("up", gate.shape());
  const View out = call.tensor("out", gate.shape());
  with_compute_type([&]<class T>(T) { swiglu_rows<T>(gate, up, out); }, gate, up, out);
}

}  // namespace
}  // namespace kg::kernels

KG_BUILTIN(swiglu_simple)
