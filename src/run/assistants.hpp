#pragma once

#include <stdexcept>

#include "model/case.hpp"
#include "oracle/reference_calls.hpp"
#include "run/side.hpp"

// The untimed kernels that a case may name. They get row-major tensors, in workers of their own.
namespace kg {

// One of them did not do its job, so the case cannot be judged as it asks.
class AssistantFailed : public std::runtime_error {
 public:
  AssistantFailed(const Kernel& kernel, const CallResult& result);

  bool too_costly;  // it ran out of time or memory, or said that it does not support the case
};

// They run on the CPU unless they are CUDA sources.
const Kernel& assistant_kernel(Kernels& kernels, std::string_view role, const KernelSpec& spec,
                               const std::string& device);

// Lets `generate` rewrite the inputs, and marks in `problem` just those that it changed.
void generate_inputs(Kernels& kernels, const Case& one, const std::string& device, Problem& problem,
                     Tensors& inputs);

// The outputs as `canonicalize` rewrites them.
Tensors canonicalized(Kernels& kernels, const Case& one, const std::string& device,
                      const Tensors& inputs, const Tensors& outputs);

// A `custom` case's reference. It throws AssistantFailed when it is used.
ReferenceValues reference_kernel(Kernels& kernels, const Case& one, const std::string& device,
                                 Tensors inputs);

}  // namespace kg
