#include <cmath>

#include "kernels/support/backward.hpp"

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

template <class T>
void swiglu_gradients(Backward& pass, std::vector<T> gates, std::vector<T> ups,
                      const std::vector<T>& upstream) {
  for (size_t j = 0; j < gates.size(); ++j) {
    const T gate = gates[j];
    const T decay = std::exp(-std::abs(gate));
    const T sigmoid = (gate < 0 ? decay : 1) / (1 + decay);
    const T rest = (gate < 0 ? 1 : decay) / (1 + decay);
    gates[j] = upstream[j] * ups[j] * (sigmoid + gate * sigmoid * rest);
    ups[j] = upstream[j] * silu(gate);
  }
  pass.keep("gate", std::move(gates));
  pass.keep("up", std::move(ups));
}

void swiglu_backward(Backward& pass) {
  const View gate = pass.call.tensor_sized_by("gate", {"rows", "cols"});
  const View up = pass.call.tensor("up", gate.shape());
  const View upstream = pass.upstream(gate.shape());
  with_compute_type(
      [&]<class T>(T) {
        swiglu_gradients(pass, gate.values<T>(), up.values<T>(), upstream.values<T>());
      },
      gate, up, upstream);
}

}  // namespace
}  // namespace kg::kernels

KG_BUILTIN_WITH_BACKWARD(swiglu_simple, swiglu_backward)
