#pragma once

#include <functional>
#include <map>

#include "kernels/support/call.hpp"
#include "numerics.hpp"

// Kernels that test the gate. Each op has one, and its traits make it right or wrong in many ways:
// an op's own file holds those of its mathematics, and kernel.cpp those of memory and of state.
namespace zoo {

// A call's tensors as row-major values, and its params.
class Inputs : public kg::kernels::Call {
 public:
  Inputs(const kg_call* call, Traits& traits);

  Values read(const char* name, bool assumed_dense = false) const;
  double scalar(const char* name) const;
  int64_t size(const char* param) const { return integer(param, 0); }

  mutable std::map<std::string, Values> gradients;  // by the name of their input

 private:
  const kg_call* call_;
  bool stale_scalar_;
  bool strides_ignored_;
  bool zero_stride_ignored_;
  bool offsets_in_32_bits_;
  bool alignment_assumed_;
  bool reads_past_end_;
};

// Returns the row-major values of "out".
using Compute = Values (*)(const Inputs& inputs, const Numerics& r, Traits& traits);

// `first_input` is the tensor that faults on inputs act on.
int run(const kg_call* call, const char* first_input, Compute compute);
void* remember();
void forget(void* memory);

}  // namespace zoo

#define ZOO_KERNEL(name, first_input)                                                        \
  KG_EXPORT int name(const kg_call* call) { return zoo::run(call, first_input, zoo::name); } \
  KG_EXPORT int name##_prepare(const kg_call*, void** state) {                               \
    *state = zoo::remember();                                                                \
    return KG_OK;                                                                            \
  }                                                                                          \
  KG_EXPORT void name##_release(void* state) { zoo::forget(state); }
